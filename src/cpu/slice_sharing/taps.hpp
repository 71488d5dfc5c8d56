// The inner loop of the slice-sharing kernel.
//
// Outputs are worked on in patches of 4 x 4. A tap is one term of a sum: a weight, and the offset of the sample that it
// multiplies. The kernel first lists the taps of all 16 sums, in loops that vectorise across the patch. Adding them up
// then vectorises across lanes, each of which holds one of the slices that share their weights.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstring>

#include "src/cpu/common/simd.hpp"

namespace raysum::detail::cpu {

inline constexpr int kMaxLanes = 64;

/// The sums of a patch: `kLanes` floats for each output, in rows that lie `pitch` floats apart.
struct PatchSums {
  float* data;
  Index pitch;
};

/// Adds `weight * source[lane]` to the sums of a patch. Each sum takes its terms in the order given, whatever the
/// lanes.
template <int kWidth, int kLanes, class Offset>
class TapList {
 public:
  /// Offsets count floats from `zeros`, which holds `kLanes` of them.
  TapList(const float* zeros, PatchSums sums) : zeros_(reinterpret_cast<std::uintptr_t>(zeros)), sums_(sums) {}

  /// Gives each output one more term: `weight(output)`, which is not negative, times the lanes at `offset(output)`.
  /// Where the weight is 0 the zeros are read instead: the offset may be anything, and no NaN spreads.
  template <class WeightOf, class OffsetOf>
  void add(WeightOf weight, OffsetOf offset) {
    if (count_ == kCapacity) flush();
    Tap& tap = taps_[count_++];
#pragma omp simd
    for (int output = 0; output < kPatchSize; ++output) {
      const float factor = weight(output);
      tap.weight[output] = factor;
      tap.offset[output] = offset(output) & static_cast<Offset>(mask_if_below(0, std::bit_cast<int>(factor)));
    }
  }

  /// Must follow the last `add`.
  void flush() {
    for (int first = 0; first < kPatchSize && count_ > 0; first += kTogether) add_up(first);
    count_ = 0;
  }

 private:
  static constexpr int kCapacity = 64;
  static constexpr int kFloats = std::min(kWidth, kLanes);
  static constexpr int kVectors = kLanes / kFloats;
  static constexpr int kTogether = std::max(8 / kVectors, 1);  // outputs; eight sums hide the latency of an addition
  using Vector = typename Register<kFloats>::Type;

  struct alignas(64) Tap {
    PerOutput<Offset> offset;
    PerOutput<float> weight;
  };

  static void add_scaled(Vector& sum, float weight, const float* source) {
    Vector value;
    std::memcpy(&value, source, sizeof value);
    sum += weight * value;
  }

  // Starts from zero, which keeps long sums accurate.
  void add_up(int first) {
    Vector sums[kTogether][kVectors] = {};
    for (Index index = 0; index < count_; ++index) {
      const Tap& tap = taps_[index];
      asm("");  // forbids vectorising across taps, which is slower and rounds a single lane differently
#pragma GCC unroll 16
      for (int i = 0; i < kTogether; ++i) {
        const auto* source = reinterpret_cast<const float*>(zeros_ + tap.offset[first + i] * sizeof(float));
#pragma GCC unroll 16
        for (Index v = 0; v < kVectors; ++v) add_scaled(sums[i][v], tap.weight[first + i], source + v * kFloats);
      }
    }
#pragma GCC unroll 16
    for (int i = 0; i < kTogether; ++i) {
      float* total = sums_.data + (first + i) / kPatchSide * sums_.pitch + Index{(first + i) % kPatchSide} * kLanes;
#pragma GCC unroll 16
      for (Index v = 0; v < kVectors; ++v) {
        add_scaled(sums[i][v], 1, total + v * kFloats);
        std::memcpy(total + v * kFloats, &sums[i][v], sizeof(Vector));
      }
    }
  }

  std::array<Tap, kCapacity> taps_;
  Index count_ = 0;
  std::uintptr_t zeros_;
  PatchSums sums_;
};

/// The most samples, of `size`, that lie within `reach` of any position. Rounding adds none.
inline int most_samples(double reach, int size) {
  return static_cast<int>(clamped<double>(2 * reach + (1 - 1e-9), 1, size));
}

}  // namespace raysum::detail::cpu
