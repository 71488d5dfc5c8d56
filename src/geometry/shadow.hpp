// Which rays of a view pass through a box, and which part of a box some rays pass through. Both may say too much.
#pragma once

#include <optional>

#include "src/geometry/ray_axes.hpp"

namespace raysum::detail {

/// The points from `first` to `last`, in voxel coordinates.
struct Bounds {
  double first[3], last[3];
};

/// Positions on the detector, counted in rays.
struct Shadow {
  Interval rows, cols;
};

/// Nothing for a box behind the source. Columns go no further than one beyond either end of the detector.
std::optional<Shadow> shadow_of(const Perspective& view, const Bounds& box);

/// `rays` goes no further than a column beyond either end of the detector.
std::optional<Bounds> lit_part(const Perspective& view, const Shadow& rays, Bounds box);

}  // namespace raysum::detail
