#include "src/geometry/shadow.hpp"

#include <algorithm>
#include <cmath>

namespace raysum::detail {
namespace {

constexpr Interval kEmpty{INFINITY, -INFINITY};

Interval including(Interval values, double value) {
  return {std::min(values.low, value), std::max(values.high, value)};
}

// As `ratios_in_box`, but for the part of the box that lies ahead of the source.
Interval ratios(const DetectorAxis<double>& coordinate, const Perspective& view, const Bounds& box, Interval depth) {
  if (depth.low <= view.least_depth) {
    const Interval x = values_in_box(coordinate, box.first, box.last);
    const RatioBounds<double> bounds((x.high + x.low) / 2, (x.high - x.low) / 2, depth.high / 2, depth.high / 2);
    return {bounds.low, bounds.high};
  }
  return ratios_in_box(coordinate, view.depth, box);
}

// Shrinks the box to where `sign (coordinate - ratio depth)` is not negative. False if that is nowhere.
bool keep_side(const DetectorAxis<double>& coordinate, const DetectorAxis<double>& depth, double ratio, double sign,
               Bounds& box) {
  DetectorAxis<double> side{sign * (coordinate.at_origin - ratio * depth.at_origin), {}};
  for (int k = 0; k < 3; ++k) side.per_voxel[k] = sign * (coordinate.per_voxel[k] - ratio * depth.per_voxel[k]);
  double rounding = std::abs(side.at_origin);
  double steepest = 0;
  for (int k = 0; k < 3; ++k) {
    rounding += std::abs(side.per_voxel[k]) * (1 + std::abs(box.last[k]));
    steepest = std::max(steepest, std::abs(side.per_voxel[k]));
  }
  rounding *= 1e-14;
  // For a single row or column, the other side may have put a face of the box on this plane. Rounding must then
  // neither empty the box nor shrink that face. Across the face it gets no room, or a row on a slice would meet three.
  const double highest = values_in_box(side, box.first, box.last).high;
  if (highest < -rounding) return false;
  for (int k = 0; k < 3; ++k) {
    const double slope = side.per_voxel[k];
    const double most = std::max(highest, 0.) + (std::abs(slope) < steepest ? rounding : 0);
    if (slope > 0) box.first[k] = std::max(box.first[k], box.last[k] - most / slope);
    if (slope < 0) box.last[k] = std::min(box.last[k], box.first[k] - most / slope);
  }
  return true;
}

}  // namespace

std::optional<Shadow> shadow_of(const Perspective& view, const Bounds& box) {
  const Interval depth = values_in_box(view.depth, box.first, box.last);
  if (depth.high <= 0) return std::nullopt;
  const Interval across = ratios(view.across, view, box, depth);
  const Interval height = ratios(view.height, view, box, depth);
  const Interval cols{view.row.column_at(across.low), view.row.column_at(across.high)};
  Interval rows = kEmpty;
  for (const double j : {cols.low, cols.high, clamped(view.row.middle, cols.low, cols.high)}) {
    const double detector_depth = view.row.depth_of(j);
    for (const double ratio : {height.low, height.high})
      rows = including(rows, ratio * detector_depth - view.first_height);
  }
  return Shadow{rows, cols};
}

std::optional<Bounds> lit_part(const Perspective& view, const Shadow& rays, Bounds box) {
  const DetectorRow& row = view.row;
  const auto [left, right] = rays.cols;
  Interval heights = kEmpty;
  for (const double j : {left, right, clamped(row.middle, left, right)}) {
    const double depth = row.depth_of(j);
    for (const double i : {rays.rows.low, rays.rows.high})
      heights = including(heights, (i + view.first_height) / depth);
  }
  const bool is_lit = keep_side(view.across, view.depth, row.across_of(left) / row.depth_of(left), 1, box) &&
                      keep_side(view.across, view.depth, row.across_of(right) / row.depth_of(right), -1, box) &&
                      keep_side(view.height, view.depth, heights.low, 1, box) &&
                      keep_side(view.height, view.depth, heights.high, -1, box);
  return is_lit ? std::optional(box) : std::nullopt;
}

}  // namespace raysum::detail
