#include "src/geometry/degrees.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "src/support/message.hpp"

namespace raysum::detail {
namespace {

using std::numbers::phi;
using std::numbers::pi;

// The steps of golden-angle scans over a half and a full turn, either way round, in half turns.
constexpr std::array kGoldenSteps{1 / phi, 1 / (phi * phi), 2 / phi, 2 / (phi * phi)};

bool is_multiple(double value, double step, double tolerance) {
  return std::abs(std::remainder(value, step)) <= tolerance;
}

bool are_multiples(const std::vector<double>& values, double step) {
  return std::ranges::all_of(values, [&](double value) { return is_multiple(value, step, 1e-9); });
}

// How a list of angles lies on the number line, whatever its order and its repeats.
struct Spread {
  explicit Spread(std::vector<double> angles) {
    std::ranges::sort(angles);
    low = angles.front();
    high = angles.back();
    reach = std::max(-low, high);
    rounding = std::min(3e-7 * reach, 1e-3);
    for (std::size_t next = 1; next < angles.size(); ++next) {
      if (angles[next] - angles[next - 1] > rounding) gaps.push_back(angles[next] - angles[next - 1]);
    }
    if (gaps.empty()) return;
    std::ranges::sort(gaps);
    mean_gap = (high - low) / static_cast<double>(gaps.size());
  }

  // The tolerance for a difference of two angles.
  [[nodiscard]] double exact() const { return 2 * rounding; }

  [[nodiscard]] bool is_even() const { return gaps.back() - gaps.front() <= exact(); }
  [[nodiscard]] bool is_nearly_even() const { return gaps.back() - gaps.front() < 0.3 * mean_gap; }

  // An arc is given with or without its end.
  [[nodiscard]] std::array<double, 2> arcs() const { return {high - low, high - low + mean_gap}; }

  [[nodiscard]] double arc_off_multiples(double step) const {
    return std::min(std::abs(std::remainder(arcs()[0], step)), std::abs(std::remainder(arcs()[1], step)));
  }

  [[nodiscard]] bool has_arc_of_multiples(double step, double tolerance) const {
    return arc_off_multiples(step) <= tolerance;
  }

  // Whether every gap is some golden steps, which may have been rounded by the share `error`.
  [[nodiscard]] bool is_golden(double half_turn, double error) const {
    return std::ranges::any_of(kGoldenSteps, [&](double share) {
      const double step = share * half_turn;
      return std::ranges::all_of(gaps, [&](double gap) {
        return gap > step / 2 && is_multiple(gap, step, (is_even() ? exact() : 0.03) + error * gap);
      });
    });
  }

  // Whether the angles are picked from a list that divides some turns evenly, in radians and in double.
  [[nodiscard]] bool divides_turns() const {
    for (int parts = 1; parts < 20'000; ++parts) {
      const auto is_some_parts = [&](double gap) { return is_multiple(gap, 2 * pi / parts, 1e-13 * reach); };
      if (std::ranges::all_of(gaps, is_some_parts)) return true;
    }
    return false;
  }

