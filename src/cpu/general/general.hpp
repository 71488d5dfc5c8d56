// The general family: forward and back projection in any geometry. Both functions add to their output.
#pragma once

#include "src/cpu/machine.hpp"
#include "src/geometry/geometry.hpp"
#include "src/support/strided.hpp"

namespace raysum::detail::cpu {

/// `operation` is forward or adjoint.
void trace_rays(const Machine& machine, const Geometry& geometry, Operation operation, const Input& input,
                const Output& output);

/// The interpolating back projection.
void interpolate_views(const Machine& machine, const Geometry& geometry, const Input& projections,
                       const Output& volume);

}  // namespace raysum::detail::cpu
