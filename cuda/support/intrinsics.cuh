// Everything that kernels need beyond C++ and CUDA's built-ins. The tests put an emulated twin in this file's place.
#pragma once

#include <cuda_fp16.h>

#include "cuda/support/kernel.hpp"

namespace raysum::detail::gpu {

template <class Arguments, void (*kFunction)(Arguments)>
Kernel<Arguments> make_kernel(const char* name) {
  return {{name, reinterpret_cast<const void*>(kFunction), sizeof(Arguments)}};
}

template <class T>
__device__ __forceinline__ T* shared_memory() {
  extern __shared__ float4 dynamic_shared[];
  return reinterpret_cast<T*>(dynamic_shared);
}

/// See `LaunchShape::members`. It is read anew each time, so that no address that follows from it stays in registers.
__device__ __forceinline__ unsigned member_index() {
  unsigned index;
  asm volatile("mov.u32 %0, %%ctaid.y;" : "=r"(index));
  return index;
}

/// Starts to copy 16 bytes to shared memory, or to write zeros there; then `from` is not read.
__device__ __forceinline__ void copy_async(float* to, const float* from, bool zeros) {
#if __CUDA_ARCH__ >= 800
  asm volatile(
      "{ .reg .pred ignore; setp.ne.b32 ignore, %2, 0; cp.async.cg.shared.global [%0], [%1], 16, ignore; }" ::"r"(
          static_cast<unsigned>(__cvta_generic_to_shared(to))),
      "l"(from), "r"(static_cast<int>(zeros)));
#else
  *reinterpret_cast<float4*>(to) = zeros ? float4{} : *reinterpret_cast<const float4*>(from);
#endif
}

/// Closes a group of this thread's copies.
__device__ __forceinline__ void commit_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}

/// Waits for all but the latest `kPending` groups.
template <int kPending>
__device__ __forceinline__ void await_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_group %0;" ::"n"(kPending) : "memory");
#endif
}

/// `base + index` in two instructions. Left alone, the compiler takes `base` apart and spends four on each address.
__device__ __forceinline__ const float* advanced(const float* base, unsigned index) {
  asm("mad.wide.u32 %0, %1, 4, %0;" : "+l"(base) : "r"(index));
  return base;
}

__device__ __forceinline__ const float* advanced(const float* base, int index) {
  asm("mad.wide.s32 %0, %1, 4, %0;" : "+l"(base) : "r"(index));
  return base;
}

/// The same address in global memory, which the compiler can no longer take apart.
template <class T>
__device__ __forceinline__ T* pinned_address(T* address) {
  asm("" : "+l"(address));
  __builtin_assume(__isGlobal(address));
  return address;
}

/// To about a unit in the last place, for normal numbers.
__device__ __forceinline__ float reciprocal(float x) {
  asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

__device__ __forceinline__ float quick_sqrt(float x) {
  asm("sqrt.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

__device__ __forceinline__ float reciprocal_sqrt(float x) {
  asm("rsqrt.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

/// Two values, rounded to half precision, in one word.
__device__ __forceinline__ unsigned half_pair(float low, float high) {
  const __half2 pair = __floats2half2_rn(low, high);
  return *reinterpret_cast<const unsigned*>(&pair);
}

__device__ __forceinline__ float rounded_to_half(float value) { return __half2float(__float2half_rn(value)); }

__device__ __forceinline__ float from_half(unsigned half) {
  return __half2float(__ushort_as_half(static_cast<unsigned short>(half)));
}

/// For a whole warp: loads four matrices of 8 x 8 halves from shared memory, as the `b` of `multiply_add`.
/// Lane 8 m + k gives the address of row k of matrix m.
__device__ __forceinline__ void load_matrices(unsigned (&to)[4], const float* row) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0,%1,%2,%3}, [%4];"
               : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
               : "r"(static_cast<unsigned>(__cvta_generic_to_shared(row))));
}

/// For a whole warp: sum (16 x 8) += a (16 x 16 halves) * b (16 x 8 halves), in the register layout of PTX's m16n8k16.
__device__ __forceinline__ void multiply_add(float (&sum)[4], const unsigned (&a)[4], unsigned b0, unsigned b1) {
#if __CUDA_ARCH__ >= 800
  asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
      : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
#else
  __trap();  // such cards are given the float32 kernels
#endif
}

/// Adds to global memory that no other thread of the launch touches, without waiting for a load.
__device__ __forceinline__ void add_to(float* to, float value) { atomicAdd(to, value); }

/// Likewise, but only Hopper does not wait.
__device__ __forceinline__ void add_to(float* to, float4 value) {
#if __CUDA_ARCH__ >= 900
  asm volatile("red.global.add.v4.f32 [%0], {%1,%2,%3,%4};" ::"l"(to), "f"(value.x), "f"(value.y), "f"(value.z),
               "f"(value.w));
#else
  float4& sum = *reinterpret_cast<float4*>(to);
  sum = {sum.x + value.x, sum.y + value.y, sum.z + value.z, sum.w + value.w};
#endif
}

}  // namespace raysum::detail::gpu