  double low = 0;
  double high = 0;
  double reach = 0;     // The largest magnitude.
  double rounding = 0;  // What float32 may have done to the angles.
  double mean_gap = 0;
  std::vector<double> gaps;  // Between neighbours, the smallest first.
};

// A tilt series straddles zero, in steps that would leave fewer than 13 views to a turn in radians.
bool is_tilt_series(const Spread& spread) {
  return spread.low < -10 && spread.high > 10 && spread.reach < 91 && spread.gaps[spread.gaps.size() / 2] > 0.49 &&
         spread.gaps.size() >= 8;
}

// Measured, random or wrapped angles fill a half or a full turn up to a few gaps, and do not pass its ends.
bool fills_a_turn(const Spread& spread) {
  const auto fills = [&](double first, double last) {
    const double slack = spread.is_nearly_even() ? 1.5 : std::min(0.5 + 5 * spread.mean_gap, 0.12 * (last - first));
    return spread.low > first - 0.5 && spread.low < first + slack && spread.high < last + 0.5 &&
           spread.high > last - slack;
  };
  return spread.gaps.size() >= 8 && std::ranges::any_of(std::array{180., 360.}, [&](double arc) {
           return fills(0, arc) || fills(-arc / 2, arc / 2) || fills(-arc, 0);
         });
}

// Even steps in degrees span a whole number, or are coarse and have few decimals.
bool is_even_in_degrees(const Spread& spread) {
  const bool is_centred = std::abs(spread.low + spread.high) <= spread.mean_gap + spread.exact();
  if (spread.reach > 400) return false;
  if (is_centred && spread.has_arc_of_multiples(1, spread.exact())) return true;
  if (spread.arcs()[1] < 89) return false;
  if (spread.is_golden(pi, 1e-3)) return spread.mean_gap > 4 && spread.has_arc_of_multiples(10, spread.exact());
  return spread.has_arc_of_multiples(1, spread.exact()) ||
         (spread.mean_gap > 0.49 && is_multiple(spread.mean_gap, 0.01, 1e-7));
}

// For angles that are measured, jittered or picked from a longer list.
bool is_uneven_in_degrees(const Spread& spread, bool is_helix) {
  const double off_whole_turns = spread.arc_off_multiples(2 * pi);
  // 35 turns come within 0.09 of 220, and 43 within 0.18 of 270, so the arc must be clearly nearer to those degrees.
  const bool is_rather_round =
      spread.is_nearly_even() && off_whole_turns > 0.05 && spread.has_arc_of_multiples(10, off_whole_turns / 2);
  const bool has_whole_turns = off_whole_turns < 0.3 && spread.mean_gap < 0.49 && !is_rather_round;
  if (has_whole_turns || spread.is_golden(pi, 1e-3) || spread.divides_turns()) return false;
  // Short scans and tilt series cover some tens of degrees, and all others some quarter turns.
  const bool may_be_short = !is_helix && spread.reach < (spread.arcs()[1] > 179 ? 271 : 91);
  const bool has_round_arc = spread.arcs()[1] > 89 && spread.reach < 1500 && spread.gaps.size() >= 8 &&
                             spread.has_arc_of_multiples(may_be_short ? 10 : 90, std::min(0.1, off_whole_turns));
  return has_round_arc || fills_a_turn(spread) || is_tilt_series(spread);
}

bool looks_like_degrees(const std::vector<double>& angles, bool is_helix) {
  const Spread spread(angles);
  if (spread.gaps.size() < 2) return spread.reach > 2 * pi && are_multiples(angles, 2.5) && !is_helix;
  if (spread.reach <= 4 * pi || (is_helix && spread.arcs()[1] < 350)) return false;

  // Round numbers decide first, since a list in radians has them by no more than chance.
  if (are_multiples(angles, is_helix || spread.reach < 40 ? 1 : 0.25)) return true;
  if (spread.has_arc_of_multiples(pi, spread.exact())) return false;
  if (spread.has_arc_of_multiples(90, spread.exact()) && spread.arcs()[1] > 89) return true;
  if (spread.is_golden(180, 1e-4) && spread.gaps.front() < 1000) return true;
  return spread.is_even() ? !is_helix && is_even_in_degrees(spread) : is_uneven_in_degrees(spread, is_helix);
}

[[noreturn]] void refuse_degrees(const char* name, const std::vector<double>& angles) {
  const auto [low, high] = std::ranges::minmax(angles);
  refuse_argument(name, low == high ? text("is ", low) : text("runs from ", low, " to ", high),
                  ", which looks like degrees, but must be in radians. Multiply by pi / 180, or if these are radians, ",
                  "turn off check_angles.");
}

}  // namespace

void refuse_turn_in_degrees(const char* name, const std::vector<double>& angles, bool is_helix) {
  if (!angles.empty() && looks_like_degrees(angles, is_helix)) refuse_degrees(name, angles);
}

void refuse_lean_in_degrees(const char* name, const std::vector<double>& angles) {
  const auto any_beyond = [&](double limit) {
    return std::ranges::any_of(angles, [&](double angle) { return std::abs(angle) > limit; });
  };
  if (any_beyond(2 * pi + 1e-6) || (any_beyond(pi / 2) && are_multiples(angles, 0.5))) refuse_degrees(name, angles);
}

}  // namespace raysum::detail
