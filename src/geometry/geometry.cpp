#include "src/geometry/geometry.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "src/geometry/checks.hpp"
#include "src/geometry/supersampling.hpp"
#include "src/geometry/vec3.hpp"
#include "src/support/notation.hpp"

namespace raysum::detail {
namespace {

constexpr double kMaxRatio = 1e12;     // of a pixel to a voxel, either way
constexpr double kMaxDistance = 1e30;  // from the grid to the detector, in voxels

// A cone ray is placed from its source, and double resolves a millionth of a voxel this far away.
constexpr double kMaxSourceDistance = 1e10;

double largest(const double (&v)[3]) { return std::max({std::abs(v[0]), std::abs(v[1]), std::abs(v[2])}); }

// From the world to voxel coordinates. A 2D grid is one slice, met by one row of the same height.
class Lowering {
 public:
  Lowering(const Grid& grid, const Scan& scan, const Geometry& geometry)
      : scan_(scan), geometry_(geometry), center_(grid.center()) {
    const auto spacing = grid.voxel_size().rbegin();
    voxel_ = {spacing[0], spacing[1], geometry.planar ? spacing[0] : spacing[2]};
  }

  [[nodiscard]] ParallelRays parallel(Index index) const {
    ParallelRays view{};
    double direction[3];
    in_voxels(unit(scan_.ray()[index]), direction);
    view.axis = dominant_axis(direction);
    for (int axis = 0; axis < 3; ++axis) view.slope[axis] = direction[axis] / direction[view.axis];
    view.weight = 1 / std::abs(direction[view.axis]);
    view.interpolating_weight = voxel_over_pixel(index);
    in_voxels(scan_.u()[index], view.u);
    in_voxels(v(index), view.v);
    point_in_voxels(scan_.center()[index], view.origin);
    for (int axis = 0; axis < 3; ++axis) {
      view.origin[axis] -= 0.5 * ((geometry_.cols - 1) * view.u[axis] + (geometry_.rows - 1) * view.v[axis]);
    }
    for (double* const vector : {view.origin, view.u, view.v}) {  // slides along the rays to plane 0
      const double planes = vector[view.axis];
      for (int axis = 0; axis < 3; ++axis) vector[axis] -= planes * view.slope[axis];
    }
    check_scale(view, index);
    check_distance("center", view.origin, index, kMaxDistance);
    return view;
  }

  [[nodiscard]] ConeRays cone(Index index) const {
    const Vec3 u = scan_.u()[index];
    const Vec3 to_center = scan_.center()[index] - scan_.source()[index];
    const Vec3 facing = unit(cross(unit(u), unit(v(index))));
    const double distance = dot(to_center, facing);
    ConeRays view{};
    point_in_voxels(scan_.source()[index], view.source);
    in_voxels(u, view.u);
    in_voxels(distance * facing, view.normal);
    in_voxels(v(index), view.v);

    // Each coordinate is a dot product with the world vector that is normal to the other two axes of the frame.
    const auto coordinate = [&](Vec3 normal, Vec3 one_unit, DetectorAxis<double>& axis) {
      const Vec3 dual = normal / dot(normal, one_unit);
      axis = {0, {dual.x * voxel_.x, dual.y * voxel_.y, dual.z * voxel_.z}};
      axis.at_origin = -axis.at(view.source[0], view.source[1], view.source[2]);
      return dot(dual, to_center);
    };
    coordinate(facing, distance * facing, view.depth);
    view.row.middle = 0.5 * (geometry_.cols - 1);
    view.row.middle_across = coordinate(cross(facing, unit(v(index))), u, view.across);
    view.first_height = coordinate(cross(facing, unit(u)), v(index), view.height) - 0.5 * (geometry_.rows - 1);
    if (is_bent(index)) {
      view.row.turn = length(u) / scan_.radius()[index];
      view.row.radius = scan_.radius()[index] / std::abs(distance);
    }
    view.row.find_ends();
    const double longest = std::max({voxel_.x, voxel_.y, voxel_.z});
    std::ranges::copy(std::array{voxel_.x / longest, voxel_.y / longest, voxel_.z / longest}, view.voxel);
    view.weight = longest;
    view.interpolating_weight = voxel_over_pixel(index);
    view.least_depth = kAhead * largest(view.depth.per_voxel);
    view.linear_weight = geometry_.planar;
    check_scale(view, index);
    check_distance("source", view.source, index, kMaxSourceDistance);
    check_distance("center", view.normal, index, kMaxDistance);
    return view;
  }

