// Runs the CUDA kernels on the CPU, one fiber for each thread, so that their indexing is tested without a GPU.
#pragma once

#include "cuda/support/kernel.hpp"

namespace raysum::testing {

/// Runs a whole launch of a kernel from `raysum_emulated_kernels`. Shared memory starts as NaNs, and asynchronous
/// copies arrive as late as they may. Aborts if the threads of a block wait for each other forever.
void run_emulated(const detail::gpu::KernelInfo& kernel, detail::gpu::LaunchShape shape, const void* arguments);

}  // namespace raysum::testing
