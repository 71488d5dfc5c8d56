// Hopper's barriers, copy engine and sparse products. The tests put an emulated twin in this file's place.
// Addresses are those of `shared_address`.
#pragma once

#include "cuda/support/half_intrinsics.cuh"
#include "cuda/support/warpgroup_intrinsics.cuh"

namespace raysum::detail::gpu {

/// A 16 x 32 matrix. Of every four entries in a row, `columns` names the two that are given.
struct SparseMatrix {
  unsigned values[4];
  unsigned columns;
};

/// result (16 x 8) = a b, in halves.
__device__ __forceinline__ void sparse_product(unsigned (&result)[2], const SparseMatrix& a, const unsigned (&b)[4]) {
  asm volatile(
      "mma.sp::ordered_metadata.sync.aligned.m16n8k32.row.col.f16.f16.f16.f16 "
      "{%0,%1},{%2,%3,%4,%5},{%6,%7,%8,%9},{%11,%11},%10,0;"
      : "=r"(result[0]), "=r"(result[1])
      : "r"(a.values[0]), "r"(a.values[1]), "r"(a.values[2]), "r"(a.values[3]), "r"(b[0]), "r"(b[1]), "r"(b[2]),
        "r"(b[3]), "r"(a.columns), "r"(0));
}

/// These replace blocks unless `wanted` is 0. A predicate makes the compiler keep the registers in place.
__device__ __forceinline__ void replace_block(unsigned& block, unsigned address, unsigned wanted) {
  asm volatile("{.reg .pred p; setp.ne.u32 p,%2,0; @p ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%0},[%1];}"
               : "+r"(block)
               : "r"(address), "r"(wanted));
}
__device__ __forceinline__ void replace_blocks(unsigned& first, unsigned& second, unsigned address, unsigned wanted) {
  asm volatile("{.reg .pred p; setp.ne.u32 p,%3,0; @p ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%0,%1},[%2];}"
               : "+r"(first), "+r"(second)
               : "r"(address), "r"(wanted));
}

/// Two words, or a multiple of four, from shared memory.
template <int kCount>
__device__ __forceinline__ void load_words(unsigned (&words)[kCount], unsigned address) {
  if constexpr (kCount == 2) {
    asm volatile("ld.shared.v2.u32 {%0,%1},[%2];" : "=r"(words[0]), "=r"(words[1]) : "r"(address));
  } else {
#pragma unroll
    for (int i = 0; i < kCount; i += 4) {
      asm volatile("ld.shared.v4.u32 {%0,%1,%2,%3},[%4];"
                   : "=r"(words[i]), "=r"(words[i + 1]), "=r"(words[i + 2]), "=r"(words[i + 3])
                   : "r"(address + 4 * i));
    }
  }
}

/// Waits until the barrier at this address of shared memory has left the phase of this parity.
__device__ __forceinline__ void await(unsigned barrier, unsigned parity) {
  unsigned done;
  do {
    asm volatile("{.reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p,[%1],%2; selp.u32 %0,1,0,p;}"
                 : "=r"(done)
                 : "r"(barrier), "r"(parity)
                 : "memory");
  } while (!done);
}

__device__ __forceinline__ void arrive(unsigned barrier) {
  asm volatile("mbarrier.arrive.shared::cta.b64 _,[%0];" ::"r"(barrier) : "memory");
}

__device__ __forceinline__ void set_up_barrier(unsigned barrier, unsigned arrivals) {
  asm volatile("mbarrier.init.shared::cta.b64 [%0],%1;" ::"r"(barrier), "r"(arrivals) : "memory");
}

/// The phase then also lasts until `copy_in_bulk` has brought so many more bytes.
__device__ __forceinline__ void arrive_expecting(unsigned barrier, unsigned bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _,[%0],%1;" ::"r"(barrier), "r"(bytes) : "memory");
}

/// Starts to copy a multiple of 16 bytes from global memory.
__device__ __forceinline__ void copy_in_bulk(unsigned to, const void* from, unsigned bytes, unsigned barrier) {
  asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0],[%1],%2,[%3];" ::"r"(to),
               "l"(from), "r"(bytes), "r"(barrier)
               : "memory");
}

/// For a whole warp: true in one lane. The compiler knows that, and keeps what follows in uniform registers.
__device__ __forceinline__ bool is_elected() {
  unsigned elected;
  asm volatile("{.reg .pred p; elect.sync _|p,0xffffffff; selp.u32 %0,1,0,p;}" : "=r"(elected));
  return elected != 0;
}

/// A barrier for the block's first `kCount` threads alone.
template <int kCount>
__device__ __forceinline__ void synchronize_first() {
  asm volatile("bar.sync 1,%0;" ::"n"(kCount) : "memory");
}

/// For four warps: they give registers back to the block, or take more.
template <int kRegisters>
__device__ __forceinline__ void lower_registers() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(kRegisters));
}

template <int kRegisters>
__device__ __forceinline__ void raise_registers() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(kRegisters));
}

__device__ __forceinline__ unsigned multiplied_halves(unsigned a, unsigned b) {
  asm("mul.f16x2 %0,%0,%1;" : "+r"(a) : "r"(b));
  return a;
}

/// Keeps a value in its register. The compiler would otherwise work it out again in every step.
__device__ __forceinline__ unsigned pinned(unsigned value) {
  asm volatile("" : "+r"(value));
  return value;
}

}  // namespace raysum::detail::gpu
