// Steps from 0 to 1. Weights are made of these and not of thresholds, so that they are continuous in the scan.
#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>

namespace raysum::detail {

inline constexpr double kDegree = std::numbers::pi / 180;

/// 0 up to `low`, 1 from `high` on, and linear in between.
inline double rising(double value, double low, double high) { return std::clamp((value - low) / (high - low), 0., 1.); }

/// Likewise, but along a quarter of a sine wave.
inline double rising_sine(double value, double low, double high) {
  if (value <= low) return 0;
  return value >= high ? 1 : std::sin(std::numbers::pi / 2 * rising(value, low, high));
}

}  // namespace raysum::detail
