// Matrix products of halves, for every card. The tests put an emulated twin in this file's place.
// Each is for a whole warp. Fragments have the register layouts of PTX, with two halves in each word.
#pragma once

#include "cuda/support/intrinsics.cuh"

namespace raysum::detail::gpu {

__device__ __forceinline__ unsigned shared_address(const void* pointer) {
  return static_cast<unsigned>(__cvta_generic_to_shared(pointer));
}

/// Four blocks of 8 x 8 halves from shared memory. Lane 8 j + i names row i of block j.
__device__ __forceinline__ void load_blocks(unsigned (&blocks)[4], unsigned address) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3},[%4];"
               : "=r"(blocks[0]), "=r"(blocks[1]), "=r"(blocks[2]), "=r"(blocks[3])
               : "r"(address));
}

/// sum (16 x 8) += a (16 x 8) b, in halves.
__device__ __forceinline__ void product(unsigned (&sum)[2], const unsigned (&a)[2], unsigned b) {
  asm("mma.sync.aligned.m16n8k8.row.col.f16.f16.f16.f16 {%0,%1},{%2,%3},{%4},{%0,%1};"
      : "+r"(sum[0]), "+r"(sum[1])
      : "r"(a[0]), "r"(a[1]), "r"(b));
}

/// sum (16 x 8) += a (16 x 8) b, in float32.
__device__ __forceinline__ void product(float (&sum)[4], const unsigned (&a)[2], unsigned b) {
  asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0,%1,%2,%3},{%4,%5},{%6},{%0,%1,%2,%3};"
      : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])
      : "r"(a[0]), "r"(a[1]), "r"(b));
}

/// sum (16 x 8) += a (16 x 16) b, in halves.
__device__ __forceinline__ void product(unsigned (&sum)[2], const unsigned (&a)[4], unsigned b0, unsigned b1) {
#if __CUDA_ARCH__ >= 800
  asm("mma.sync.aligned.m16n8k16.row.col.f16.f16.f16.f16 {%0,%1},{%2,%3,%4,%5},{%6,%7},{%0,%1};"
      : "+r"(sum[0]), "+r"(sum[1])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
#else
  product(sum, {a[0], a[1]}, b0);
  product(sum, {a[2], a[3]}, b1);
#endif
}

/// sum (16 x 8) += [a0 a1] (16 x 16) b, in float32.
__device__ __forceinline__ void product(float (&sum)[4], const unsigned (&a0)[2], const unsigned (&a1)[2],
                                        const unsigned (&b)[2]) {
#if __CUDA_ARCH__ >= 800
  asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3},{%4,%5,%6,%7},{%8,%9},{%0,%1,%2,%3};"
      : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])
      : "r"(a0[0]), "r"(a0[1]), "r"(a1[0]), "r"(a1[1]), "r"(b[0]), "r"(b[1]));
#else
  product(sum, a0, b[0]);
  product(sum, a1, b[1]);
#endif
}

}  // namespace raysum::detail::gpu
