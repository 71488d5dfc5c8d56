// A thread takes one (i, j, k) of a pass, and its neighbour the next k.
#include "cuda/prepare/kernels.hpp"

#include "cuda/support/device_math.cuh"

namespace raysum::detail::gpu {
namespace {

template <class One>
__global__ __launch_bounds__(kPassThreads) void preparing_pass(const __grid_constant__ PassArguments<One> args) {
  const Index index = Index{blockIdx.x} * kPassThreads + thread_index();
  if (index >= args.extent.size()) return;
  const Index row = index / args.extent.k;
  const Index i = row / args.extent.j;
  args.pass(i, row - i * args.extent.j, index - row * args.extent.k);
}

template <class... Passes>
std::vector<KernelInfo> kernels_of_passes(const std::variant<Passes...>* /*list*/) {
  return {make_kernel<PassArguments<Passes>, preparing_pass<Passes>>("preparing_pass")...};
}

}  // namespace

std::vector<KernelInfo> all_pass_kernels() { return kernels_of_passes(static_cast<const Pass*>(nullptr)); }

}  // namespace raysum::detail::gpu
