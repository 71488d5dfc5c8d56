// Which way the rays of a geometry run through the grid.
#pragma once

#include <optional>

#include "src/geometry/geometry.hpp"

namespace raysum::detail {

/// Bit a is set if axis a may be the dominant one of a ray of the view.
unsigned dominant_axes(const ParallelRays& view, const Geometry& geometry);
unsigned dominant_axes(const ConeRays& view, const Geometry& geometry);

/// The axis that every detector column follows and no ray has as its dominant one, if there is one. The rays of a
/// column then share their path across that axis.
std::optional<int> upright_axis(const Geometry& geometry);

/// The least and the greatest value of a coordinate.
struct Interval {
  double low, high;
};

/// Over the box from `first` to `last`.
RAYSUM_HD Interval values_in_box(const DetectorAxis<double>& axis, const double (&first)[3], const double (&last)[3]) {
  Interval values{axis.at_origin, axis.at_origin};
  for (int k = 0; k < 3; ++k) {
    values.low += lesser(axis.per_voxel[k] * first[k], axis.per_voxel[k] * last[k]);
    values.high += greater(axis.per_voxel[k] * first[k], axis.per_voxel[k] * last[k]);
  }
  return values;
}

/// The depths of the grid and of a voxel's width around it.
Interval depths_of_grid(const Perspective& view, const Geometry& geometry);

/// The rows of rays from one slice across `axis` to the next, anywhere in the grid. Infinite at a source.
Interval rows_per_slice(const Geometry& geometry, int axis);

}  // namespace raysum::detail
