// Functions of floats without branches or calls, so that the CPU's loops vectorise.
#pragma once

#include <cfloat>
#include <cmath>
#include <cstdint>
#include <cstring>

#include "src/support/portable.hpp"

namespace raysum::detail {

template <class To, class From>
RAYSUM_HD To same_bits(From value) {
  static_assert(sizeof(To) == sizeof(From));
  To result;
  memcpy(&result, &value, sizeof result);
  return result;
}

RAYSUM_HD bool is_finite(float value) { return fabsf(value) <= FLT_MAX; }

/// For a finite x, to about one unit in the last place. Anything under FLT_MIN counts as that.
RAYSUM_HD float natural_log(float x) {
  // x = 2^exponent m, with m from sqrt(1/2) to sqrt(2), and log m = 2 atanh(s) for s = (m - 1) / (m + 1).
  constexpr int kRootOfHalf = 0x3F3504F3;
  constexpr int kMantissaBits = 23;
  const int bits = same_bits<int>(greater(x, FLT_MIN));
  const int exponent = (bits - kRootOfHalf) >> kMantissaBits;
  const auto m = same_bits<float>(bits - exponent * (1 << kMantissaBits));
  const float s = (m - 1) / (m + 1);
  const float z = s * s;
  const float rest = z * (2.F / 3 + z * (2.F / 5 + z * (2.F / 7 + z * (2.F / 9))));
  return static_cast<float>(exponent) * 0.693147181F + (2 * s + s * rest);
}

RAYSUM_HD void put_in_order(float& low, float& high) {
  const float least = lesser(low, high);
  high = greater(low, high);
  low = least;
}

}  // namespace raysum::detail
