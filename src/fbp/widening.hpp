#pragma once

#include <array>
#include <cmath>
#include <vector>

#include "src/fbp/redundancy.hpp"

namespace raysum::detail {

/// The pixels by which filtered lines reach beyond the measured ones: side 0 is before the first, and side 1 after the
/// last. A half acquisition needs them, since the filter spreads its data to the far side of the axis.
/// The outer pixel of each side counts in part, so that the result is continuous in these numbers.
class Widening {
 public:
  Widening() = default;

  /// Makes every line reach to `redundancy.reach()`.
  Widening(const std::vector<DetectorLine>& lines, const Redundancy& redundancy);

  [[nodiscard]] double pixels(int side) const { return pixels_.at(side); }
  [[nodiscard]] Index whole(int side) const { return static_cast<Index>(std::ceil(pixels_.at(side))); }

  /// The weight of the outer pixel.
  [[nodiscard]] double share(int side) const { return 1 + pixels_.at(side) - std::ceil(pixels_.at(side)); }

 private:
  std::array<double, 2> pixels_{};
};

}  // namespace raysum::detail
