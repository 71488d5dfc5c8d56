// Step 1 of the footprint model for a group of views, on the machine's threads.
#pragma once

#include "src/cpu/footprint/boxes.hpp"
#include "src/cpu/footprint/view_groups.hpp"
#include "src/cpu/machine.hpp"

namespace raysum::detail::cpu::footprints {

/// Adds the volume's planes to the group's cells.
void add_planes_to_cells(const Machine& machine, const ViewGroup& group, Voxels<const float> volume);

/// The transpose.
void add_cells_to_planes(const Machine& machine, const ViewGroup& group, Voxels<float> volume);

/// The terms of step 1 that take as long as a unit of `Machine::threads_for`.
inline constexpr double kTermsPerWork = 8;

}  // namespace raysum::detail::cpu::footprints
