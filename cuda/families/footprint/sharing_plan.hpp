#pragma once

#include <memory>

#include "cuda/support/plan.hpp"

namespace raysum::detail::gpu::footprints {

/// Whether the rays of all views are parallel and lie in the slices across one axis, however the detectors are rolled.
bool runs_within_slices(const Geometry& geometry);

/// For such a geometry, a plan in which the slice-sharing kernels do step 1. Null where they do not serve.
std::unique_ptr<Plan> make_sharing_plan(const Geometry& geometry, Operation operation, const PlanOptions& options);

}  // namespace raysum::detail::gpu::footprints
