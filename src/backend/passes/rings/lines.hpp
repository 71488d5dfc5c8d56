// Passes over lines of numbers, such as one for each column of a sinogram. Their indices are (channel, row, column).
#pragma once

#include "src/backend/passes/array3.hpp"
#include "src/backend/passes/maths.hpp"

namespace raysum::detail {

/// Differences under this share of a value may come from rounding.
inline constexpr float kRoundingShare = 1e-5F;

/// 0 up to `low`, 1 from `high` on, and linear in between.
RAYSUM_HD float ramp(float value, float low, float high) {
  return clamped((value - low) / greater(high - low, FLT_MIN), 0.F, 1.F);
}

/// The least and the greatest of some numbers.
struct Extremes {
  float least = INFINITY, most = -INFINITY;

  [[nodiscard]] RAYSUM_HD float width() const { return most - least; }
};

/// Of `line(0, row, k)` for `first <= k <= last`. Places beyond the line stand for its ends.
RAYSUM_HD Extremes extremes_of(const Source& line, Index row, Index first, Index last) {
  Extremes extremes;
  for (Index k = first; k <= last; ++k) {
    const float value = line(0, row, clamped<Index>(k, 0, line.extent.k - 1));
    extremes = {lesser(extremes.least, value), greater(extremes.most, value)};
  }
  return extremes;
}

/// Needs no memory: each round counts the values below a guess, and takes the next guess from those still possible.
RAYSUM_HD float median_of(const float* values, int count) {
  float low = -INFINITY;
  float high = INFINITY;
  for (int place = 0, next = count / 2; place < count; ++place, next = next + 1 < count ? next + 1 : 0) {
    const float guess = values[next];
    if (!(low < guess && guess < high)) continue;
    int below = 0;
    int up_to = 0;
    for (int n = 0; n < count; ++n) {
      below += values[n] < guess ? 1 : 0;
      up_to += values[n] <= guess ? 1 : 0;
    }
    if (below <= count / 2 && count / 2 < up_to) return guess;
    (below > count / 2 ? high : low) = guess;
  }
  return 0;
}

struct Subtract {
  Source from, less;
  Target to;

  RAYSUM_HD void operator()(Index i, Index j, Index k) const { to(i, j, k) = from(i, j, k) - less(i, j, k); }
};

/// Over (1, channel, row): the running sums of `steps`, from 0 on.
struct Integrate {
  Source steps;
  Target to;

  RAYSUM_HD void operator()(Index /*one*/, Index i, Index j) const {
    double sum = 0;
    to(i, j, 0) = 0;
    for (Index k = 1; k < to.extent.k; ++k) {
      sum += steps(i, j, k - 1);
      to(i, j, k) = static_cast<float>(sum);
    }
  }
};

/// The median of `reach` neighbours on each side. Towards the ends the window shrinks, so that an edge there stays.
struct RunningMedian {
  Source from;
  Target to;
  Index reach;

  RAYSUM_HD void operator()(Index i, Index j, Index k) const {
    const Index size = from.extent.k;
    const Index middle = clamped<Index>(k, 1, size - 2);
    const Index half = lesser(reach, lesser(middle, size - 1 - middle));
    to(i, j, k) = median_of(&from(i, j, middle - half), static_cast<int>(2 * half + 1));
  }
};

/// The median of a line in the surroundings of a column. Neighbouring columns share one, to save time.
struct Typical {
  static constexpr Index kColumns = 8;
  Source medians;

  RAYSUM_HD float operator()(Index i, Index j, Index k) const {
    return medians(i, j, lesser(k / kColumns, medians.extent.k - 1));
  }
};

/// Over the medians of a `Typical`.
struct FindTypical {
  Source from;
  Target medians;
  Index reach;

  RAYSUM_HD void operator()(Index i, Index j, Index k) const {
    const Index count = lesser(2 * reach + 1, from.extent.k);
    const Index middle = k * Typical::kColumns + Typical::kColumns / 2;
    const Index first = clamped<Index>(middle - reach, 0, from.extent.k - count);
    medians(i, j, k) = median_of(&from(i, j, first), static_cast<int>(count));
  }
};

/// Over (1, 1, row). `lengths` holds, at its first column, the length of each run of columns that seems faulty. The
/// sound columns between two like faults seem so too, so this drops the runs that touch an earlier one.
struct KeepSeparateRuns {
  Target lengths;

  RAYSUM_HD void operator()(Index /*one*/, Index /*one*/, Index row) const {
    Index free = 0;
    for (Index k = 0; k < lengths.extent.k; ++k) {
      const auto length = static_cast<Index>(lengths(0, row, k));
      if (length == 0) continue;
      if (k < free) lengths(0, row, k) = 0;
      if (k >= free) free = k + length + 1;
    }
  }
};

}  // namespace raysum::detail
