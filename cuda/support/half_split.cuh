// How tensor cores get about 17 bits out of two half-precision products.
//
// With k = 63/64, a value x is stored as A = half(k x) and B = half((x - A) / (1 - k)), so that B is close to x too.
// A weight w becomes w1, which is w cut to 11 bits, and w2 = half(w - k w1), which is about w / 64. Then
//
//   w1 A + w2 B = w x + (w - w1) (B - x),
//
// and that product of two small errors, like the rounding of B and w2, is a few millionths of w x.
#pragma once

#include "cuda/support/intrinsics.cuh"
#include "src/support/portable.hpp"

namespace raysum::detail::gpu {

inline constexpr float kSplitShare = 63.F / 64;

/// The two parts of two numbers: each word holds one part of both.
struct SplitPair {
  unsigned first, second;
};

__device__ __forceinline__ SplitPair split_values(float x, float y) {
  const float a = rounded_to_half(kSplitShare * x);
  const float b = rounded_to_half(kSplitShare * y);
  return {half_pair(a, b), half_pair((x - a) * (1 / (1 - kSplitShare)), (y - b) * (1 / (1 - kSplitShare)))};
}

__device__ __forceinline__ float first_part(float weight) {
  return __uint_as_float(__float_as_uint(weight) & 0xFFFFE000U);
}

__device__ __forceinline__ float second_part(float weight) { return fmaf(-kSplitShare, first_part(weight), weight); }

__device__ __forceinline__ SplitPair split_weights(float v, float w) {
  return {half_pair(first_part(v), first_part(w)), half_pair(second_part(v), second_part(w))};
}

/// The first of the two slices in word `pair` of an element. This order leaves each lane the sums of four neighbours.
__device__ __forceinline__ int slice_of_pair(int pair) { return pair / 8 * 16 + pair % 4 * 4 + pair / 4 % 2 * 2; }

/// Scaling a slice by 2 to this power puts its peak just under 2^15, near the top of a half's range.
__device__ __forceinline__ int scale_exponent(unsigned peak_bits) {
  return lesser(14 + 127 - static_cast<int>(peak_bits >> 23), 126);
}

__device__ __forceinline__ float power_of_two(int exponent) {
  return __uint_as_float(static_cast<unsigned>(exponent + 127) << 23);
}

/// What undoes the scaling of a slice; 1 where `peaks` is null.
__device__ __forceinline__ float unscale(const unsigned* peaks, int slice) {
  return peaks == nullptr ? 1.F : power_of_two(-scale_exponent(peaks[slice]));
}

}  // namespace raysum::detail::gpu
