// Which rays of a view pass through a box (its shadow), and which part of a box some rays pass through (its lit part).
// Both are bounds, which may be larger than the truth.
#pragma once

#include <cmath>
#include <optional>

#include "src/geometry/ray_axes.hpp"

namespace raysum::detail {

/// The points from `first` to `last`, in voxel coordinates.
struct Bounds {
  double first[3], last[3];
};

/// The least and the greatest ratio of a coordinate to the depth in a box. The depth must be positive in all of it.
RAYSUM_HD Interval ratios_in_box(const DetectorAxis<double>& coordinate, const DetectorAxis<double>& depth,
                                 const Bounds& box) {
  Interval values{INFINITY, -INFINITY};
  for (int corner = 0; corner < 8; ++corner) {
    const auto at = [&](int k) { return (corner >> k & 1) != 0 ? box.last[k] : box.first[k]; };
    const double ratio = coordinate.at(at(0), at(1), at(2)) / depth.at(at(0), at(1), at(2));
    values = {lesser(values.low, ratio), greater(values.high, ratio)};
  }
  return values;
}

/// Positions on the detector, counted in rays.
struct Shadow {
  Interval rows, cols;
};

/// Empty for a box behind the source. The shadow's columns go no further than one beyond either end of the detector.
std::optional<Shadow> shadow_of(const Perspective& view, const Bounds& box);

/// Empty if the rays miss the box. They must go no further than a column beyond either end of the detector.
std::optional<Bounds> lit_part(const Perspective& view, const Shadow& rays, Bounds box);

}  // namespace raysum::detail
