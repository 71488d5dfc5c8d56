#pragma once

#include "cuda/support/plan.hpp"

namespace raysum::detail::gpu {

/// `upright` is the axis of the grid that the detector's columns follow.
std::unique_ptr<Plan> make_upright_back_plan(const Geometry& geometry, int upright, Operation operation,
                                             const PlanOptions& options);

}  // namespace raysum::detail::gpu
