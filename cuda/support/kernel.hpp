// Kernels as host code sees them. Each takes one struct by value, so one launcher serves them all.
#pragma once

#include <cstddef>

namespace raysum::detail::gpu {

struct KernelInfo {
  const char* name;
  const void* entry;           ///< For `cudaLaunchKernel`.
  std::size_t argument_bytes;  ///< The size of its struct.
};

template <class Arguments>
struct Kernel : KernelInfo {};

/// Kernels unfold the block index themselves, so no axis is limited to 65,535.
struct LaunchShape {
  unsigned blocks = 0;
  unsigned threads = 0;
  unsigned shared_bytes = 0;  ///< Dynamic shared memory.
  unsigned members = 1;       ///< Of a batch, each of which gets all blocks. At most 65,535.
};

}  // namespace raysum::detail::gpu
