// The rays of a cone or fan beam, once for the host and the device.
//
// A view has its own frame: `across` counts columns, `height` counts rows, and `depth` is 0 at the source and 1 at the
// detector's middle column. Ray (i, j) leaves the source towards (across_of(j), depth_of(j), i + first_height).
#pragma once

#include "src/geometry/rays.hpp"

namespace raysum::detail {

/// A plane or a voxel is ahead of the source if it is by more than this many voxels.
inline constexpr double kAhead = 1e-9;

/// A row of the detector: a straight line, or an arc that bends towards the source.
struct DetectorRow {
  double middle;         ///< The column in the middle.
  double middle_across;  ///< The `across` coordinate of that column.
  double turn;           ///< Radians from one column to the next; 0 if flat.
  double radius;         ///< In units of depth.
  double least, most;    ///< The ratio of across to depth, one column beyond either end.

  [[nodiscard]] RAYSUM_HD double across_of(double j) const {
    return middle_across + (turn == 0 ? j - middle : std::sin(turn * (j - middle)) / turn);
  }

  [[nodiscard]] RAYSUM_HD double depth_of(double j) const {
    if (turn == 0) return 1;
    const double half = std::sin(0.5 * turn * (j - middle));
    return 1 - 2 * radius * half * half;
  }

  /// Sets `least` and `most` from the rest.
  void find_ends() {
    least = across_of(-1) / depth_of(-1);
    most = across_of(2 * middle + 1) / depth_of(2 * middle + 1);
  }

  /// The column whose rays have this ratio of across to depth, but no further than a column beyond either end.
  template <class Real>
  [[nodiscard]] RAYSUM_HD Real column_at(Real ratio) const {
    const Real bounded = clamped(ratio, Real(least), Real(most));
    if (turn == 0) return Real(middle - middle_across) + bounded;
    // The ray leaves at an angle to the normal in the middle, and meets the arc at another to the normal there.
    const Real tangent = bounded * Real(turn * radius);
    const Real sine = (tangent * Real(1 / radius - 1) - Real(turn * middle_across)) / std::sqrt(1 + tangent * tangent);
    return Real(middle) + (std::atan(tangent) + std::asin(clamped(sine, Real(-1), Real(1)))) * Real(1 / turn);
  }
};

/// How a view sees the points of the grid.
struct Perspective {
  DetectorAxis<double> across, depth, height;
  DetectorRow row;
  double first_height;          ///< The `height` coordinate of row 0.
  double interpolating_weight;  ///< Voxel volume over pixel area.
  double least_depth;           ///< A voxel is ahead of the source if its depth is greater.
  bool linear_weight;           ///< The interpolating weight goes by the magnification, not by its square.
};

struct ConeRays : Perspective {
  double source[3];
  double u[3], normal[3], v[3];  ///< One unit across, in depth and in height, in voxels.
  double voxel[3];               ///< The sides of a voxel, over the longest.
  double weight;                 ///< That longest side, over the rays per pixel.

  [[nodiscard]] RAYSUM_HD double direction(double across_part, double depth_part, double i, int axis) const {
    return across_part * u[axis] + depth_part * normal[axis] + (i + first_height) * v[axis];
  }
};

/// The planes ahead of a source at `position`, for a ray that goes up or down their axis.
RAYSUM_HD Range planes_ahead(double position, bool upwards) {
  constexpr double kFar = kFarPlane;
  if (upwards) return {static_cast<int>(clamped(std::floor(position + kAhead) + 1, -kFar, kFar)), kFarPlane};
  return {-kFarPlane, static_cast<int>(clamped(std::ceil(position - kAhead), -kFar, kFar))};
}

RAYSUM_HD Ray ray_at(const ConeRays& view, double i, double j) {
  const double across = view.row.across_of(j);
  const double depth = view.row.depth_of(j);
  const double direction[3] = {view.direction(across, depth, i, 0), view.direction(across, depth, i, 1),
                               view.direction(across, depth, i, 2)};
  Ray ray{};
  ray.axis = dominant_axis(direction);
  const double per_plane = 1 / component(direction, ray.axis);
  const double source = component(view.source, ray.axis);
  double squares = 0;
  for (int axis = 0; axis < 3; ++axis) {
    ray.slope[axis] = axis == ray.axis ? 1 : direction[axis] * per_plane;
    ray.origin[axis] = view.source[axis] - source * ray.slope[axis];
    squares += ray.slope[axis] * view.voxel[axis] * ray.slope[axis] * view.voxel[axis];
  }
  ray.weight = view.weight * std::sqrt(squares);
  ray.planes = planes_ahead(source, per_plane > 0);
  return ray;
}

/// Where a voxel's centre lands (is projected) on the detector, and the weight of the interpolating back projection
/// there.
struct Landing {
  double row, col;
  double weight;  ///< 0 behind the source and beside the detector.
  double magnification;
};

RAYSUM_HD Landing landing_of(const Perspective& view, double x, double y, double z) {
  const double depth = view.depth.at(x, y, z);
  if (depth <= view.least_depth) return {};
  const double per_depth = 1 / depth;
  const double ratio = view.across.at(x, y, z) * per_depth;
  if (ratio <= view.row.least || ratio >= view.row.most) return {};
  const double col = view.row.column_at(ratio);
  const double magnification = view.row.depth_of(col) * per_depth;
  return {view.height.at(x, y, z) * magnification - view.first_height, col,
          view.interpolating_weight * magnification * (view.linear_weight ? 1 : magnification), magnification};
}

/// The ratios x / depth within a box around (x, depth), as far as it lies ahead of the source: all of them are in
/// [low, high], and `low > high` if there are none.
template <class Real>
struct RatioBounds {
  Real low, high;

  RAYSUM_HD RatioBounds(Real x, Real x_reach, Real depth, Real depth_reach) {
    const Real over_far = 1 / greater(depth + depth_reach, Real(1e-25));
    const Real over_near = 1 / greater(depth - depth_reach, Real(1e-25));
    const bool behind = depth + depth_reach <= 0;
    low = behind ? 1 : (x - x_reach) * (x < x_reach ? over_near : over_far);
    high = behind ? 0 : (x + x_reach) * (x > -x_reach ? over_near : over_far);
  }
};

}  // namespace raysum::detail
