#include "src/fbp/widening.hpp"

#include <algorithm>
#include <numeric>

#include "src/fbp/transitions.hpp"

namespace raysum::detail {
namespace {

// A widened detector is at most this many times as wide as the measured one, and bends through at most this angle.
constexpr double kMaxWidening = 3;
constexpr double kMaxBend = 170 * kDegree;

// The bisection ends at this share of a pixel.
constexpr double kResolution = 1e-4;

}  // namespace

Widening::Widening(const std::vector<DetectorLine>& lines, const Redundancy& redundancy) {
  const auto pixels = static_cast<double>(lines.front().pixels());
  double room = (kMaxWidening - 1) * pixels;
  for (const DetectorLine& line : lines) {
    if (line.turn() > 0) room = std::clamp(kMaxBend / line.turn() - pixels - 3, 0., room);
  }
  for (const DetectorLine& line : lines) {
    const double sign = line.offset_step() * redundancy.long_side() > 0 ? -1 : 1;
    const auto falls_short = [&](double extra) {
      return (line.offset(sign * (line.end() + extra)) - redundancy.reach()) * redundancy.long_side() > 0;
    };
    double& low = pixels_[sign < 0 ? 0 : 1];
    if (!falls_short(low + kResolution)) continue;
    for (double high = room; high - low > kResolution;) {
      const double middle = std::midpoint(low, high);
      (falls_short(middle) ? low : high) = middle;
    }
  }
  pixels_[1] = std::min(pixels_[1], room - pixels_[0]);
}

}  // namespace raysum::detail
