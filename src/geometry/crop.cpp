#include "src/geometry/crop.hpp"

#include <algorithm>
#include <cmath>

namespace raysum::detail {
namespace {

struct Crop {
  double corner[3];  // the first voxel
  double row, col;   // the first ray
  double cols;
  bool is_narrower;
};

ParallelRays cropped(ParallelRays view, const Crop& crop) {
  for (int k = 0; k < 3; ++k) {
    view.origin[k] +=
        crop.col * view.u[k] + crop.row * view.v[k] + crop.corner[view.axis] * view.slope[k] - crop.corner[k];
  }
  return view;
}

// Turns the frame of a curved detector, so that it faces the column `middle`.
void face_column(ConeRays& view, double middle) {
  DetectorRow& row = view.row;
  const double cosine = std::cos(row.turn * (middle - row.middle));
  const double sine = std::sin(row.turn * (middle - row.middle));
  const double column_in_depths = row.radius * row.turn;
  const auto across = [&](double a, double d) { return cosine * a - sine / column_in_depths * d; };
  const double distance = sine * column_in_depths * row.across_of(middle) + cosine * row.depth_of(middle);
  const auto turn = [&](double& a, double& d) {
    const double depth = (sine * column_in_depths * a + cosine * d) / distance;
    a = across(a, d);
    d = depth;
  };
  turn(view.across.at_origin, view.depth.at_origin);
  view.least_depth = 0;
  for (int k = 0; k < 3; ++k) {
    turn(view.across.per_voxel[k], view.depth.per_voxel[k]);
    view.least_depth = std::max(view.least_depth, kAhead * std::abs(view.depth.per_voxel[k]));
    const double u = cosine * view.u[k] - sine * column_in_depths * view.normal[k];
    view.normal[k] = distance * (cosine * view.normal[k] + sine / column_in_depths * view.u[k]);
    view.u[k] = u;
  }
  row.middle_across = across(row.across_of(middle), row.depth_of(middle));
  row.radius /= distance;
}

ConeRays cropped(ConeRays view, const Crop& crop) {
  for (int k = 0; k < 3; ++k) view.source[k] -= crop.corner[k];
  for (DetectorAxis<double>* const axis : {&view.across, &view.depth, &view.height})
    axis->at_origin = axis->at(crop.corner[0], crop.corner[1], crop.corner[2]);
  view.first_height += crop.row;
  if (!crop.is_narrower) return view;

  DetectorRow& row = view.row;
  const double middle = 0.5 * (crop.cols - 1);
  if (row.turn == 0) {
    row.middle_across = row.across_of(crop.col + middle);
  } else {
    face_column(view, crop.col + middle);
  }
  row.middle = middle;
  row.find_ends();
  return view;
}

}  // namespace

Geometry cropped(const Geometry& whole, const Region& voxels, const Region& pixels) {
  Geometry part{.rows = static_cast<int>(pixels.length(2)),
                .cols = static_cast<int>(pixels.length(3)),
                .subrows = whole.subrows,
                .subcols = whole.subcols,
                .planar = whole.planar,
                .parallel = {},
                .cone = {},
                .subvoxels = whole.subvoxels};
  Crop crop{.corner = {},
            .row = static_cast<double>(pixels.begin[2] * whole.subrows),
            .col = static_cast<double>(pixels.begin[3] * whole.subcols),
            .cols = static_cast<double>(pixels.length(3) * whole.subcols),
            .is_narrower = part.cols < whole.cols};
  for (int axis = 0; axis < 3; ++axis) {
    part.size[axis] = static_cast<int>(voxels.length(array_axis(axis)));
    crop.corner[axis] = static_cast<double>(voxels.begin[array_axis(axis)]);
  }
  for (Index view = pixels.begin[1]; view < pixels.end[1]; ++view) {
    if (whole.cone.empty()) {
      part.parallel.push_back(cropped(whole.parallel[view], crop));
    } else {
      part.cone.push_back(cropped(whole.cone[view], crop));
    }
    if (whole.model() != Model::footprint) continue;
    SlabLayout& layout = part.slab_layouts.emplace_back(whole.slab_layouts[view]);
    for (int axis = 0; axis < 3; ++axis) layout.corner[axis] += static_cast<int>(crop.corner[axis]);
  }
  return part;
}

Geometry for_point(Geometry geometry, int point) {
  const int side = geometry.subvoxels;
  const int points = geometry.points_per_voxel();
  Crop crop{};
  for (int axis = 0; axis < (geometry.planar ? 2 : 3); ++axis, point /= side)
    crop.corner[axis] = (point % side + 0.5) / side - 0.5;
  const auto move = [&](auto& views) {
    for (auto& view : views) {
      view = cropped(view, crop);
      view.interpolating_weight /= points;
    }
  };
  move(geometry.parallel);
  move(geometry.cone);
  geometry.subvoxels = 1;
  return geometry;
}

}  // namespace raysum::detail
