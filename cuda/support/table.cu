// Copies a piece of a table from the launch's own arguments to device memory. A thread owns a word.
#include "cuda/support/table.hpp"

#include "cuda/support/device_math.cuh"

namespace raysum::detail::gpu {
namespace {

__global__ __launch_bounds__(kTableThreads) void copy_table(const __grid_constant__ TableArguments args) {
  const int word = BlockDigits().last() * kTableThreads + thread_index();
  if (word < args.count) args.to[word] = args.words[word];
}

}  // namespace

Kernel<TableArguments> table_kernel() { return make_kernel<TableArguments, copy_table>("copy_table"); }

}  // namespace raysum::detail::gpu
