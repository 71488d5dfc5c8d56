#include "src/streaming/reach.hpp"

#include <algorithm>
#include <cmath>

#include "src/geometry/shadow.hpp"

namespace raysum::detail {
namespace {

// Short of 1, so that a row which lies on a slice meets no other.
constexpr double kHatReach = 1 - kLeastShare;

Bounds bounds_of(const Region& voxels, double margin) {
  Bounds box{};
  for (int axis = 0; axis < 3; ++axis) {
    box.first[axis] = static_cast<double>(voxels.begin[array_axis(axis)]) - margin;
    box.last[axis] = static_cast<double>(voxels.end[array_axis(axis)] - 1) + margin;
  }
  return box;
}

// The integers of `region` along an axis that lie in `values`.
Region narrowed(const Region& region, int axis, Interval values) {
  const auto bounded = [&](double index) {
    return static_cast<Index>(
        clamped(index, static_cast<double>(region.begin[axis]), static_cast<double>(region.end[axis])));
  };
  return region.with(axis, bounded(std::ceil(values.low)), bounded(std::floor(values.high) + 1));
}

void include(Region& all, const Region& part) {
  if (part.size() == 0) return;
  if (all.size() == 0) all = part;
  for (int axis = 0; axis < 4; ++axis) {
    all.begin[axis] = std::min(all.begin[axis], part.begin[axis]);
    all.end[axis] = std::max(all.end[axis], part.end[axis]);
  }
}

}  // namespace

Reach::Reach(const Mapping& mapping) : mapping_(mapping) {
  const Geometry geometry = geometry_for(mapping.operation, *mapping.geometry);
  geometry.visit([&](const auto& views) {
    for (const auto& view : views) views_.push_back(perspective_of(view, geometry));
  });
  voxel_margin_ = interpolates(mapping.operation) ? 0.5 - 0.5 / geometry.subvoxels : kHatReach;
  for (const int k : {0, 1}) {
    rays_[k] = k == 0 ? geometry.subrows : geometry.subcols;
    pixel_margins_[k] = interpolates(mapping.operation) ? kHatReach : 0.5 * (rays_[k] - 1);
  }
}

Region Reach::pixels(const Region& within, const Region& voxels, Index step) const {
  const Bounds box = bounds_of(voxels, voxel_margin_);
  const Region lines = mapping_.filtered(within);
  Region all;
  for (Index view = within.begin[1]; view < within.end[1]; view += step) {
    const std::optional<Shadow> shadow = shadow_of(views_[view], box);
    if (!shadow) continue;
    Region part = lines.with(1, view, std::min(view + step, within.end[1]));
    for (const int k : {0, 1}) {
      const Interval rays = k == 0 ? shadow->rows : shadow->cols;
      const double center = 0.5 * (rays_[k] - 1);
      part = narrowed(
          part, 2 + k,
          {(rays.low - center - pixel_margins_[k]) / rays_[k], (rays.high - center + pixel_margins_[k]) / rays_[k]});
    }
    include(all, part);
  }
  return mapping_.measured(all);
}

Region Reach::voxels(const Region& within, const Region& pixels, Index step) const {
  const Bounds box = bounds_of(within, voxel_margin_);
  const Region lines = mapping_.filtered(pixels);
  const auto rays_of = [&](int k) {
    const auto center = [&](Index pixel) { return (static_cast<double>(pixel) + 0.5) * rays_[k] - 0.5; };
    return Interval{center(lines.begin[2 + k]) - pixel_margins_[k], center(lines.end[2 + k] - 1) + pixel_margins_[k]};
  };
  const Shadow rays{rays_of(0), rays_of(1)};
  Region all;
  for (Index view = pixels.begin[1]; view < pixels.end[1] && all != within; view += step) {
    const std::optional<Bounds> lit = lit_part(views_[view], rays, box);
    if (!lit) continue;
    Region part = within;
    for (int axis = 0; axis < 3; ++axis)
      part = narrowed(part, array_axis(axis), {lit->first[axis] - voxel_margin_, lit->last[axis] + voxel_margin_});
    include(all, part);
  }
  return all;
}

}  // namespace raysum::detail
