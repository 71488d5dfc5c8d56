// Step 1 of the footprint model along z. A reader gives one register of targets, each `step` long and the first at
// `start`, the sums of what they overlap in a line of an image. Its weights stay in registers from line to line.
// Positions are in the fixed point of `FixedPointSteps`.
//
// The readers of neighbouring registers read a line in turn. Each may leave the next one a load in `window`.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>

#include "src/cpu/common/fixed_point.hpp"
#include "src/cpu/common/simd.hpp"
#include "src/cpu/footprint/load_once.hpp"
#include "src/geometry/footprint_model.hpp"

namespace raysum::detail::cpu::footprints {

inline constexpr double kLongestStep = 1.001 / kNarrowestCell;
static_assert(kWidestCell < kLongestStep);

/// Positions along a line are in the fixed point of `FixedPointSteps`.
inline constexpr std::int64_t kFixedOne = std::int64_t{1} << FixedPointSteps::kBits;
inline std::int64_t to_fixed(double position) { return static_cast<std::int64_t>(position * kFixedOne); }
inline float to_float(std::int64_t fixed) { return static_cast<float>(fixed) / kFixedOne; }

/// Lane l takes element `picks[l]` of the window.
template <class Floats, class Ints>
void pick(const Floats& window, const Ints& picks, Floats& picked) {
#if __has_builtin(__builtin_shuffle)
  picked = __builtin_shuffle(window, picks);
#else
  for (unsigned lane = 0; lane < sizeof(Floats) / sizeof(float); ++lane) picked[lane] = window[picks[lane]];
#endif
}

/// The same, of two windows in a row, around which the picks wrap.
template <class Floats, class Ints>
void pick(const Floats& low, const Floats& high, const Ints& picks, Floats& picked) {
#if __has_builtin(__builtin_shuffle)
  picked = __builtin_shuffle(low, high, picks);
#else
  constexpr int kWidth = sizeof(Floats) / sizeof(float);
  Floats upper;
  pick(low, picks & (kWidth - 1), picked);
  pick(high, picks & (kWidth - 1), upper);
  picked = (picks & kWidth) == 0 ? picked : upper;
#endif
}

/// For AVX-512, which picks from two registers in one instruction, and where a load across two cache lines costs
/// double.
///
/// - With a step of up to 1, a register of targets ends in the cache line in which it begins, or in the next. It loads
///   the one in which it ends, and has the other from the register before it. A target blends its first and last
///   element to their mean, which takes one weight.
/// - With a longer step, a target takes all of the element before its last. Where that is also its first, the first
///   one's weight is negative. The register may reach into a third cache line, whose lower half then takes the place
///   of the first one's.
template <bool kLong>
class PairReader {
 public:
  using Floats = Register<16>::Type;
  static constexpr bool kServesShortSteps = !kLong;
  static constexpr bool kServesLongSteps = kLong;  ///< Those over 1.
  static constexpr bool kGivesMeans = !kLong;      ///< In place of sums.
  static constexpr int kAtOnce = kLong ? 4 : 6;    ///< The readers that fit into the registers.

  static bool serves(double step) { return kLong == (step > 1); }

