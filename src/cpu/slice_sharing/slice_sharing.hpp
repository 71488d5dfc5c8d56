// The slice-sharing family: parallel beams whose slices all have one 2D geometry (a `SliceStack`). A weight is computed
// once for up to 64 slices. Each function here adds to its output, and needs a stack that `can_pack` accepts.
#pragma once

#include "src/cpu/machine.hpp"
#include "src/geometry/slice_stack.hpp"

namespace raysum::detail::cpu {

void forward_project(const Machine& machine, const SliceStack& stack, const Input& volume, const Output& projections);

/// The adjoint or the interpolating back projection, whichever `stack` was made for.
void back_project(const Machine& machine, const SliceStack& stack, const Input& projections, const Output& volume);

/// The diagonal of A A', for every member of `projections`.
void squared_row_norms(const Machine& machine, const SliceStack& stack, const Output& projections);

}  // namespace raysum::detail::cpu
