// The layout in which the footprint kernels keep both a plane of voxels and the cells of a virtual detector.
#pragma once

#include "src/support/portable.hpp"

namespace raysum::detail::cpu::footprints {

/// The floats in a cache line, and in the widest register.
inline constexpr int kLanes = 16;

/// The zeros before and after each line of an image. They spare the kernels any test at a line's ends.
inline constexpr int kGap = 3 * kLanes;

/// Likewise, the lines of zeros before and after an image.
inline constexpr int kGapLines = 2;

inline Index whole_lanes(Index floats) { return ceil_div<Index>(floats, kLanes) * kLanes; }

/// Lines that run along z, one for each y. Each starts on a cache line.
struct Image {
  float* memory;  ///< Starts with zeros.
  int size[2];    ///< Along y and z.

  /// An odd number of cache lines, so that neighbouring lines fall into different sets of the cache.
  [[nodiscard]] Index pitch() const { return (whole_lanes(size[1]) + kGap) | kLanes; }

  [[nodiscard]] Index floats() const { return (size[0] + 2 * kGapLines) * pitch() + kGap; }
  [[nodiscard]] float* line(Index y) const { return memory + kGap + (y + kGapLines) * pitch(); }
};

}  // namespace raysum::detail::cpu::footprints
