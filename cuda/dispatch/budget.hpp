// What plans cost in time and memory, and how they make do with less.
#pragma once

#include <array>

#include "cuda/support/plan.hpp"

namespace raysum::detail::gpu {

/// The rates are those of an H200. `filter` may be null.
Traits traits_of(const Geometry& geometry, Operation operation, const RowFilter* filter, const PlanOptions& options);

/// Ever more frugal options, the first of which suit a workspace of `bytes`. The last need what `Traits` says.
std::array<PlanOptions, 6> ways_to_fit(const PlanOptions& options, Index bytes);

/// About the voxels times views that an H200 projects in a fifth of a second, in the slower direction.
double updates_at_once(const Geometry& geometry, const PlanOptions& options);

}  // namespace raysum::detail::gpu
