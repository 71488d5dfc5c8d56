#include "src/geometry/ray_axes.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace raysum::detail {
namespace {

constexpr int kColumnPieces = 16;

// How far, in voxels, the rays of a column stray from each other for each voxel of `v` off the axis.
double stray(const ParallelRays& /*view*/, const Geometry& geometry) { return geometry.rows * geometry.subrows; }

double stray(const ConeRays& view, const Geometry& geometry) {
  const double farthest = depths_of_grid(view, geometry).high / view.row.depth_of(0);
  return geometry.rows * geometry.subrows * std::max(farthest, 1.);
}

}  // namespace

unsigned dominant_axes(const ParallelRays& view, const Geometry& /*geometry*/) { return 1U << view.axis; }

unsigned dominant_axes(const ConeRays& view, const Geometry& geometry) {
  const double width = (geometry.cols * geometry.subcols - 1.) / kColumnPieces;
  const double angle = view.row.turn * width;
  unsigned axes = 0;
  double across[2] = {0, view.row.across_of(0)};
  double depth[2] = {0, view.row.depth_of(0)};
  for (int piece = 1; piece <= kColumnPieces; ++piece) {
    across[0] = std::exchange(across[1], view.row.across_of(piece * width));
    depth[0] = std::exchange(depth[1], view.row.depth_of(piece * width));
    double most[3];
    double bar = 0;
    for (int axis = 0; axis < 3; ++axis) {
      const double last_row = geometry.rows * geometry.subrows - 1.;
      const auto [low, high] = std::minmax(
          {view.direction(across[0], depth[0], 0, axis), view.direction(across[0], depth[0], last_row, axis),
           view.direction(across[1], depth[1], 0, axis), view.direction(across[1], depth[1], last_row, axis)});
      const double bulge =
          angle / 8 * (width * std::abs(view.u[axis]) + angle * view.row.radius * std::abs(view.normal[axis]));
      most[axis] = std::max(high, -low) + bulge;
      bar = std::max(bar, std::max(low, -high) - bulge);
    }
    for (int axis = 0; axis < 3; ++axis) axes |= most[axis] > (1 - 1e-6) * bar ? 1U << axis : 0;
  }
  return axes;
}

std::optional<int> upright_axis(const Geometry& geometry) {
  return geometry.visit([&](const auto& views) -> std::optional<int> {
    const int axis = dominant_axis(views.front().v);
    const auto is_upright = [&](const auto& view) {
      const double aside = std::abs(view.v[(axis + 1) % 3]) + std::abs(view.v[(axis + 2) % 3]);
      return aside * stray(view, geometry) <= kMaxRayShift * std::min(1., std::abs(view.v[axis])) &&
             (dominant_axes(view, geometry) >> axis & 1) == 0;
    };
    return std::ranges::all_of(views, is_upright) ? std::optional(axis) : std::nullopt;
  });
}

Interval depths_of_grid(const Perspective& view, const Geometry& geometry) {
  const auto past = [&](int axis) { return static_cast<double>(geometry.size[axis]); };
  return values_in_box(view.depth, {-1, -1, -1}, {past(0), past(1), past(2)});
}

Interval rows_per_slice(const Geometry& geometry, int axis) {
  return geometry.visit([&](const auto& views) {
    Interval rows{INFINITY, 0};
    for (const auto& rays : views) {
      const Perspective view = perspective_of(rays, geometry);
      const Interval depths = depths_of_grid(view, geometry);
      const double at_detector = std::abs(view.height.per_voxel[axis]);
      rows.low = std::min(rows.low, at_detector * view.row.depth_of(0) / std::abs(depths.high));
      rows.high = std::max(rows.high, at_detector / std::max(depths.low, 0.));
    }
    return rows;
  });
}

}  // namespace raysum::detail
