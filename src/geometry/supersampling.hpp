// How many rays a pixel needs, so that no voxel inside the beam falls between them.
#pragma once

#include "raysum/types.hpp"
#include "src/geometry/geometry.hpp"

namespace raysum::detail {

/// One ray where that reaches every voxel, and else about one for each voxel that a pixel spans. `pixels` has one ray
/// for each pixel. Refuses pixels for which `kMaxSupersampling` rays are too few.
Supersampling supersampling_for(const Geometry& pixels);

}  // namespace raysum::detail
