// Linear interpolation of a line of samples at evenly spaced points, and its transpose.
//
// Where points and samples are about equally dense, a register of outputs picks its inputs from one or two others.
// Elsewhere every point is indexed on its own.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>

#include "src/cpu/buffer.hpp"
#include "src/cpu/common/fixed_point.hpp"
#include "src/cpu/common/simd.hpp"

namespace raysum::detail::cpu {

/// The floats from one line of samples or points to the next. The floats between two lines must be zero in an
/// input, and may be overwritten in an output.
inline Index line_pitch(Index length) { return ceil_div<Index>(length + 4, 16) * 16; }

/// Point i lies at sample `start + i step`.
struct Points {
  double start, step;
};

/// Two lines of samples that act as their weighted sum.
template <class T>
struct Blend {
  T* left;
  T* right;
  float left_weight, right_weight;
};

template <int kWidth>
class Resampler {
 public:
  Resampler(int samples, int points)
      : samples_(samples),
        points_(points),
        memory_(floats()),
        pairs_(memory_.data()),
        shares_(pairs_ + 2 * line_pitch(points) + kZeros),
        line_(shares_ + 2 * line_pitch(samples) + kZeros) {
    std::fill_n(memory_.data(), floats(), 0.F);
  }

  /// Adds the blend, interpolated at each point, to that point's sum. Must not follow `hold` on this object.
  void gather(Points points, Blend<const float> blend, float* sums) const {
    float* const line = line_;
    for (Index k = 0, end = samples_; k < end; k += kWidth) {
      Floats left;
      Floats right;
      std::memcpy(&left, blend.left + k, sizeof left);
      std::memcpy(&right, blend.right + k, sizeof right);
      left = blend.left_weight * left + blend.right_weight * right;
      std::memcpy(line + k, &left, sizeof left);
    }
    if (!can_pick(points, points_)) return gather_indexed({points.start, points.step, {0, points_}, samples_}, sums);
    const auto weigh = [](int tap, const Floats& fraction, Floats& term) {
      term *= tap == 0 ? 1 - fraction : fraction;
    };
    const auto add = [sums](Index i, const Floats& values) { add_to(sums + i, 1, values); };
    if (std::abs(points.step) <= 1) return pick<1, 2>(points, points_, samples_, weigh, add);
    pick<2, 2>(points, points_, samples_, weigh, add);
  }

  /// Sets the values at the points, for `scatter`.
  void hold(const float* values) const { std::copy_n(values, points_, line_); }

  /// The transpose of `gather`. Seen from the samples, it is an interpolation that reaches 1 / step points either way.
  void scatter(Points points, Blend<float> blend) const {
    const double step = std::abs(points.step);
    const double spacing = 1 / points.step;
    const double per_step = std::abs(spacing);
    const Points firsts{1 - per_step - points.start * spacing, spacing};  // the first point that each sample reaches
    if (step > kMaxScatterStep || !can_pick(firsts, samples_)) {
      return scatter_indexed({points.start, points.step, {0, points_}, samples_}, blend);
    }
    const auto weigh = [scale = static_cast<float>(step)](int tap, const Floats& fraction, Floats& term) {
      const Floats rising = (static_cast<float>(tap + 1) - fraction) * scale;
      const Floats weight = 1 - reinterpret_cast<Floats>(reinterpret_cast<Ints>(rising - 1) & INT32_MAX);
      // A point out of reach has a negative weight. Clearing the product keeps its NaN out too.
      term = reinterpret_cast<Floats>(reinterpret_cast<Ints>(weight * term) & ~(reinterpret_cast<Ints>(weight) >> 31));
    };
    const auto add = [blend](Index k, const Floats& values) {
      add_to(blend.left + k, blend.left_weight, values);
      add_to(blend.right + k, blend.right_weight, values);
    };
    if (per_step <= 1) return pick<1, 2>(firsts, samples_, points_, weigh, add);
    if (per_step <= 1.5) return pick<2, 3>(firsts, samples_, points_, weigh, add);
    pick<2, 4>(firsts, samples_, points_, weigh, add);
  }

 private:
  using Floats = typename Register<kWidth>::Type;
  using Ints = typename Register<kWidth>::Ints;
  using Pair = Register<2>::Type;

  static constexpr double kMaxStep = 2;         // between the outputs of two registers of inputs
  static constexpr double kMaxScatterStep = 8;  // it multiplies the rounding of a fraction
  static constexpr int kZeros = 48;             // on either side of a line: more than a register of outputs reads

  [[nodiscard]] Index floats() const {
    return 2 * (line_pitch(points_) + line_pitch(samples_)) + line_pitch(std::max(samples_, points_)) +
           Index{3} * kZeros;
  }

  // `pick` needs a permutation that the portable instructions lack, and positions within the range of fixed point.
  static bool can_pick(Points outputs, int count) {
    return kWidth > 4 && std::abs(outputs.step) <= kMaxStep && std::abs(outputs.start) + kMaxStep * count < 0x1p30;
  }

  static void add_to(float* sums, float weight, const Floats& values) {
    Floats sum;
    std::memcpy(&sum, sums, sizeof sum);
    sum += weight * values;
    std::memcpy(sums, &sum, sizeof sum);
  }

