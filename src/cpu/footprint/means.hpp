// Conservative means between two edges, for `kLanes` neighbouring lines at once. Steps 2 and 3 both consist of these.
//
// The weights are the differences of `share_before`, but found with less work. Where an edge lies a fraction t into
// cell m, the cubic gives the cells m - 1, m and m + 1 these shares beyond those of linear interpolation:
//
//     early / 2,   (late - early) / 2,   -late / 2,   where early = t (1 - t)^2 and late = t^2 (1 - t).
//
// With t clamped to [0, 1], that holds in every cell. So each lane can have its own edges, while all go through the
// same cells, and a cell is one plain load.
#pragma once

#include <bit>
#include <cstring>
#include <limits>

#include "src/cpu/common/simd.hpp"
#include "src/cpu/footprint/image.hpp"

namespace raysum::detail::cpu::footprints {

struct Means {
  alignas(64) int whole[kLanes];       ///< The lower edge lies at `whole + fraction`.
  alignas(64) float fraction[kLanes];  ///< From 0 to 1.
  alignas(64) float span[kLanes];      ///< From there to the upper edge.
  alignas(64) float scale[kLanes];     ///< The weight of a cell that lies far from both. The caller sets it.
  int first, last;                     ///< The cells of the outermost edges.
  int size;                            ///< The cells in a line.

  /// Lane l lies between `low[l]` and `high[l]`, in a line of `cells`.
  void set_edges(const double* low, const double* high, int cells) {
    int least = std::numeric_limits<int>::max();
    int most = -1;
    // Further out, an edge has the same shares of all cells.
    const double end = cells + 1.;
#pragma omp simd reduction(min : least) reduction(max : most)
    for (int lane = 0; lane < kLanes; ++lane) {
      const double from = clamped(low[lane], -1., end) + 1;
      const double to = clamped(high[lane], -1., end) + 1;
      const auto index = static_cast<int>(from);
      whole[lane] = index - 1;
      fraction[lane] = static_cast<float>(from - index);
      span[lane] = static_cast<float>(to - from);
      least = lesser(least, index);
      most = greater(most, static_cast<int>(to));
    }
    first = least - 1;
    last = most - 1;
    size = cells;
  }

  /// Calls `use(cell, weights)` for the lanes from `lane` on that fill a register. A weight is 0 out of its reach.
  template <int kWidth, class Use>
  void for_weights(int lane, const Use& use) const {
    using Floats = typename Register<kWidth>::Type;
    using Ints = typename Register<kWidth>::Ints;
    const auto clamp = [](Floats& values) {  // to [0, 1]; floats are ordered like their bits
      const Ints zero{};
      const Ints one = zero + std::bit_cast<int>(1.F);
      Ints bits = reinterpret_cast<Ints>(values);
      bits = bits > zero ? bits : zero;
      values = reinterpret_cast<Floats>(bits < one ? bits : one);
    };
    Ints wholes;
    Floats low;
    Floats high;
    std::memcpy(&wholes, whole + lane, sizeof wholes);
    std::memcpy(&low, fraction + lane, sizeof low);
    std::memcpy(&high, span + lane, sizeof high);
    high += low;
    Floats ahead = __builtin_convertvector(wholes - first, Floats);
    Floats before{};  // the weights so far of the cell before this one
    Floats own{};
    const auto is_inside = [cells = static_cast<unsigned>(size)](int cell) {
      return static_cast<unsigned>(cell) < cells;
    };
    const int end = last + 1;
    for (int cell = first; cell < end; ++cell, ahead -= 1) {
      Floats from = ahead + low;
      Floats to = ahead + high;
      clamp(from);
      clamp(to);
      const Floats from_bend = from - from * from;
      const Floats to_bend = to - to * to;
      const Floats bend = to_bend - from_bend;
      const Floats late = to_bend * to - from_bend * from;
      const Floats early = bend - late;
      if (is_inside(cell - 1)) use(cell - 1, before + 0.5F * early);
      before = own + (to - from) + late - 0.5F * bend;
      own = -0.5F * late;
    }
    if (is_inside(end - 1)) use(end - 1, before);
    if (is_inside(end)) use(end, own);
  }

  /// `means`, and each cell at `values + cell * pitch`, are `kLanes` floats.
  template <int kWidth>
  void gather(const float* values, Index pitch, float* means) const {
    using Floats = typename Register<kWidth>::Type;
    for (int lane = 0; lane < kLanes; lane += kWidth) {
      Floats sum{};
      for_weights<kWidth>(lane, [&](int cell, const Floats& weights) {
        Floats value;
        std::memcpy(&value, values + cell * pitch + lane, sizeof value);
        add_product<kWidth>(weights, value, sum);
      });
      Floats scales;
      std::memcpy(&scales, scale + lane, sizeof scales);
      sum *= scales;
      std::memcpy(means + lane, &sum, sizeof sum);
    }
  }

  /// Adds the transpose of `gather` to the cells.
  template <int kWidth>
  void scatter(const float* means, float* values, Index pitch) const {
    using Floats = typename Register<kWidth>::Type;
    for (int lane = 0; lane < kLanes; lane += kWidth) {
      Floats mean;
      Floats scales;
      std::memcpy(&mean, means + lane, sizeof mean);
      std::memcpy(&scales, scale + lane, sizeof scales);
      mean *= scales;
      for_weights<kWidth>(lane, [&](int cell, const Floats& weights) {
        Floats sum;
        std::memcpy(&sum, values + cell * pitch + lane, sizeof sum);
        add_product<kWidth>(weights, mean, sum);
        std::memcpy(values + cell * pitch + lane, &sum, sizeof sum);
      });
    }
  }

  /// A value without weight does not count, even if it is a NaN.
  template <int kWidth, class Floats>
  static void add_product(const Floats& weights, const Floats& values, Floats& sums) {
    using Ints = typename Register<kWidth>::Ints;
    const Ints counts = -(reinterpret_cast<Ints>(weights) & std::numeric_limits<int>::max()) >> 31;
    sums += weights * reinterpret_cast<Floats>(reinterpret_cast<Ints>(values) & counts);
  }
};

}  // namespace raysum::detail::cpu::footprints
