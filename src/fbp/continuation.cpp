#include "src/fbp/continuation.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "src/geometry/checks.hpp"

namespace raysum::detail {
namespace {

// A linear continuation can suit only one width of the object. This is the default width, in fields of view.
constexpr double kUsualWidth = 1.5;

// The default object's radius is at most this share of the source's distance, so that its shadow on a flat detector
// ends.
constexpr double kWidestObject = 0.9;

// A longer overhang is drawn through this many points, which keeps the set-up in proportion to the width.
constexpr Index kMostPoints = 256;

// Repeated lines fill the field of view up to this share of the source's distance, which takes four times the lines of
// the detector.
constexpr double kWidestField = 0.75;

// A detector that bends along the axis is continued until it bends through this angle.
constexpr double kMostBend = std::numbers::pi / 2;

}  // namespace

// The shadow of a wide object in a fan grows faster than the object, and most so on a flat detector.
Overhang Overhang::usual(const std::vector<DetectorLine>& lines, double width) {
  double sum = 0;  // of the object's shadows, over `width`
  for (const DetectorLine& line : lines) {
    const double pixel = std::abs(line.offset_step()) / line.radius();
    if (pixel == 0) return {width, (kUsualWidth - 1) / 2 * width};
    const auto shadow = [&](double field, auto length_of) {
      const double object = std::asin(std::min(kUsualWidth * std::sin(field), kWidestObject));
      return std::max(length_of(object) / length_of(field), kUsualWidth);
    };
    const double flat = shadow(std::atan(pixel * width / 2), [](double angle) { return std::tan(angle); });
    const double curved = shadow(pixel * width / 2, std::identity());
    sum += std::lerp(flat, curved, std::min(line.turn() / pixel, 1.));
  }
  return {width, (sum / static_cast<double>(lines.size()) - 1) / 2 * width};
}

Index Overhang::end() const { return static_cast<Index>(std::ceil(pixels_ + 0.5)); }

double Overhang::value(Index distance) const {
  const auto x = static_cast<double>(distance);
  return std::sqrt(std::max(1 - x / (pixels_ + 0.5), 0.) * (1 + x / (width_ + pixels_ - 0.5)));
}

// The overhang is linear between its points, so it is a sum of ramps that start at them. A filtered ramp is the
// second running sum of the taps.
std::vector<double> Overhang::filtered(const std::function<double(Index)>& tap, Index first, Index count) const {
  std::vector<double> ramp(count + end() + 1);
  double sum = 0;
  for (Index k = count + end(); k > 0; --k) {
    sum += tap(first + k);
    ramp[k - 1] = ramp[k] + sum;
  }

  std::vector<double> result(count);
  Index point = 0;
  double height = 0;
  double slope = 0;
  const auto turn_to = [&](double new_slope) {
    for (Index k = 0; k < count; ++k) result[k] += (new_slope - slope) * ramp[point + k];
    slope = new_slope;
  };
  for (Index step = 0; point < end(); ++step) {
    // The points lie closer towards the end, where the chords fall steeply.
    const double share = std::sin(std::numbers::pi / 2 * static_cast<double>(step) / kMostPoints);
    const Index next =
        end() <= kMostPoints ? point + 1 : std::max<Index>(point + 1, std::llround(share * static_cast<double>(end())));
    turn_to((value(next) - height) / static_cast<double>(next - point));
    point = next;
    height = value(next);
  }
  turn_to(0);
  return result;
}

std::array<Index, 2> repeats_to_fill_field_of_view(const std::vector<DetectorLine>& lines, double margin) {
  double field = 0;  // the radius
  double most = static_cast<double>(kMaxLength) / 4;
  for (const DetectorLine& line : lines) {
    for (const double position : {-line.end() - 0.5, line.end() + 0.5})
      field = std::max(field, std::min(std::abs(line.offset(position)), kWidestField * line.radius()));
    if (line.turn_between_lines() > 0)
      most = std::clamp(kMostBend / 2 / line.turn_between_lines() - line.outer_line(), 0., most);
  }

  // The heights of the rays through the rim of the field of view. Those of a cone are steeper on the source's side.
  double lowest = INFINITY;
  double highest = -lowest;
  bool is_level = margin == 0 && std::isinf(lines.front().radius());
  for (const DetectorLine& line : lines) {
    is_level = is_level && 2 * field * std::abs(line.slope(0)) < std::abs(line.height(0, 0.5) - line.height(0, -0.5));
    for (const double position : {-line.end() - 0.5, line.end() + 0.5}) {
      for (const double edge : {-line.outer_line() - 0.5, line.outer_line() + 0.5}) {
        for (const double nearer : {-field, field}) {
          const double level = line.height(position, edge);
          const double depth = std::max(1 - nearer / line.radius(), 1 - kWidestField);
          const double height = level + line.slope(level) * nearer / depth;
          lowest = std::min(lowest, height - margin / depth);
          highest = std::max(highest, height + margin / depth);
        }
      }
    }
  }
  if (is_level) return {};

  std::array<Index, 2> repeats{};
  for (const DetectorLine& line : lines) {
    for (const double position : {-line.end(), line.end()}) {
      for (const int side : {0, 1}) {
        const double outwards = side == 0 ? -1 : 1;
        const double height = line.height(position, outwards * line.outer_line());
        const double step = height - line.height(position, outwards * (line.outer_line() - 1));
        const double needed = ((step > 0 ? highest : lowest) - height) / step;
        constexpr double kRounding = 1e-6;
        if (needed > 0)
          repeats.at(side) = std::max(repeats.at(side), static_cast<Index>(std::min(needed + 1 - kRounding, most)));
      }
    }
  }
  return repeats;
}

}  // namespace raysum::detail
