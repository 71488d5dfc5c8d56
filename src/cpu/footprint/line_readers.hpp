// Step 1 of the footprint model along z. A reader gives one register of targets, each `step` long and the first at
// `start`, the sums of what they overlap in a line of an image. Its weights stay in registers from line to line.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>

#include "src/cpu/common/simd.hpp"
#include "src/geometry/footprint_model.hpp"

namespace raysum::detail::cpu::footprints {

inline constexpr double kLongestStep = 1.001 / kNarrowestCell;
static_assert(kWidestCell < kLongestStep);

inline constexpr float kLaneNumbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};

/// The registers that hold all that a register of targets overlaps.
enum class Window {
  single,
  shifted,  ///< Two that lie one element apart.
  pair,     ///< Two in a row. Only AVX-512 picks from those in one instruction.
};

/// Each tap, of which a target has two or three, is one permutation.
template <int kWidth, Window kWindow>
class PickingReader {
  static constexpr int kTaps = kWindow == Window::pair ? 3 : 2;

 public:
  using Floats = typename Register<kWidth>::Type;
  static constexpr bool kServesLongSteps = kTaps == 3;                  ///< Those over 1.
  static constexpr int kAtOnce = kWidth < 16 ? 2 : kTaps == 2 ? 5 : 3;  ///< The readers that fit into the registers.

  /// The bounds leave room for rounding.
  static bool serves(double step) {
    if (kWindow == Window::single) return (kWidth - 1) * step <= kWidth - 2.001;
    return kWindow == Window::pair || step <= 0.999;
  }

  void aim(double start, double step) {
    const double whole = std::floor(start);
    origin_ = static_cast<Index>(whole);
    if constexpr (kWindow == Window::pair) {
      // It is aligned as far as it has room, since a load across two cache lines costs double.
      static_assert(kWidth == 16 && 8 + 15 * kLongestStep + 2 < 32);
      origin_ &= start - static_cast<double>(origin_ & -16) + 15 * step + 2 < 31.999 ? -16 : -8;
    }
    Floats lanes;
    std::memcpy(&lanes, kLaneNumbers, sizeof lanes);
    const auto width = static_cast<float>(step);
    const Floats edge = static_cast<float>(start - whole) + lanes * width;
    const Ints first = __builtin_convertvector(edge, Ints);
    positive_part(width - (__builtin_convertvector(first + 1, Floats) - edge), weights_[1]);
    weights_[0] = width - weights_[1];
    if constexpr (kTaps == 3) {
      positive_part(weights_[1] - 1, weights_[2]);
      weights_[1] -= weights_[2];
    }
    const auto offset = static_cast<int>(static_cast<Index>(whole) - origin_);
    for (int tap = 0; tap < kTaps; ++tap) picks_[tap] = first + (offset + tap);
  }

  void read(const float* line, Floats& sums) const {
#if __has_builtin(__builtin_shuffle)
    // Without `volatile`, the compiler loads the window again for every tap.
    using Unaligned [[gnu::vector_size(sizeof(Floats)), gnu::aligned(sizeof(float))]] = float;
    const Floats low = *reinterpret_cast<const volatile Unaligned*>(line + origin_);
    Floats high = low;
    if constexpr (kWindow != Window::single)
      high = *reinterpret_cast<const volatile Unaligned*>(line + origin_ + (kWindow == Window::pair ? kWidth : 1));
#endif
#pragma GCC unroll 3
    for (int tap = 0; tap < kTaps; ++tap) {
      Floats picked;
#if __has_builtin(__builtin_shuffle)
      if constexpr (kWindow == Window::single) picked = __builtin_shuffle(low, picks_[tap]);
      if constexpr (kWindow == Window::shifted) picked = __builtin_shuffle(tap == 0 ? low : high, picks_[0]);
      if constexpr (kWindow == Window::pair) picked = __builtin_shuffle(low, high, picks_[tap]);
#else
      for (int lane = 0; lane < kWidth; ++lane) picked[lane] = line[origin_ + picks_[tap][lane]];
#endif
      sums = tap == 0 ? weights_[tap] * picked : sums + weights_[tap] * picked;
    }
  }

 private:
  using Ints = typename Register<kWidth>::Ints;

  static void positive_part(const Floats& values, Floats& part) {
    const auto bits = reinterpret_cast<Ints>(values);
    part = reinterpret_cast<Floats>(bits & ~(bits >> 31));
  }

  Floats weights_[kTaps];
  Ints picks_[kTaps];
  Index origin_;
};

/// Needs no permutation. The lanes of a narrow register drift so little against the line that a few loads, each one
/// element further on, bring every lane what it overlaps.
template <int kWidth, int kLoads>
class ShiftingReader {
 public:
  using Floats = typename Register<kWidth>::Type;
  static constexpr bool kServesLongSteps = true;
  static constexpr int kAtOnce = 2;

  static bool serves(double step) { return (kWidth - 1) * std::abs(step - 1) + step <= kLoads - 1; }

  void aim(double start, double step) {
    const double whole = std::floor(start + lesser((kWidth - 1) * (step - 1), 0.));
    origin_ = static_cast<Index>(whole);
    const auto first = static_cast<float>(start - whole);
    const auto width = static_cast<float>(step);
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

  void read(const float* line, Floats& sums) const {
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
