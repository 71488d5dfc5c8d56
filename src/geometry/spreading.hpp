// The transpose of the interpolating back projection, as one pixel gathers it.
#pragma once

#include "src/geometry/cone_rays.hpp"

namespace raysum::detail {

/// Bounds on the voxels that land within a pixel's width of its centre. In each plane of `axis`, those voxels lie
/// between the two rays.
struct Shaft {
  Ray low, high;
  int axis;
};

RAYSUM_HD Shaft shaft_of(const ParallelRays& view, int row, int col) {
  Shaft shaft{ray_at(view, row, col), ray_at(view, row, col), view.axis};
  for (int k = 0; k < 3; ++k) {
    shaft.low.origin[k] -= std::fabs(view.u[k]) + std::fabs(view.v[k]);
    shaft.high.origin[k] += std::fabs(view.u[k]) + std::fabs(view.v[k]);
  }
  return shaft;
}

RAYSUM_HD Shaft shaft_of(const ConeRays& view, int row, int col) {
  const Ray middle = ray_at(view, row, col);
  Shaft shaft{middle, middle, middle.axis};
  const double heading = middle.planes.end == kFarPlane ? 1 : -1;
  const double source = component(view.source, shaft.axis);
  // A curved row bulges between the corners.
  const double reach = 1 + (std::fabs(row + view.first_height) + 1) * view.row.turn * view.row.turn *
                               (1 + view.row.radius) / view.row.depth_of(0);
  bool is_bounded = true;
  RAYSUM_NO_UNROLL
  for (int corner = 0; corner < 4; ++corner) {
    const double j = col + (corner % 2 == 0 ? -1 : 1);
    const double i = row + (corner < 2 ? -reach : reach);
    const double across = view.row.across_of(j);
    const double depth = view.row.depth_of(j);
    const double direction[3] = {view.direction(across, depth, i, 0), view.direction(across, depth, i, 1),
                                 view.direction(across, depth, i, 2)};
    const double forwards = heading * component(direction, shaft.axis);
    is_bounded = is_bounded && forwards > 0;
    for (int k = 0; k < 3; ++k) {
      shaft.low.slope[k] = heading * lesser(heading * shaft.low.slope[k], direction[k] / forwards);
      shaft.high.slope[k] = heading * greater(heading * shaft.high.slope[k], direction[k] / forwards);
    }
  }
  for (int k = 0; k < 3; ++k) {
    if (!is_bounded) shaft.low.slope[k] = shaft.high.slope[k] = 0;
    shaft.low.origin[k] = is_bounded ? view.source[k] - source * shaft.low.slope[k] : -kFarPlane;
    shaft.high.origin[k] = is_bounded ? view.source[k] - source * shaft.high.slope[k] : kFarPlane;
  }
  if (!is_bounded) shaft.low.planes = {-kFarPlane, kFarPlane};
  return shaft;
}

/// Calls `add(x, y, z, weight)` for each voxel that gives the pixel a share, always in the same order.
template <class Add>
RAYSUM_HD void for_each_landing(const Shaft& shaft, const Perspective& view, const int (&size)[3], int row, int col,
                                Add add) {
  const int q = shaft.axis == 0 ? 1 : 0;
  const int r = shaft.axis == 2 ? 1 : 2;
  struct Side {
    double low, low_slope, high, high_slope;
    int size;

    [[nodiscard]] RAYSUM_HD Range planes(Range within) const {
      within = steps_between(low, low_slope, -1e300, size, within);
      return within.size() > 0 ? steps_between(high, high_slope, -1, 1e300, within) : within;
    }

    [[nodiscard]] RAYSUM_HD Range on(int plane) const {
      const auto bounded = [&](double x) {
        return static_cast<int>(clamped(std::ceil(x), 0., static_cast<double>(size)));
      };
      return {bounded(low + plane * low_slope), bounded(high + plane * high_slope)};
    }
  };
  const auto side = [&](int k) {
    return Side{component(shaft.low.origin, k), component(shaft.low.slope, k), component(shaft.high.origin, k),
                component(shaft.high.slope, k), component(size, k)};
  };
  const Side inner = side(q);
  const Side outer = side(r);
  const Range all = intersection(shaft.low.planes, {0, component(size, shaft.axis)});
  if (all.size() == 0) return;
  const Range planes = intersection(inner.planes(all), outer.planes(all));
  RAYSUM_NO_UNROLL
  for (int p = planes.begin; p < planes.end; ++p) {
    const Range qs = inner.on(p);
    const Range rs = outer.on(p);
    RAYSUM_NO_UNROLL
    for (int b = rs.begin; b < rs.end; ++b) {
      RAYSUM_NO_UNROLL
      for (int a = qs.begin; a < qs.end; ++a) {
        const int x = shaft.axis == 0 ? p : a;
        const int z = shaft.axis == 2 ? p : b;
        const int y = p + a + b - x - z;
        const Landing landing = landing_of(view, x, y, z);
        const double share = hat(landing.row - row) * hat(landing.col - col);
        if (share > kLeastShare && landing.weight > 0) add(x, y, z, static_cast<float>(share * landing.weight));
      }
    }
  }
}

}  // namespace raysum::detail
