// A flat cone view as one brick sees it.
//
// Let w run from the source to a voxel, and let a ray of direction D = w / depth + dc u + dr v pass dc columns and dr
// rows from where the voxel lands. If k is its dominant axis, it crosses the voxel's plane
//
//   (dc (w_k u_m - w_m u_k) + dr (w_k v_m - w_m v_k)) / D_k
//
// from the voxel along another axis m. So |D_k| times each hat is |D_k| less the size of that numerator, or 0, and both
// are linear in dc and dr. The rest of the weight belongs to the ray alone.
#pragma once

#include "cuda/families/shadow/kernels.hpp"
#include "cuda/support/device_math.cuh"

namespace raysum::detail::gpu {

/// A quantity that is linear in the offset from the middle of the brick.
using Linear = DetectorAxis<float>;

/// The rays of one dominant axis. Directions are scaled so that D_k is positive, and under 1 where it matters.
struct alignas(16) BrickShadow {
  Linear across, height, depth;   ///< The first two are 0 at the shadow's middle.
  Linear per_col[2], per_row[2];  ///< The two numerators.
  Linear along;                   ///< w_k
  float along_per_col, along_per_row;
  int taps_across, taps_down;  ///< The rays that can touch one voxel; 0 if the shadow misses the detector.
  int col, row;                ///< The first of the shadow.
  int cols, rows;
  float ray[4], ray_per_col[4], ray_per_row[4];  ///< D times the voxel's sides, then D_k.
  float weight;
  int axis;
  bool shared;  ///< With rays of other dominant axes.
};

static_assert(kShadowViews * sizeof(BrickShadow) <= kShadowViewBytes);

inline constexpr double kShadowMargin = 1e-3;  ///< Covers the rounding of float32 positions.

/// Of a flat detector, at a ratio of 0.
__device__ __forceinline__ double column_of_normal(const ConeRays& view) {
  return view.row.middle - view.row.middle_across;
}

/// A bit for each axis that dominates some ray near the brick.
__device__ inline unsigned axes_near_brick(const ConeRays& view, const double (&middle)[3], const double (&half)[3]) {
  double longest = 0;
  for (int k = 0; k < 3; ++k) longest = greater(longest, fabs(middle[k] - view.source[k]) - half[k] - 1);
  unsigned axes = 0;
  for (int k = 0; k < 3; ++k) {
    if (fabs(middle[k] - view.source[k]) + half[k] + 1 >= (1 - 1e-8) * longest) axes |= 1U << k;
  }
  return axes;
}

/// Along one axis of the detector.
struct ShadowSpan {
  int first, count, taps;
  double middle;  ///< As a ratio.

  /// `origin` is the index at a ratio of 0.
  __device__ ShadowSpan(const Shade& shade, double reach, double origin, int length) {
    taps = greater(static_cast<int>(ceil(2 * reach - 1e-7)), 2);
    const double low = floor(origin + shade.ratios.low - 0.5 * taps - kShadowMargin) + 1;
    const double end = floor(origin + shade.ratios.high + 0.5 * taps + kShadowMargin) + 1;
    const bool seen = end > 0 && low < length;
    first = seen ? static_cast<int>(low) : 0;
    count = seen ? static_cast<int>(end - low) : 0;
    middle = first + count / 2 - origin;  // NOLINT(bugprone-integer-division): a whole ray
  }
};

/// The interpolating back projection has no dominant axis, and takes -1.
__device__ inline void find_shadow(BrickShadow& shadow, const ConeRays& view, const double (&middle)[3],
                                   const double (&half)[3], int axis, int rows, int cols) {
  const double nearest = nearest_depth(view.depth, middle, half);
  const auto span = [&](const DetectorAxis<double>& along, double origin, int length) {
    const Shade shade(along, view.depth, middle, half, nearest);
    const double reach = shade.rate[0] + shade.rate[1] + shade.rate[2] - component(shade.rate, axis);
    return ShadowSpan(shade, axis < 0 ? 1 : reach, origin, length);
  };
  const ShadowSpan across = span(view.across, column_of_normal(view), cols);
  const ShadowSpan down = span(view.height, -view.first_height, rows);
  if (across.count == 0 || down.count == 0) return;
  shadow.taps_across = across.taps;
  shadow.taps_down = down.taps;
  shadow.col = across.first;
  shadow.row = down.first;
  shadow.cols = across.count;
  shadow.rows = down.count;
  shadow.axis = axis;

  const auto linear = [](double at_middle, auto per_voxel) {
    return Linear{
        static_cast<float>(at_middle),
        {static_cast<float>(per_voxel(0)), static_cast<float>(per_voxel(1)), static_cast<float>(per_voxel(2))}};
  };
  const auto less_depth = [&](const DetectorAxis<double>& of, double ratio) {
    return linear(of.at(middle[0], middle[1], middle[2]) - ratio * view.depth.at(middle[0], middle[1], middle[2]),
                  [&](int k) { return of.per_voxel[k] - ratio * view.depth.per_voxel[k]; });
  };
  shadow.across = less_depth(view.across, across.middle);
  shadow.height = less_depth(view.height, down.middle);
  shadow.depth = less_depth(view.depth, 0);
  shadow.weight = static_cast<float>(axis < 0 ? view.interpolating_weight : view.weight);
  if (axis < 0) return;

  const double w[3] = {middle[0] - view.source[0], middle[1] - view.source[1], middle[2] - view.source[2]};
  const double w_k = component(w, axis);
  const double scale = copysign(nearest / (fabs(w_k) + component(half, axis) + 1), w_k);
  const auto numerator = [&](const double(&step)[3], int m) {
    const double step_k = scale * component(step, axis);
    const double step_m = scale * component(step, m);
    return linear(w_k * step_m - component(w, m) * step_k, [&](int k) {
      return k == axis ? step_m : k == m ? -step_k : 0;
    });
  };
  for (int n = 0; n < 2; ++n) {
    shadow.per_col[n] = numerator(view.u, (axis + 1 + n) % 3);
    shadow.per_row[n] = numerator(view.v, (axis + 1 + n) % 3);
  }
  shadow.along = linear(scale * w_k, [&](int k) { return k == axis ? scale : 0; });
  shadow.along_per_col = static_cast<float>(scale * component(view.u, axis));
  shadow.along_per_row = static_cast<float>(scale * component(view.v, axis));
  for (int n = 0; n < 4; ++n) {
    const int k = n < 3 ? n : axis;
    const double factor = n < 3 ? scale * view.voxel[k] : scale;
    shadow.ray[n] = static_cast<float>(factor * view.direction(shadow.col - column_of_normal(view), 1, shadow.row, k));
    shadow.ray_per_col[n] = static_cast<float>(factor * view.u[k]);
    shadow.ray_per_row[n] = static_cast<float>(factor * view.v[k]);
  }
}

}  // namespace raysum::detail::gpu
