// The weights of Joseph's method, once for the host and the device.
//
// A ray's "dominant axis" is the grid axis that it runs along the most. The voxels at one position along that axis form
// a "plane". The ray takes one bilinearly interpolated sample from each plane.
#pragma once

#include <cmath>

#include "src/support/portable.hpp"

namespace raysum::detail {

/// `v[axis]`, without the run-time index that would move a kernel's array out of its registers.
template <class T>
RAYSUM_HD T component(const T (&v)[3], int axis) {
  if (axis == 0) return v[0];
  return axis == 1 ? v[1] : v[2];
}

/// Components within 1e-9 of the largest tie, and x beats y beats z.
RAYSUM_HD int dominant_axis(const double (&direction)[3]) {
  const double x = std::fabs(direction[0]);
  const double y = std::fabs(direction[1]);
  const double bar = (1 - 1e-9) * greater(x, greater(y, std::fabs(direction[2])));
  if (x >= bar) return 0;
  return y >= bar ? 1 : 2;
}

/// More planes than any grid has, either way.
inline constexpr int kFarPlane = (1 << 30) + 8;

/// One ray. It crosses plane p of its dominant axis at `origin + p slope`.
struct Ray {
  double origin[3];
  double slope[3];
  double weight;  ///< World length per plane, over the rays per pixel.
  Range planes;   ///< Those that count, which for a cone beam are those ahead of the source.
  int axis;
};

/// The rays of one view of a parallel beam. Ray (i, j) crosses plane p of the dominant axis at `origin + j u + i v + p
/// slope`. So along that axis `origin`, `u` and `v` are 0 and `slope` is 1.
struct ParallelRays {
  double origin[3];
  double u[3];
  double v[3];
  double slope[3];
  double weight;                ///< World length per plane, over the rays per pixel.
  double interpolating_weight;  ///< Voxel volume over pixel area.
  int axis;                     ///< The dominant axis.
};

RAYSUM_HD Ray ray_at(const ParallelRays& view, double i, double j) {
  const auto at = [&](int axis) { return view.origin[axis] + j * view.u[axis] + i * view.v[axis]; };
  return {{at(0), at(1), at(2)},
          {view.slope[0], view.slope[1], view.slope[2]},
          view.weight,
          {-kFarPlane, kFarPlane},
          view.axis};
}

/// A smaller weight is rounding, which must not carry a NaN to the next row or slice.
inline constexpr double kLeastShare = 1e-11;

/// The weight of linear interpolation at a distance from a sample.
RAYSUM_HD float hat(float distance) {
#ifdef __CUDA_ARCH__
  return __saturatef(1.F - fabsf(distance));
#else
  return greater(1.F - std::fabs(distance), 0.F);
#endif
}

RAYSUM_HD double hat(double distance) { return greater(1. - std::fabs(distance), 0.); }

/// The integers i of `within` with `low < start + i * step < high`. Any finite arguments are safe.
RAYSUM_HD Range steps_between(double start, double step, double low, double high, Range within) {
  if (step == 0) return low < start && start < high ? within : Range{};
  const double a = (low - start) / step;
  const double b = (high - start) / step;
  const double begin = within.begin;
  const double end = within.end;
  return {static_cast<int>(clamped(std::floor(lesser(a, b)) + 1, begin, end)),
          static_cast<int>(clamped(std::ceil(greater(a, b)), begin, end))};
}

/// The planes of a grid on which a ray touches a voxel.
RAYSUM_HD Range planes_hit(const Ray& ray, const int (&size)[3]) {
  Range planes = intersection(ray.planes, {0, component(size, ray.axis)});
  for (int axis = 0; axis < 3; ++axis) {
    if (axis != ray.axis && planes.size() > 0)
      planes = steps_between(ray.origin[axis], ray.slope[axis], -1, size[axis], planes);
  }
  return planes;
}

/// A coordinate of a point as a view sees it: `at_origin + dot(per_voxel, point)`.
template <class Real>
struct DetectorAxis {
  Real at_origin;
  Real per_voxel[3];

  [[nodiscard]] RAYSUM_HD Real at(Real x, Real y, Real z) const {
    return at_origin + per_voxel[0] * x + per_voxel[1] * y + per_voxel[2] * z;
  }
};

/// The rays of one view that touch a voxel, and their weights.
///
/// A ray that lies dc columns and dr rows from the voxel's projection has the weight
/// `weight * hat(a_col dc + a_row dr) * hat(b_col dc + b_row dr)`. It can be non-zero only where
/// `|dc| < col_reach` and `|dr - shear dc| < row_reach`.
template <class Real>
struct Footprint {
  DetectorAxis<Real> col;
  DetectorAxis<Real> row;
  Real a_col, a_row;
  Real b_col, b_row;
  Real col_reach, row_reach, shear;
  Real weight;

  /// Leaves out the factor `weight`.
  [[nodiscard]] RAYSUM_HD Real share(Real dc, Real dr) const {
    return hat(a_col * dc + a_row * dr) * hat(b_col * dc + b_row * dr);
  }
};

/// Sums `share * value(row, col)` over the rays of `rows` and `cols` that touch the voxel projected at (row, col).
template <class Real, class Value>
RAYSUM_HD float gather(const Footprint<Real>& footprint, Real row, Real col, Range rows, Range cols, Value value) {
  const auto near = [](Real center, Real reach, Range within) {
    const auto bounded = [&](Real x) { return static_cast<int>(clamped(x, Real(within.begin), Real(within.end))); };
    return intersection({bounded(std::floor(center - reach) + 1), bounded(std::ceil(center + reach))}, within);
  };
  Real sum = 0;
  const Range near_cols = near(col, footprint.col_reach, cols);
  RAYSUM_NO_UNROLL
  for (int j = near_cols.begin; j < near_cols.end; ++j) {
    const Real dc = Real(j) - col;
    const Range near_rows = near(row + footprint.shear * dc, footprint.row_reach, rows);
    RAYSUM_NO_UNROLL
    for (int i = near_rows.begin; i < near_rows.end; ++i) {
      const float share = footprint.share(dc, Real(i) - row);
      if (share > static_cast<float>(kLeastShare)) sum += share * value(i, j);
    }
  }
  return static_cast<float>(sum);
}

}  // namespace raysum::detail
