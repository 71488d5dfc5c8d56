// Takes the place of the real file when the kernels are compiled for the CPU.
#pragma once

#include "cuda/kernels/intrinsics.cuh"

namespace raysum::detail::gpu {

inline unsigned shared_origin() { return 1024; }

template <int kA, int kB>
unsigned masked(unsigned value, unsigned a, unsigned b) {
  return value & (kA == 1 ? a : ~a) & (kB == 1 ? b : ~b);
}

inline unsigned odd_mask(int x) { return x % 2 != 0 ? ~0U : 0; }
inline void publish_to_products() {}
inline void pin(unsigned& /*value*/) {}
inline void pin(float& /*value*/) {}
inline void open_products() {}
void start_product(float (&sum)[32], const unsigned (&a)[4], unsigned b);
void commit_products();
void await_products_but(int pending);

template <int kPending>
void await_products() {
  await_products_but(kPending);
}

}  // namespace raysum::detail::gpu