 private:
  [[nodiscard]] Vec3 v(Index index) const { return geometry_.planar ? Vec3{0, 0, voxel_.z} : scan_.v()[index]; }

  // A row that sags by a negligible part of a pixel counts as flat: angles on so wide an arc would be lost in rounding.
  [[nodiscard]] bool is_bent(Index index) const {
    if (scan_.radius().empty()) return false;
    const double half_width = 0.5 * (geometry_.cols + 1);
    return 0.5 * half_width * half_width * (length(scan_.u()[index]) / scan_.radius()[index]) > kMaxRayShift;
  }

  [[nodiscard]] double voxel_over_pixel(Index index) const {
    const Vec3 u = scan_.u()[index];
    return voxel_.x / length(u) * (voxel_.z / length(v(index))) * voxel_.y / length(cross(unit(u), unit(v(index))));
  }

  void in_voxels(Vec3 vector, double (&out)[3]) const {
    out[0] = vector.x / voxel_.x;
    out[1] = vector.y / voxel_.y;
    out[2] = vector.z / voxel_.z;
  }

  void point_in_voxels(Vec3 point, double (&out)[3]) const {
    in_voxels(point - center_, out);
    for (int axis = 0; axis < 3; ++axis) out[axis] += 0.5 * (geometry_.size[axis] - 1);
  }

  template <class View>
  static void check_scale(const View& view, Index index) {
    for (const double pixel : {largest(view.u), largest(view.v)}) {
      if (pixel >= 1 / kMaxRatio && pixel <= kMaxRatio) continue;
      refuse("The pixels of view ", shown_index(index), " measure ", pixel,
             " voxels, but the ratio must be from 1e-12 to 1e12. ", "Are voxel_size and pixel_size in the same unit?");
    }
    if (!(view.weight >= std::numeric_limits<float>::min() && view.weight <= std::numeric_limits<float>::max())) {
      refuse_argument("voxel_size", "gives steps of ", view.weight, " in view ", shown_index(index),
                      ", which float32 results cannot hold. Choose another length unit.");
    }
  }

  static void check_distance(const char* name, const double (&point)[3], Index index, double limit) {
    if (std::abs(point[0]) + std::abs(point[1]) + std::abs(point[2]) <= limit) return;
    refuse("The ", name, " of view ", shown_index(index), " lies more than 1e", std::lround(std::log10(limit)),
           " voxels from the grid.");
  }

