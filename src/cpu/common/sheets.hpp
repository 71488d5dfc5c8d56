// Upright cone beams and fan beams.
//
// Where v lies along a grid axis, "up", the rays of a detector column form a sheet that crosses each plane in one
// upright line. Sheets and pillars of voxels then make a 2D problem, whose weights serve a whole pillar. For a fan
// beam, the members of the batch take the place of the slices and of the rows.
#pragma once

#include <optional>

#include "src/cpu/machine.hpp"
#include "src/geometry/geometry.hpp"
#include "src/support/strided.hpp"

namespace raysum::detail::cpu {

/// The axis "up", if the rays form sheets.
std::optional<int> sheet_axis(const Geometry& geometry);

/// Adds to `output`. `operation` is any but the row norms, and `geometry` the one for it.
void project_sheets(const Machine& machine, const Geometry& geometry, int up, Operation operation, const Input& input,
                    const Output& output);

}  // namespace raysum::detail::cpu
