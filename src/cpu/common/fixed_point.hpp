#pragma once

#include <cstdint>

#include "src/geometry/rays.hpp"

namespace raysum::detail::cpu {

/// Evenly spaced points among the samples of a line. Their positions are held in fixed point, so the upper 32 bits
/// give the sample and the lower ones the interpolating weight, cheaply and exactly.
struct FixedPointSteps {
  static constexpr int kBits = 32;
  static constexpr double kOne = 0x1p32;

  Range points;            ///< The indices of those points that lie near a sample.
  std::int64_t start = 0;  ///< The position of the first point, counted from sample -1.
  std::int64_t step = 0;

  /// Those i of `within` for which `at_zero + i spacing` is less than 1 from any of `size` samples.
  RAYSUM_HD FixedPointSteps(double at_zero, double spacing, Range within, int size)
      : points(steps_between(at_zero, spacing, -1, size, within)) {
    // Clamping keeps every position within the bounds, whatever the rounding.
    const double first = clamped<double>(at_zero + points.begin * spacing, -1, size);
    const double last = clamped<double>(at_zero + (points.end - 1) * spacing, -1, size);
    start = static_cast<std::int64_t>((first + 1) * kOne);
    step = static_cast<std::int64_t>((last - first) * (kOne / greater(points.size() - 1, 1)));
  }

  /// The sample at or before a position: from -1 to `size`.
  RAYSUM_HD static Index sample(std::int64_t position) { return (position >> kBits) - 1; }

  /// The weight of the sample after that.
  RAYSUM_HD static float fraction(std::uint32_t position) {
    return static_cast<float>(static_cast<int>(position >> 8U)) * 0x1p-24F;
  }
};

}  // namespace raysum::detail::cpu
