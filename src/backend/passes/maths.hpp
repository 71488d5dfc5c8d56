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

/// For x from -80 to 80, to about two units in the last place.
RAYSUM_HD float exponential(float x) {
  // x = n log 2 + r, with |r| up to (log 2) / 2. The first part of log 2 has so few bits that its product is exact.
  constexpr int kBias = 127;
  constexpr int kMantissaBits = 23;
  const int biased = static_cast<int>(x * 1.44269504F + (kBias + 0.5F));
  const auto n = static_cast<float>(biased - kBias);
  const float r = (x - n * 0.693359375F) + n * 2.12194440e-4F;
  const float rest = r * r * (1.F / 2 + r * (1.F / 6 + r * (1.F / 24 + r * (1.F / 120 + r * (1.F / 720)))));
  return (1 + (r + rest)) * same_bits<float>(biased << kMantissaBits);
}

RAYSUM_HD void put_in_order(float& low, float& high) {
  const float least = lesser(low, high);
  high = greater(low, high);
  low = least;
}

}  // namespace raysum::detail
