// How far apart the rays of a view pass through the grid.
#pragma once

#include <algorithm>
#include <limits>

#include "src/geometry/geometry.hpp"
#include "src/geometry/ray_axes.hpp"
#include "src/geometry/vec3.hpp"

namespace raysum::detail {

/// In voxels, from one row's rays to the next's, and likewise for the columns.
struct Spacing {
  double rows = 0;
  double cols = 0;
};

inline Vec3 to_vector(const double (&xyz)[3]) { return {xyz[0], xyz[1], xyz[2]}; }

/// The spacing of the rays around pixel (row, col), where they pass `point`, along the axes on which `axes` is 1.
template <class View>
Spacing spacing_at(const View& view, double row, double col, Vec3 point, Vec3 axes = {1, 1, 1}) {
  const auto nearest = [&](double i, double j) {
    const Ray ray = ray_at(view, i, j);
    const Vec3 origin = to_vector(ray.origin) - point;
    const Vec3 ahead = unit(to_vector(ray.slope));
    return origin - dot(origin, ahead) * ahead;
  };
  const auto counted = [&](Vec3 step) { return length({axes.x * step.x, axes.y * step.y, axes.z * step.z}); };
  return {counted(nearest(row + 0.5, col) - nearest(row - 0.5, col)),
          counted(nearest(row, col + 0.5) - nearest(row, col - 0.5))};
}

inline Vec3 middle_of_grid(const Geometry& geometry) {
  return {0.5 * (geometry.size[0] - 1), 0.5 * (geometry.size[1] - 1), 0.5 * (geometry.size[2] - 1)};
}

/// The narrower side of a view's beam where it passes the middle of the grid, in voxels: the least of all views.
inline double beam_thickness(const Geometry& geometry) {
  const double rows = static_cast<double>(geometry.rows) * geometry.subrows;
  const double cols = static_cast<double>(geometry.cols) * geometry.subcols;
  return geometry.visit([&](const auto& views) {
    double least = std::numeric_limits<double>::infinity();
    for (const auto& view : views) {
      const Spacing spacing = spacing_at(view, 0.5 * (rows - 1), 0.5 * (cols - 1), middle_of_grid(geometry));
      least = std::min({least, rows * spacing.rows, cols * spacing.cols});
    }
    return least;
  });
}

}  // namespace raysum::detail
