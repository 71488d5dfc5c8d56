#pragma once

#include "src/cpu/machine.hpp"
#include "src/geometry/geometry.hpp"
#include "src/support/strided.hpp"

namespace raysum::detail::cpu {

/// Adds `Operation::spreading` of the volume to the projections.
void spread(const Machine& machine, const Geometry& geometry, const Input& volume, const Output& projections);

}  // namespace raysum::detail::cpu
