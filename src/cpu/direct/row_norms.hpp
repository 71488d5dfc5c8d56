// The diagonal of A A'. Both functions add it to every member of their output.
#pragma once

#include "src/cpu/machine.hpp"
#include "src/geometry/slice_stack.hpp"

namespace raysum::detail::cpu {

void squared_row_norms(const Machine& machine, const SliceStack& stack, const Output& projections);
void squared_row_norms(const Machine& machine, const Geometry& geometry, const Output& projections);

}  // namespace raysum::detail::cpu
