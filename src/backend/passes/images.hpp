// Passes that bin images, take zingers out of them, and map their values.
#pragma once

#include "src/backend/passes/array3.hpp"
#include "src/backend/passes/maths.hpp"

namespace raysum::detail {

struct Fill {
  Target to;
  float value;

  RAYSUM_HD void operator()(Index i, Index j, Index k) const { to(i, j, k) = value; }
};

/// Over `to`: the sums of `factor` rows.
struct SumRows {
  Source from;
  Target to;
  Index factor;

  RAYSUM_HD void operator()(Index i, Index j, Index k) const {
    float sum = 0;
    for (Index row = j * factor; row < (j + 1) * factor; ++row) sum += from(i, row, k);
    to(i, j, k) = sum;
  }
};

/// Over `to`: the sums of `factor` columns, divided by `count`.
struct MergeColumns {
  Source from;
  Target to;
  Index factor;
  float count;

  RAYSUM_HD void operator()(Index i, Index j, Index k) const {
    float sum = 0;
    for (Index column = k * factor; column < (k + 1) * factor; ++column) sum += from(i, j, column);
    to(i, j, k) = sum / count;
  }
};

inline constexpr Index kZingerMargin = 2;

/// Over `to`, whose images have that many more pixels on each side than those of `from`. They come from the other side
/// of the pixels that will look at them: in a mirror, a zinger would see itself.
struct PadForZingers {
  Source from;
  Target to;

  static RAYSUM_HD Index inside(Index padded, Index length) {
    const Index index = padded - kZingerMargin;
    const Index not_before = index < 0 ? index + 2 * kZingerMargin : index;
    return clamped<Index>(index >= length ? index - 2 * kZingerMargin : not_before, 0, length - 1);
  }

  RAYSUM_HD void operator()(Index i, Index j, Index k) const {
    to(i, j, k) = from(i, inside(j, from.extent.j), inside(k, from.extent.k));
  }
};

/// The 16 pixels at a distance of 2 make 8 opposite pairs. Each pair's mean is what the pixel between them would have
/// on any slope. A zinger lies below them all, while a line or an edge would pass through two of the 16.
struct ReplaceZingers {
  /// A zinger lies this many times further below the pairs than those are apart, without the two outermost. It also
  /// lies this many times as far below their median as the second lowest of the 16.
  static constexpr float kScatters = 3;

  Source padded;
  Target out;
  float threshold;

  RAYSUM_HD void operator()(Index i, Index j, Index k) const {
    const auto at = [&](Index down, Index right) {
      return padded(i, j + kZingerMargin + down, k + kZingerMargin + right);
    };
    float lowest = INFINITY;
    float second = INFINITY;
    const auto pair = [&](Index down, Index right) {
      float low = at(down, right);
      float high = at(-down, -right);
      const float mean = (low + high) / 2;
      put_in_order(low, high);
      put_in_order(lowest, low);
      second = lesser(second, lesser(low, high));
      return mean;
    };
    float m0 = pair(2, -2), m1 = pair(2, -1), m2 = pair(2, 0), m3 = pair(2, 1);  // NOLINT(readability-isolate-*)
    float m4 = pair(2, 2), m5 = pair(1, 2), m6 = pair(0, 2), m7 = pair(-1, 2);   // NOLINT(readability-isolate-*)
    // Batcher's merge sort: each half, then the even and the odd places, then neighbours.
    sort(m0, m1, m2, m3);
    sort(m4, m5, m6, m7);
    merge(m0, m2, m4, m6);
    merge(m1, m3, m5, m7);
    put_in_order(m1, m2);
    put_in_order(m3, m4);
    put_in_order(m5, m6);
    const float value = at(0, 0);
    const float median = (m3 + m4) / 2;
    const bool is_apart = m0 - value > greater(threshold, kScatters * (m6 - m1));
    const bool is_alone = median - value > kScatters * (median - second);
    out(i, j, k) = is_apart && is_alone ? median : value;
  }

  /// Sorts four values, of which a <= b and c <= d.
  static RAYSUM_HD void merge(float& a, float& b, float& c, float& d) {
    put_in_order(a, c);
    put_in_order(b, d);
    put_in_order(b, c);
  }

  static RAYSUM_HD void sort(float& a, float& b, float& c, float& d) {
    put_in_order(a, b);
    put_in_order(c, d);
    merge(a, b, c, d);
  }
};

/// p + C2 p^2 + C3 p^3 + ...
struct Polynomial {
  static constexpr int kMostCoefficients = 8;
  Source from;
  Target to;
  float coefficients[kMostCoefficients];

  RAYSUM_HD void operator()(Index i, Index j, Index k) const {
    const float p = from(i, j, k);
    float factor = 0;
    for (int n = kMostCoefficients - 1; n >= 0; --n) factor = (factor + coefficients[n]) * p;
    to(i, j, k) = p + p * factor;
  }
};

}  // namespace raysum::detail
