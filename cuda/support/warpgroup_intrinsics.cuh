// The instructions that only sm_90a has. The tests put an emulated twin in this file's place.
#pragma once

#include "cuda/support/intrinsics.cuh"

namespace raysum::detail::gpu {

/// The offset of `shared_memory()` as instructions see it. It is a multiple of 1024 without static shared memory.
__device__ __forceinline__ unsigned shared_origin() {
  return static_cast<unsigned>(__cvta_generic_to_shared(shared_memory<float>()));
}

/// Four copies of byte `index % 4` of `table`.
__device__ __forceinline__ unsigned repeated_byte(unsigned table, unsigned index) {
  asm("prmt.b32.rc8 %0, %0, 0, %1;" : "+r"(table) : "r"(index));
  return table;
}

/// The low half of one word and the high half of another.
__device__ __forceinline__ unsigned spliced(unsigned low, unsigned high) { return __byte_perm(low, high, 0x7610); }

/// Lets products read what this thread has copied to shared memory.
__device__ __forceinline__ void publish_to_products() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

/// Keeps the compiler from moving the work on a register across this point.
__device__ __forceinline__ void pin(unsigned& value) { asm volatile("" : "+r"(value)); }
__device__ __forceinline__ void pin(float& value) { asm volatile("" : "+f"(value)::"memory"); }

/// Comes after the registers of some products are written, and before those start.
__device__ __forceinline__ void open_products() { asm volatile("wgmma.fence.sync.aligned;"); }

/// For four warps: starts sum (64 x 64) += a (64 x 32 halves) * b (32 x 64 halves), in the register layout of PTX's
/// sparse m64n64k32. Of every four entries in a row of a, `columns` names the two that are given. The rows of b follow
/// each other in shared memory from byte 16 `b`, where bits 4 to 6 of each address are flipped by bits 7 to 9.
__device__ __forceinline__ void start_product(float (&sum)[32], const unsigned (&a)[4], unsigned columns, unsigned b) {
  constexpr unsigned long long kLayout = 1ULL << 62 | (1024ULL / 16) << 32;  // that swizzle, and the bytes in 8 rows
#define RAYSUM_FOUR(n) "+f"(sum[n]), "+f"(sum[(n) + 1]), "+f"(sum[(n) + 2]), "+f"(sum[(n) + 3])
  asm volatile(
      "wgmma.mma_async.sp.sync.aligned.m64n64k32.f32.f16.f16 {%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15,"
      "%16,%17,%18,%19,%20,%21,%22,%23,%24,%25,%26,%27,%28,%29,%30,%31}, {%32,%33,%34,%35}, %36, %37, 0, 1, 1, 1, 1;"
      : RAYSUM_FOUR(0), RAYSUM_FOUR(4), RAYSUM_FOUR(8), RAYSUM_FOUR(12), RAYSUM_FOUR(16), RAYSUM_FOUR(20),
        RAYSUM_FOUR(24), RAYSUM_FOUR(28)
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(kLayout | b), "r"(columns));
#undef RAYSUM_FOUR
}

/// Closes a group of products.
__device__ __forceinline__ void commit_products() { asm volatile("wgmma.commit_group.sync.aligned;"); }

/// Waits for all but the latest `kPending` groups.
template <int kPending>
__device__ __forceinline__ void await_products() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(kPending));
}

}  // namespace raysum::detail::gpu
