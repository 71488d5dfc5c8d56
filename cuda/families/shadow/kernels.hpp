// The back projections of flat cone beams and single fans through staged shadows, as the plans see them.
#pragma once

#include "cuda/families/common/brick.hpp"
#include "src/geometry/shadow.hpp"

namespace raysum::detail::gpu {

inline constexpr BrickShape kShadowBrick{16, 16, 8};
inline constexpr int kShadowViews = 32;  ///< Views whose geometry a block works out at once.
inline constexpr int kShadowViewBytes = kShadowViews * 240;
inline constexpr int kMaxShadows = 8;  ///< That are staged at once.

RAYSUM_HD Bounds box_around(const double (&middle)[3], const double (&half)[3], double margin) {
  Bounds box{};
  for (int k = 0; k < 3; ++k) {
    box.first[k] = middle[k] - half[k] - margin;
    box.last[k] = middle[k] + half[k] + margin;
  }
  return box;
}

/// Where a box of voxels lands along one axis of a flat detector.
struct Shade {
  Interval ratios;  ///< Of that axis to the depth.
  double rate[3];   ///< The most that a ratio changes within one voxel of any in the box, along each axis of the grid.

  /// `nearest` is from `nearest_depth`, and must be positive.
  RAYSUM_HD Shade(const DetectorAxis<double>& axis, const DetectorAxis<double>& depth, const double (&middle)[3],
                  const double (&half)[3], double nearest)
      : ratios(ratios_in_box(axis, depth, box_around(middle, half, 0))), rate{} {
    for (int k = 0; k < 3; ++k) {
      const auto change = [&](double ratio) { return std::fabs(axis.per_voxel[k] - ratio * depth.per_voxel[k]); };
      rate[k] = greater(change(ratios.low), change(ratios.high)) / nearest;
    }
  }
};

/// The least depth within one voxel of a box.
RAYSUM_HD double nearest_depth(const DetectorAxis<double>& depth, const double (&middle)[3], const double (&half)[3]) {
  const Bounds box = box_around(middle, half, 1);
  return values_in_box(depth, box.first, box.last).low;
}

/// Shared memory holds the views' geometry, and then `BrickArguments::shadows`.
Kernel<BrickArguments<ConeRays>> shadow_back_kernel(bool interpolating);

inline constexpr unsigned kFanImageSharedBytes = 24 << 10;

/// For one 2D image. Its bricks are the patches of the slice-sharing kernels, and its views are their fans, each with
/// the `weight` of its `StackView`.
Kernel<BrickArguments<ConeRays>> fan_image_back_kernel(bool interpolating);

}  // namespace raysum::detail::gpu
