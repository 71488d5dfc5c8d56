// The instructions that C++ lacks. Fragments have the register layouts of PTX, with two halves in each word.
#pragma once

#include <cuda_fp16.h>

namespace footprint {

// sum (16 x 8) += a (16 x 16) b, in halves.
__device__ __forceinline__ void product(unsigned (&sum)[2], const unsigned (&a)[4], unsigned b0, unsigned b1) {
  asm("mma.sync.aligned.m16n8k16.row.col.f16.f16.f16.f16 {%0,%1},{%2,%3,%4,%5},{%6,%7},{%0,%1};"
      : "+r"(sum[0]), "+r"(sum[1])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}

// sum (16 x 8) += a (16 x 8) b, in halves.
__device__ __forceinline__ void product(unsigned (&sum)[2], const unsigned (&a)[2], unsigned b) {
  asm("mma.sync.aligned.m16n8k8.row.col.f16.f16.f16.f16 {%0,%1},{%2,%3},{%4},{%0,%1};"
      : "+r"(sum[0]), "+r"(sum[1])
      : "r"(a[0]), "r"(a[1]), "r"(b));
}

// sum (16 x 8) += [a0 a1] (16 x 16) b, in float32.
__device__ __forceinline__ void product(float (&sum)[4], const unsigned (&a0)[2], const unsigned (&a1)[2],
                                        const unsigned (&b)[2]) {
  asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3},{%4,%5,%6,%7},{%8,%9},{%0,%1,%2,%3};"
      : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])
      : "r"(a0[0]), "r"(a0[1]), "r"(a1[0]), "r"(a1[1]), "r"(b[0]), "r"(b[1]));
}

// sum (16 x 8) += a (16 x 8) b, in float32.
__device__ __forceinline__ void product(float (&sum)[4], const unsigned (&a)[2], unsigned b) {
  asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0,%1,%2,%3},{%4,%5},{%6},{%0,%1,%2,%3};"
      : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])
      : "r"(a[0]), "r"(a[1]), "r"(b));
}

// A 16 x 32 matrix. Of every four entries in a row, `columns` names the two that are given.
struct SparseMatrix {
  unsigned values[4];
  unsigned columns;
};

// result (16 x 8) = a b, in halves.
__device__ __forceinline__ void sparse_product(unsigned (&result)[2], const SparseMatrix& a, const unsigned (&b)[4]) {
  asm volatile(
      "mma.sp::ordered_metadata.sync.aligned.m16n8k32.row.col.f16.f16.f16.f16 "
      "{%0,%1},{%2,%3,%4,%5},{%6,%7,%8,%9},{%11,%11},%10,0;"
      : "=r"(result[0]), "=r"(result[1])
      : "r"(a.values[0]), "r"(a.values[1]), "r"(a.values[2]), "r"(a.values[3]), "r"(b[0]), "r"(b[1]), "r"(b[2]),
        "r"(b[3]), "r"(a.columns), "r"(0));
}

// Four blocks of 8 x 8 halves from shared memory. Lane 8 j + i names row i of block j.
__device__ __forceinline__ void load_blocks(unsigned (&blocks)[4], unsigned address) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3},[%4];"
               : "=r"(blocks[0]), "=r"(blocks[1]), "=r"(blocks[2]), "=r"(blocks[3])
               : "r"(address));
}

// These replace blocks unless `wanted` is 0. A predicate makes the compiler keep the registers in place.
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

// Two words, or a multiple of four, from shared memory.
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

// Waits until the barrier at this address of shared memory has left the phase of this parity.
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

// Four copies of byte `index % 4` of `table`.
__device__ __forceinline__ unsigned repeated_byte(unsigned table, unsigned index) {
  asm("prmt.b32.rc8 %0, %0, 0, %1;" : "+r"(table) : "r"(index));
  return table;
}

// Keeps a value in its register. The compiler would otherwise work it out again in every step.
__device__ __forceinline__ unsigned pinned(unsigned value) {
  asm volatile("" : "+r"(value));
  return value;
}

__device__ __forceinline__ unsigned shared_address(const void* pointer) {
  return static_cast<unsigned>(__cvta_generic_to_shared(pointer));
}

}  // namespace footprint
