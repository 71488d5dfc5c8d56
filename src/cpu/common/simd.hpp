// Building blocks of loops that vectorise.
#pragma once

#include <array>
#include <bit>

#include "src/support/portable.hpp"

namespace raysum::detail::cpu {

/// A patch is a square of neighbouring outputs (rays or voxels) that a kernel works on together.
inline constexpr int kPatchSide = 4;
inline constexpr int kPatchSize = kPatchSide * kPatchSide;

/// One value for each output of a patch, row by row.
template <class T>
using PerOutput = std::array<T, kPatchSize>;

/// All ones if `a < b`, and else 0. Compilers turn a comparison here into a branch, which does not vectorise.
RAYSUM_HD int mask_if_below(int a, int b) { return (a - b) >> 31; }

/// `index < size ? weight : 0`
RAYSUM_HD float if_below(int index, int size, float weight) {
  return std::bit_cast<float>(std::bit_cast<int>(weight) & mask_if_below(index, size));
}

/// The types of a vector register of `kFloats` lanes.
template <int kFloats>
struct Register {
  using Type [[gnu::vector_size(kFloats * sizeof(float))]] = float;
  using Ints [[gnu::vector_size(kFloats * sizeof(int))]] = int;
};

template <>
struct Register<1> {
  using Type = float;
};

/// The first of the samples 0 to `size - 1` that lies above `position - reach`; `size` if none does.
RAYSUM_HD int first_sample(double position, double reach, int size) {
  return static_cast<int>(clamped<double>(position - reach + 1, 0, size));
}

}  // namespace raysum::detail::cpu
