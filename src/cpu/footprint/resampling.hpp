// Steps 2 and 3 of the footprint model: from a virtual detector to the real one, or back.
#pragma once

#include "src/cpu/footprint/view_groups.hpp"
#include "src/cpu/machine.hpp"
#include "src/support/strided.hpp"

namespace raysum::detail::cpu::footprints {

/// Adds a slab's cells to these columns of its view, in the first member of `projections`.
void add_cells_to_pixels(const Machine& machine, Operation operation, const Slab& slab, Range cols,
                         const Output& projections);

/// The transpose.
void add_pixels_to_cells(const Machine& machine, Operation operation, const Slab& slab, Range cols,
                         const Input& projections);

}  // namespace raysum::detail::cpu::footprints
