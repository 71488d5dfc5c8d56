#pragma once

#include "cuda/support/plan.hpp"

namespace raysum::detail::gpu {

/// For one call of the back end's `sum_views`, with the volume as its input and no output. `sums` lies on the device.
std::unique_ptr<Plan> make_view_sum_plan(const Geometry& geometry, double tolerance, const Input& projections,
                                         ViewSums* sums, const PlanOptions& options);

}  // namespace raysum::detail::gpu