  const Scan& scan_;
  const Geometry& geometry_;
  Vec3 center_;
  Vec3 voxel_;
};

// Replaces each ray by `rows` x `cols` evenly spaced ones; factors under 1 undo that.
void subdivide(ParallelRays& view, double rows, double cols) {
  for (int axis = 0; axis < 3; ++axis) {
    const double u = view.u[axis] / cols;
    const double v = view.v[axis] / rows;
    view.origin[axis] += 0.5 * (u - view.u[axis]) + 0.5 * (v - view.v[axis]);
    view.u[axis] = u;
    view.v[axis] = v;
  }
  view.weight /= rows * cols;
}

void subdivide(ConeRays& view, double rows, double cols) {
  for (int axis = 0; axis < 3; ++axis) {
    view.u[axis] /= cols;
    view.v[axis] /= rows;
    view.across.per_voxel[axis] *= cols;
    view.height.per_voxel[axis] *= rows;
  }
  view.across.at_origin *= cols;
  view.height.at_origin *= rows;
  view.first_height = (view.first_height - 0.5) * rows + 0.5;
  view.weight /= rows * cols;
  DetectorRow& row = view.row;
  row.middle = 0.5 * (std::round((2 * row.middle + 1) * cols) - 1);
  row.middle_across *= cols;
  row.turn /= cols;
  row.find_ends();
}

void subdivide(Geometry& geometry, double rows, double cols) {
  for (ParallelRays& view : geometry.parallel) subdivide(view, rows, cols);
  for (ConeRays& view : geometry.cone) subdivide(view, rows, cols);
}

void check_supersampling(int rays, int pixels) {
  if (rays < 1 || rays > kMaxSupersampling) {
    refuse_argument("supersampling", "is ", rays, ", but must be from 1 to ", kMaxSupersampling, ".");
  }
  if (Index{pixels} * rays > kMaxLength) {
    refuse_argument("supersampling", "is ", rays, ", which makes more than 2^30 rays across ", pixels, " pixels.");
  }
}

}  // namespace

Geometry lower(const Grid& grid, const Scan& scan, std::optional<Supersampling> supersampling,
               int voxel_supersampling) {
  if (grid.ndim() != scan.ndim()) {
    refuse_argument("grid", "is ", grid.ndim(), "D with shape ", shape_text(grid.shape()), ", but scan is ",
                    scan.ndim(), "D with detector ", shape_text(scan.detector()), ". Both must be 2D or both 3D.");
  }
  if (voxel_supersampling < 1 || voxel_supersampling > kMaxSupersampling) {
    refuse_argument("voxel_supersampling", "is ", voxel_supersampling, ", but must be from 1 to ", kMaxSupersampling,
                    ".");
  }
  const bool flat = grid.ndim() == 2;
  Geometry geometry;
  for (int axis = 0; axis < 3; ++axis) {
    geometry.size[axis] = axis < grid.ndim() ? static_cast<int>(grid.shape().rbegin()[axis]) : 1;
  }
  geometry.rows = flat ? 1 : static_cast<int>(scan.detector().front());
  geometry.cols = static_cast<int>(scan.detector().back());
  geometry.subvoxels = voxel_supersampling;
  geometry.planar = flat;

  const Lowering lowering(grid, scan, geometry);
  for (Index index = 0; index < scan.views(); ++index) {
    if (scan.beam() == Beam::parallel) {
      geometry.parallel.push_back(lowering.parallel(index));
    } else {
      geometry.cone.push_back(lowering.cone(index));
    }
  }
  const Supersampling rays = supersampling ? *supersampling : supersampling_for(geometry);
  geometry.subrows = flat ? 1 : rays.rows;
  geometry.subcols = rays.cols;
  check_supersampling(geometry.subrows, geometry.rows);
  check_supersampling(geometry.subcols, geometry.cols);
  subdivide(geometry, geometry.subrows, geometry.subcols);
  return geometry;
}

Geometry geometry_for(Operation operation, Geometry geometry) {
  if (!interpolates(operation)) return geometry;
  subdivide(geometry, 1. / geometry.subrows, 1. / geometry.subcols);
  geometry.subrows = geometry.subcols = 1;
  return geometry;
}

Geometry with_squared_magnification(Geometry geometry) {
  for (ConeRays& view : geometry.cone) view.linear_weight = false;
  return geometry;
}

Footprint<double> footprint(const ParallelRays& view, Operation operation) {
  // Within a plane, (a, b) = col u + row v. Axis b is the one that a step in rows moves along the most.
  int a = (view.axis + 1) % 3;
  int b = (view.axis + 2) % 3;
  if (std::abs(view.v[a]) > std::abs(view.v[b])) std::swap(a, b);
  const double determinant = view.u[a] * view.v[b] - view.u[b] * view.v[a];
  const auto detector_axis = [&](double per_a, double per_b) {
    DetectorAxis<double> result{-(per_a * view.origin[a] + per_b * view.origin[b]), {}};
    result.per_voxel[a] = per_a;
    result.per_voxel[b] = per_b;
    result.per_voxel[view.axis] = -(per_a * view.slope[a] + per_b * view.slope[b]);
    return result;
  };
  const DetectorAxis<double> col = detector_axis(view.v[b] / determinant, -view.v[a] / determinant);
  const DetectorAxis<double> row = detector_axis(-view.u[b] / determinant, view.u[a] / determinant);
  if (operation == Operation::interpolating) return {col, row, 1, 0, 0, 1, 1, 1, 0, view.interpolating_weight};
  return {.col = col,
          .row = row,
          .a_col = view.u[a],
          .a_row = view.v[a],
          .b_col = view.u[b],
          .b_row = view.v[b],
          .col_reach = std::abs(col.per_voxel[a]) + std::abs(col.per_voxel[b]),
          .row_reach = 1 / std::abs(view.v[b]),
          .shear = -view.u[b] / view.v[b],
          .weight = view.weight};
}

Perspective perspective_of(const ParallelRays& view, const Geometry& geometry) {
  const Footprint<double> f = footprint(view, Operation::interpolating);
  const DetectorRow row{0, 0, 0, 0, -1, static_cast<double>(geometry.cols * geometry.subcols)};
  return {f.col, {1, {}}, f.row, row, 0, f.weight, 0, geometry.planar};
}

}  // namespace raysum::detail
