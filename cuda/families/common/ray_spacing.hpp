#pragma once

#include <cmath>

namespace raysum::detail::gpu {

/// With rays further than this factor from one per voxel, tiles are mostly empty and float32 positions too coarse.
inline constexpr double kMaxRaySpacing = 16;

inline bool is_near_one(double spacing) {
  return std::abs(spacing) <= kMaxRaySpacing && std::abs(spacing) * kMaxRaySpacing >= 1;
}

}  // namespace raysum::detail::gpu