  // `picked[lane] = from[index[lane]]`, for indices within `kRegisters`.
  template <int kRegisters>
  static void permute(const float* from, const Ints& index, Floats& picked) {
#if __has_builtin(__builtin_shuffle)
    Floats low;
    Floats high;
    std::memcpy(&low, from, sizeof low);
    std::memcpy(&high, from + kWidth, sizeof high);
    picked = kRegisters == 1 ? __builtin_shuffle(low, index) : __builtin_shuffle(low, high, index);
#else
    for (int lane = 0; lane < kWidth; ++lane) picked[lane] = from[index[lane]];
#endif
  }

  // Each of `count` outputs weighs `kTaps` of the line's `size` inputs, from the one at or before its position on.
  template <int kRegisters, int kTaps, class Weigh, class Add>
  void pick(Points outputs, Index count, Index size, Weigh weigh, Add add) const {
    constexpr int kBits = 24;
    constexpr int kFraction = (1 << kBits) - 1;
    Ints lanes;
    for (int lane = 0; lane < kWidth; ++lane) lanes[lane] = lane;
    const int lowest = outputs.step < 0 ? kWidth - 1 : 0;
    const auto step = static_cast<std::int64_t>(outputs.step * FixedPointSteps::kOne);
    const Ints offsets = (lanes - lowest) * static_cast<int>(step / (1 << (FixedPointSteps::kBits - kBits)));
    std::int64_t position = static_cast<std::int64_t>(outputs.start * FixedPointSteps::kOne) + lowest * step;
    const float* const line = line_;
    for (Index i = 0; i < count; i += kWidth, position += kWidth * step) {
      const float* const from = line + clamped<Index>(position >> FixedPointSteps::kBits, -kZeros, size);
      const Ints local =
          offsets + static_cast<int>(static_cast<std::uint32_t>(position) >> (FixedPointSteps::kBits - kBits));
      const Floats fraction = __builtin_convertvector(local & kFraction, Floats) * (1.F / (1 << kBits));
      Floats sum;
#pragma GCC unroll 4
      for (int tap = 0; tap < kTaps; ++tap) {
        Floats term;
        permute<kRegisters>(from + tap, local >> kBits, term);
        weigh(tap, fraction, term);
        sum = tap == 0 ? term : sum + term;
      }
      add(i, sum);
    }
  }

  // Indexed loads and stores have loops of their own, which move two neighbours at once, so that the others vectorise.
  void gather_indexed(const FixedPointSteps& fixed, float* sums) const {
    const Index count = fixed.points.size();
    const float* const line = line_;
    float* const pairs = pairs_;
    std::int64_t position = fixed.start;
#pragma GCC unroll 4
    for (Index i = 0; i < count; ++i, position += fixed.step) {
      std::memcpy(pairs + 2 * i, line + FixedPointSteps::sample(position), sizeof(Pair));
    }
    for_each_fraction(fixed, [pairs, to = sums + fixed.points.begin](Index i, float fraction) {
      to[i] += (1 - fraction) * pairs[2 * i] + fraction * pairs[2 * i + 1];
    });
  }

  // `shares_` has a pair for each sample: what is added to it, and to the next one. It is all zero again on return.
  void scatter_indexed(const FixedPointSteps& fixed, Blend<float> blend) const {
    const Index count = fixed.points.size();
    if (count == 0) return;
    float* const shares = shares_;
    float* const pairs = pairs_;
    for_each_fraction(fixed, [pairs, from = line_ + fixed.points.begin](Index i, float fraction) {
      pairs[2 * i] = (1 - fraction) * from[i];
      pairs[2 * i + 1] = fraction * from[i];
    });
    std::int64_t position = fixed.start;
#pragma GCC unroll 4
    for (Index i = 0; i < count; ++i, position += fixed.step) {
      float* const share = shares + 2 * FixedPointSteps::sample(position);
      Pair sum;
      Pair term;
      std::memcpy(&sum, share, sizeof sum);
      std::memcpy(&term, pairs + 2 * i, sizeof term);
      sum += term;
      std::memcpy(share, &sum, sizeof sum);
    }
    const std::int64_t last = position - fixed.step;
    const Index begin = FixedPointSteps::sample(std::min(fixed.start, last));
    const Index end = FixedPointSteps::sample(std::max(fixed.start, last)) + 2;
#pragma omp simd
    for (Index k = begin; k < end; ++k) {
      const float sum = shares[2 * k - 1] + shares[2 * k];
      blend.left[k] += blend.left_weight * sum;
      blend.right[k] += blend.right_weight * sum;
    }
    std::fill(shares + 2 * begin, shares + 2 * end, 0.F);
  }

  template <class Visit>
  static void for_each_fraction(const FixedPointSteps& fixed, Visit visit) {
    const Index count = fixed.points.size();
    const auto step = static_cast<std::uint32_t>(fixed.step);
    auto position = static_cast<std::uint32_t>(fixed.start);
#pragma omp simd linear(position : step)
    for (Index i = 0; i < count; ++i) {
      visit(i, FixedPointSteps::fraction(position));
      position += step;
    }
  }

  int samples_;
  int points_;
  Buffer memory_;
  float* pairs_;
  float* shares_;
  float* line_;  // the input: the blend, or the values at the points
};

}  // namespace raysum::detail::cpu
