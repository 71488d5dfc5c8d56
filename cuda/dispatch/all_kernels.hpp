#pragma once

#include <vector>

#include "cuda/support/plan.hpp"

namespace raysum::detail::gpu {

/// A device loads them all at once, because loading one later can wait for the device.
std::vector<KernelInfo> all_kernels(const DeviceLimits& device);

}  // namespace raysum::detail::gpu
