// Takes the place of the real file when the kernels are compiled for the CPU.
#pragma once

#include "cuda/support/warpgroup_intrinsics.cuh"

namespace raysum::detail::gpu {

inline unsigned shared_address(const void* pointer) {
  return shared_origin() + static_cast<unsigned>(static_cast<const char*>(pointer) - shared_memory<char>());
}

void load_blocks(unsigned (&blocks)[4], unsigned address);
void product(unsigned (&sum)[2], const unsigned (&a)[2], unsigned b);
void product(float (&sum)[4], const unsigned (&a)[2], unsigned b);
void product(unsigned (&sum)[2], const unsigned (&a)[4], unsigned b0, unsigned b1);
void product(float (&sum)[4], const unsigned (&a0)[2], const unsigned (&a1)[2], const unsigned (&b)[2]);

}  // namespace raysum::detail::gpu
