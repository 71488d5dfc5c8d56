#pragma once

#include <vector>

#include "src/cpu/machine.hpp"
#include "src/geometry/geometry.hpp"
#include "src/geometry/ray_gradient.hpp"
#include "src/support/strided.hpp"

namespace raysum::detail::cpu {

/// The sums over each view's rays that geometry gradients are made from: see `WorkQueue::sum_views`.
std::vector<ViewSums> sum_views(const Machine& machine, const Geometry& geometry, double tolerance, const Input& volume,
                                const Input& projections);

}  // namespace raysum::detail::cpu
