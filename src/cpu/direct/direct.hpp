// The direct family: the row norms and the transpose of the interpolating back projection, in any geometry. Its kernels
// work on the arrays where they lie, without bricks or packed copies.
#pragma once

#include "src/cpu/families.hpp"

namespace raysum::detail::cpu {

/// Adds the diagonal of A A' to every member of `projections`.
void squared_row_norms(const Machine& machine, const Geometry& geometry, const Output& projections);

}  // namespace raysum::detail::cpu
