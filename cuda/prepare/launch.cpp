#include "cuda/prepare/kernels.hpp"
#include "cuda/support/plan_parts.hpp"

namespace raysum::detail::gpu {

void launch_pass(Dispatcher& dispatcher, Extent extent, const Pass& pass) {
  static const std::vector<KernelInfo> kKernels = all_pass_kernels();
  const LaunchShape shape = launch_shape(ceil_div<Index>(extent.size(), kPassThreads), kPassThreads, 0);
  std::visit(
      [&]<class One>(const One& one) {
        dispatcher.launch(0, Kernel<PassArguments<One>>{kKernels[pass.index()]}, shape, {one, extent});
      },
      pass);
}

}  // namespace raysum::detail::gpu
