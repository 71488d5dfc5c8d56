// Projection of slice stacks that `can_pack` accepts. Both functions add to their output.
#pragma once

#include "src/cpu/machine.hpp"
#include "src/geometry/slice_stack.hpp"

namespace raysum::detail::cpu {

void forward_project(const Machine& machine, const SliceStack& stack, const Input& volume, const Output& projections);

/// Adjoint or interpolating, as `stack` was made.
void back_project(const Machine& machine, const SliceStack& stack, const Input& projections, const Output& volume);

}  // namespace raysum::detail::cpu