  void aim(std::int64_t start, std::int64_t step) {
    const Index first = start >> FixedPointSteps::kBits;
    const Index last = (start + 16 * step) >> FixedPointSteps::kBits;
    static_assert(16 * kLongestStep < 24, "A third cache line needs only the half that the first leaves unused.");
    low_ = first & -16;
    high_ = !kLong || last - low_ >= 32 ? last & -16 : low_;

    // Positions wrap around at 32, as the picks do. They are rounded down, so that none lies past `last`.
    using Positions [[gnu::vector_size(sizeof(Floats))]] = std::uint32_t;
    constexpr int kBits = 27;
    constexpr int kOne = 1 << kBits;
    constexpr int kDropped = FixedPointSteps::kBits - kBits;
    const auto width = static_cast<int>(step >> kDropped);
    const Positions lanes{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    const Positions begins = static_cast<std::uint32_t>((start >> kDropped) - low_ * kOne) + lanes * width;
    const Positions ends = begins + width;
    firsts_ = reinterpret_cast<Ints>(begins >> kBits);
    lasts_ = reinterpret_cast<Ints>(ends >> kBits);
    const auto in_last = reinterpret_cast<Ints>(ends & (kOne - 1));
    if constexpr (kLong) {
      middles_ = lasts_ - 1;
      first_weights_ = __builtin_convertvector(width - kOne - in_last, Floats) / kOne;
    }
    last_weights_ = __builtin_convertvector(in_last, Floats) * (1.F / static_cast<float>(kLong ? kOne : width));
  }

  void read(const float* line, bool is_first, Floats& window, Floats& sums) const {
    Floats low = window;
    if constexpr (kLong) {
      Register<8>::Type halves[2];
      std::memcpy(&halves[0], line + high_, sizeof halves[0]);
      std::memcpy(&halves[1], line + low_ + 8, sizeof halves[1]);
      low = __builtin_shufflevector(halves[0], halves[1], 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
      load_once(line + low_ + 16, window);
    } else {
      if (is_first) load_once(line + low_, low);
      load_once(line + high_, window);
    }
    Floats first;
    Floats last;
    pick(low, window, firsts_, first);
    pick(low, window, lasts_, last);
    if constexpr (kLong) {
      pick(low, window, middles_, sums);
      sums += first_weights_ * first;
      sums += last_weights_ * last;
    } else {
      sums = first + last_weights_ * (last - first);
    }
  }

 private:
  using Ints = Register<16>::Ints;

  Floats first_weights_, last_weights_;
  Ints firsts_, middles_, lasts_;
  Index low_, high_;  // where two cache lines begin; with a long step, `high_` is the third, or else the first
};

/// For AVX2. Each of a target's two taps is one permutation: of one window, or of two that lie one element apart.
template <int kWindows>
class PickingReader {
 public:
  using Floats = Register<8>::Type;
  static constexpr bool kServesShortSteps = true;
  static constexpr bool kServesLongSteps = false;
  static constexpr bool kGivesMeans = false;
  static constexpr int kAtOnce = 2;

  /// The bounds leave room for rounding.
  static bool serves(double step) { return kWindows == 1 ? 7 * step <= 5.999 : step <= 0.999; }

  void aim(std::int64_t start, std::int64_t step) {
    origin_ = start >> FixedPointSteps::kBits;
    const Floats lanes{0, 1, 2, 3, 4, 5, 6, 7};
    const auto width = to_float(step);
    const Floats edge = FixedPointSteps::fraction(static_cast<std::uint32_t>(start)) + lanes * width;
    picks_[0] = __builtin_convertvector(edge, Ints);
    picks_[1] = picks_[0] + 1;
    const auto bits = reinterpret_cast<Ints>(width - (__builtin_convertvector(picks_[1], Floats) - edge));
    weights_[1] = reinterpret_cast<Floats>(bits & ~(bits >> 31));  // or 0, if that is negative
    weights_[0] = width - weights_[1];
  }

  void read(const float* line, bool /*is_first*/, Floats& window, Floats& sums) const {
    Floats first;
    Floats last;
    load_once(line + origin_, window);
    pick(window, picks_[0], first);
    if constexpr (kWindows == 2) load_once(line + origin_ + 1, window);
    pick(window, picks_[2 - kWindows], last);
    sums = weights_[0] * first + weights_[1] * last;
  }

 private:
  using Ints = Register<8>::Ints;

  Floats weights_[2];
  Ints picks_[2];
  Index origin_;
};

/// Needs no permutation. The lanes of a narrow register drift so little against the line that a few loads, each one
/// element further on, bring every lane what it overlaps.
template <int kWidth, int kLoads>
class ShiftingReader {
 public:
  using Floats = typename Register<kWidth>::Type;
  static constexpr bool kServesShortSteps = true;
  static constexpr bool kServesLongSteps = true;
  static constexpr bool kGivesMeans = false;
  static constexpr int kAtOnce = 2;

  static bool serves(double step) { return (kWidth - 1) * std::abs(step - 1) + step <= kLoads - 1; }

  void aim(std::int64_t start, std::int64_t step) {
    origin_ = (start + (kWidth - 1) * lesser<std::int64_t>(step - kFixedOne, 0)) >> FixedPointSteps::kBits;
    const auto first = to_float(start - origin_ * kFixedOne);
    const auto width = to_float(step);
#pragma GCC unroll 6
    for (int load = 0; load < kLoads; ++load) {
      float overlaps[kWidth];
#pragma omp simd
      for (int lane = 0; lane < kWidth; ++lane) {
        const float edge = first + static_cast<float>(lane) * (width - 1) - static_cast<float>(load);
        overlaps[lane] = greater(lesser(edge + width, 1.F) - greater(edge, 0.F), 0.F);
      }
      std::memcpy(&weights_[load], overlaps, sizeof overlaps);
      masks_[load] = -(reinterpret_cast<Ints>(weights_[load]) & INT32_MAX) >> 31;
    }
  }

  void read(const float* line, bool /*is_first*/, Floats& /*window*/, Floats& sums) const {
#pragma GCC unroll 6
    for (int load = 0; load < kLoads; ++load) {
      Ints bits;
      std::memcpy(&bits, line + origin_ + load, sizeof bits);
      const Floats term = weights_[load] * reinterpret_cast<Floats>(bits & masks_[load]);
      sums = load == 0 ? term : sums + term;
    }
  }

 private:
  using Ints = typename Register<kWidth>::Ints;

  Floats weights_[kLoads];
  Ints masks_[kLoads];  // keep a NaN out of the lanes that do not overlap it
  Index origin_;
};

}  // namespace raysum::detail::cpu::footprints
