// Gradual steps from 0 to 1. FBP's weights are made of these and not of thresholds, so that a small change of the scan
// makes a small change of the result.
#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>

namespace raysum::detail {

inline constexpr double kPi = std::numbers::pi;
inline constexpr double kDegree = kPi / 180;

/// 0 up to `low`, 1 from `high` on, and linear in between.
inline double linear_step(double value, double low, double high) {
  return std::clamp((value - low) / (high - low), 0., 1.);
}

/// 0 up to `low`, 1 from `high` on, and a quarter of a sine wave in between.
inline double sine_step(double value, double low, double high) {
  if (value <= low) return 0;
  return value >= high ? 1 : std::sin(kPi / 2 * linear_step(value, low, high));
}

}  // namespace raysum::detail
