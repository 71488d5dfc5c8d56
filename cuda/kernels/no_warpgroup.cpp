// Takes the place of `warpgroup.cu` in a build without it.
#include "cuda/kernels/stack.hpp"

namespace raysum::detail::gpu {

std::optional<WarpgroupKernels> warpgroup_kernels() { return std::nullopt; }

}  // namespace raysum::detail::gpu
