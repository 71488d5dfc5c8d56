// Takes the place of the real file when the kernels are compiled for the CPU.
#pragma once

#include "cuda/support/intrinsics.cuh"

namespace raysum::detail::gpu {

inline unsigned shared_origin() { return 1024; }

inline unsigned repeated_byte(unsigned table, unsigned index) { return (table >> index % 4 * 8 & 0xFF) * 0x01010101; }
inline unsigned spliced(unsigned low, unsigned high) { return (low & 0xFFFF) | (high & 0xFFFF0000); }
inline void publish_to_products() {}
inline void pin(unsigned& /*value*/) {}
inline void pin(float& /*value*/) {}
inline void open_products() {}
void start_product(float (&sum)[32], const unsigned (&a)[4], unsigned columns, unsigned b);
void commit_products();
void await_products_but(int pending);

template <int kPending>
void await_products() {
  await_products_but(kPending);
}

}  // namespace raysum::detail::gpu
