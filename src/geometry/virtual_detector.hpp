// The weights of the footprint model, once for the host and the device.
//
// A view cuts the voxel planes across one axis into slabs. Each slab has a virtual detector of square "cells" that is
// parallel to its planes, so a plane lands there by a scale and a shift. The projection has three steps:
//
// 1. A cell takes the mean, over the square that it covers in a plane, of that plane's voxels. It sums over the planes.
// 2. Along each line of cells, a column of the real detector takes the mean between its two edges.
// 3. Along each column, a pixel takes the mean of those means between its two edges, times its ray's length per plane.
//
// Steps 2 and 3 are conservative: a mean is the rise of the running sum, which a Catmull-Rom cubic interpolates.
// Here voxel k and cell k cover [k, k + 1]. Their two coordinates are y, across the columns, and z, along them.
#pragma once

#include "src/geometry/cone_rays.hpp"

namespace raysum::detail {

/// What a view's virtual detectors depend on beside its rays. A part of the grid or of the detector keeps it.
struct SlabLayout {
  int axes[3];    ///< The grid's axes that are normal to the planes, and that are y and z within them.
  int slabs;      ///< Of nearly equal thickness.
  int planes;     ///< Of the whole grid.
  int corner[3];  ///< Where this grid's first voxel lies in the whole one.
};

/// The share of a cell that lies before an edge, which is `distance` past the cell's middle. It is 0 up to -1.5 and 1
/// from 1.5 on, and overshoots in between.
template <class Real>
RAYSUM_HD Real share_before(Real distance) {
  const Real size = std::fabs(distance);
  const Real rest = greater(Real(1.5) - size, Real(0));
  const Real outer = Real(0.5) + rest * rest * (Real(0.5) - Real(0.5) * rest);
  const Real inner = size * (Real(1.25) - size * size);
  return Real(0.5) + std::copysign(size < Real(0.5) ? inner : outer, distance);
}

/// How far past an edge the middle of a cell can lie and still count.
inline constexpr double kCubicReach = 1.5;

/// A ray as the point (y / w, z / w) where it meets a virtual detector.
struct CellRay {
  double y, z, w;
};

/// The line `y = at + slope z` on a virtual detector.
struct CellLine {
  double at, slope;
};

/// The virtual detector of one slab of one view, cut to the cells that join a voxel to a pixel.
struct VirtualDetector {
  int view;
  int axes[3];   ///< As in `SlabLayout`.
  Range planes;  ///< Of this grid.
  int size[2];   ///< Cells along y and z.

  /// In plane p, the edge i of the cells along y (k = 0) or z (k = 1) lies at `start[k] + p drift[k] + i width_at(p)`.
  double start[2], drift[2];
  double width, growth;

  /// Ray (i, j) is `row.across_of(j) u + row.depth_of(j) normal + (i + first_height) v`.
  DetectorRow row;
  CellRay u, normal, v;
  double first_height;

  double lengths[3];            ///< A ray's length per plane is the norm of (1, its slopes in y and z) times these.
  double interpolating_weight;  ///< Voxel volume over pixel area, times the determinant of u, normal and v.

  [[nodiscard]] RAYSUM_HD double width_at(double plane) const { return width + plane * growth; }
  [[nodiscard]] double narrowest() const { return lesser(width_at(planes.begin), width_at(planes.end - 1)); }
  [[nodiscard]] double widest() const { return greater(width_at(planes.begin), width_at(planes.end - 1)); }

  /// Ray (0, j). Ray (i, j) is this plus `i v`.
  [[nodiscard]] RAYSUM_HD CellRay first_ray(double j) const {
    const double across = row.across_of(j);
    const double depth = row.depth_of(j);
    return {across * u.y + depth * normal.y + first_height * v.y, across * u.z + depth * normal.z + first_height * v.z,
            across * u.w + depth * normal.w + first_height * v.w};
  }

  /// Where the rays of column j land. Its edges are those of j - 0.5 and j + 0.5.
  [[nodiscard]] RAYSUM_HD CellLine column(double j) const {
    const CellRay ray = first_ray(j);
    const double scale = 1 / (ray.w * v.z - ray.z * v.w);
    return {(ray.y * v.z - ray.z * v.y) * scale, (ray.w * v.y - ray.y * v.w) * scale};
  }

  /// The length per plane of the ray through (y, z). That is a pixel's factor in the projection and its transpose.
  [[nodiscard]] RAYSUM_HD double length_at(double y, double z) const {
    const double along_y = lengths[1] * (drift[0] + y * growth);
    const double along_z = lengths[2] * (drift[1] + z * growth);
    return std::sqrt(lengths[0] * lengths[0] + along_y * along_y + along_z * along_z);
  }

  /// The interpolating back projection is the transpose with another factor for each pixel: this, over its ray's w.
  /// A view then counts as voxel volume over pixel area, times the square of the magnification.
  [[nodiscard]] RAYSUM_HD double interpolating_factor(double j) const {
    if (row.turn == 0) return interpolating_weight;
    const double angle = row.turn * (j - row.middle);
    return interpolating_weight *
           (std::cos(angle) * row.depth_of(j) + row.radius * row.turn * std::sin(angle) * row.across_of(j));
  }
};

}  // namespace raysum::detail
