// The passes of ring removal that visit every pixel, and those that sum up their results.
//
// Step k is the difference from column k to column k + 1. A sum over the views is taken first over each
// group of views and then over the groups, which gives a GPU enough threads and keeps a CPU's reads in order.
#pragma once

#include "src/backend/passes/rings/lines.hpp"

namespace raysum::detail {

inline constexpr Index kGroupViews = 32;

/// Centred sinograms are mirrored into this many more columns on each side.
inline constexpr Index kRingMargin = 3;

// The CPU's loop over columns vectorises only if the loop over a group is unrolled.
#ifdef __CUDACC__
#define RAYSUM_UNROLL_GROUP
#else
#define RAYSUM_UNROLL_GROUP _Pragma("GCC unroll 32")
#endif

/// The n-th view of a group. The last group is filled up with views that do not count.
struct GroupView {
  Index view;
  float counts;
};

RAYSUM_HD GroupView view_in_group(Index group, int n, Index views) {
  const Index view = group * kGroupViews + n;
  return {lesser(view, views - 1), static_cast<float>(lesser<Index>(greater<Index>(views - view, 0), 1))};
}

/// Over `sums`: those of groups along i, times `scale`. What is not finite counts as 0.
struct SumGroups {
  Source from;
  Target sums;
  float scale;

  RAYSUM_HD void operator()(Index group, Index j, Index k) const {
    float sum = 0;
    RAYSUM_UNROLL_GROUP
    for (int n = 0; n < kGroupViews; ++n) {
      const GroupView each = view_in_group(group, n, from.extent.i);
      const float value = each.counts * from(each.view, j, k);
      sum += is_finite(value) ? value : 0;
    }
    sums(group, j, k) = scale * sum;
  }
};

/// Takes its mean from each column.
struct CentreColumns {
  Source from, means;
  Target centred;

  RAYSUM_HD void operator()(Index i, Index j, Index k) const {
    const float value = from(i, j, k) - means(0, j, k);
    centred(i, j, k) = is_finite(value) ? value : 0;
  }
};

/// Over (1, row, view).
struct MirrorMargins {
  Target centred;

  RAYSUM_HD void operator()(Index /*one*/, Index row, Index view) const {
    float* const line = &centred(view, row, 0);
    const Index last = centred.extent.k - 1;
    for (Index k = 1; k <= kRingMargin; ++k) {
      line[-k] = line[k];
      line[last + k] = line[last - k];
    }
  }
};

/// Over (group, row, column): how the centred values change from view to view.
struct SumVariations {
  /// The size of a value; how far a step lies from the median of five; the square of a step.
  enum Kind { kVariation, kJump, kSquaredStep, kKinds };
  Source centred;
  Target sums;

  RAYSUM_HD void operator()(Index group, Index j, Index k) const {
    const Index rows = centred.extent.j;
    float variation = 0;
    float jump = 0;
    float square = 0;
    RAYSUM_UNROLL_GROUP
    for (int n = 0; n < kGroupViews; ++n) {
      const GroupView each = view_in_group(group, n, centred.extent.i);
      const float* const at = &centred(each.view, j, k);
      const float step = at[1] - at[0];
      variation += each.counts * fabsf(at[0]);
      jump += each.counts * fabsf(step - median(step, at[-1] - at[-2], at[0] - at[-1], at[2] - at[1], at[3] - at[2]));
      square += each.counts * step * step;
    }
    sums(group, kVariation * rows + j, k) = variation;
    sums(group, kJump * rows + j, k) = jump;
    sums(group, kSquaredStep * rows + j, k) = square;
  }

  static RAYSUM_HD float median(float value, float a, float b, float c, float d) {
    const float one = greater(lesser(a, b), lesser(c, d));
    const float other = lesser(greater(a, b), greater(c, d));
    return clamped(value, lesser(one, other), greater(one, other));
  }
};

/// Over (group, row, column): one round of a robust fit of each step. The views in which an edge of the object passes
/// lie far from the usual step, and get little weight.
struct SumStepMoments {
  /// Weighted sums of 1, of the step's error e, of the level x, of the step s across three columns, and of products.
  enum Kind { k1, kE, kX, kS, kEE, kEX, kXX, kES, kKinds };
  /// The weight is a quarter at an error whose square is this many variances.
  static constexpr float kVariances = 12;

  Source centred, usual, variance;
  Target sums;

  RAYSUM_HD void operator()(Index group, Index j, Index k) const {
    const Index rows = centred.extent.j;
    const float step = usual(0, j, k);
    const float reach = kVariances * variance(0, j, k) + FLT_MIN;
    float w = 0, we = 0, wx = 0, ws = 0, wee = 0, wex = 0, wxx = 0, wes = 0;  // NOLINT(readability-isolate-*)
    RAYSUM_UNROLL_GROUP
    for (int n = 0; n < kGroupViews; ++n) {
      const GroupView each = view_in_group(group, n, centred.extent.i);
      const float* const at = &centred(each.view, j, k);
      const float e = at[1] - at[0] - step;
      const float x = (at[0] + at[1]) / 2;
      const float s = at[2] - at[-1];
      // The bound keeps the products from becoming subnormal, which is slow on a CPU.
      const float root = greater(reach / (reach + e * e), 1e-5F);
      const float weight = each.counts * root * root;
      w += weight;
      we += weight * e;
      wx += weight * x;
      ws += weight * s;
      wee += weight * e * e;
      wex += weight * e * x;
      wxx += weight * x * x;
      wes += weight * e * s;
    }
    sums(group, k1 * rows + j, k) = w;
    sums(group, kE * rows + j, k) = we;
    sums(group, kX * rows + j, k) = wx;
    sums(group, kS * rows + j, k) = ws;
    sums(group, kEE * rows + j, k) = wee;
    sums(group, kEX * rows + j, k) = wex;
    sums(group, kXX * rows + j, k) = wxx;
    sums(group, kES * rows + j, k) = wes;
  }
};

/// What the views say of each step. Channel 0 is about the columns' offsets, and channel 1 about their gains.
struct StepFit {
  Target usual, variance;  ///< Of the centred step.
  Target steps;            ///< The step itself, and how it grows with the level. Both hold the object and the faults.
  Target errors;           ///< The variances of those estimates.
  Target texture;          ///< The deviation of the object's slope over the views, without the noise.
  Target level, range;     ///< The mean and the deviation of the centred levels that the fit has seen.
};

/// Over (1, row, column), after `SumStepMoments`.
struct FitSteps {
  /// A gain is halved where the levels' variance is only this many times that of the errors.
  static constexpr float kDamping = 9;
  /// Gains fade out between these. They come from a sharp edge that moves, since broken columns are already repaired.
  static constexpr float kLargeGain = 0.3F, kImpossibleGain = 0.5F;

  Source moments, means;
  StepFit fit;
  float views;

  RAYSUM_HD void operator()(Index /*one*/, Index j, Index k) const {
    using Moments = SumStepMoments;
    const float scale = 1 / moments(Moments::k1, j, k);
    const float e = moments(Moments::kE, j, k) * scale;
    const float x = moments(Moments::kX, j, k) * scale;
    const float ee = greater(moments(Moments::kEE, j, k) * scale - e * e, 0.F);
    const float xx = greater(moments(Moments::kXX, j, k) * scale - x * x, 0.F);
    const float ex = moments(Moments::kEX, j, k) * scale - e * x;
    // Noise adds as much to this step as it takes from its neighbours, so it leaves no trace in this covariance.
    const float es = (moments(Moments::kES, j, k) - e * moments(Moments::kS, j, k)) * scale;

    const float rounding = kRoundingShare * (fabsf(means(0, j, k)) + fabsf(x));
    const float unexplained = greater(ee - ex * (ex / (xx + FLT_MIN)), 0.F);
    const float leverage = xx + kDamping * unexplained + rounding * rounding + FLT_MIN;
    const float gain = ex / leverage;
    const float usual = fit.usual(0, j, k) + e;
    fit.usual(0, j, k) = usual;
    fit.variance(0, j, k) = ee;
    fit.steps(0, j, k) = usual + (means(0, j, k + 1) - means(0, j, k));
    fit.steps(1, j, k) = gain * clamped((kImpossibleGain - fabsf(gain)) / (kImpossibleGain - kLargeGain), 0.F, 1.F);
    fit.errors(0, j, k) = unexplained / views;
    fit.errors(1, j, k) = unexplained / leverage / views;
    fit.texture(0, j, k) = sqrtf(greater(es, 0.F));
    fit.level(0, j, k) = x;
    fit.range(0, j, k) = sqrtf(xx);
  }
};

/// Puts the means back, less the faults: an offset in channel 0, and a gain in channel 1.
struct SubtractFaults {
  /// A gain is not extrapolated beyond this many deviations of the levels that it was fitted to.
  static constexpr float kRanges = 3;
  Source in, centred, means, faults, level, range;
  Target out;

  RAYSUM_HD void operator()(Index i, Index j, Index k) const {
    const float given = in(i, j, k);
    const float value = centred(i, j, k);
    const float limit = kRanges * range(0, j, k);
    const float fault = faults(0, j, k) + faults(1, j, k) * clamped(value - level(0, j, k), -limit, limit);
    const float result = value + means(0, j, k) - fault;
    out(i, j, k) = is_finite(result - given) ? result : given;  // Absurd values overflow the fit.
  }
};

}  // namespace raysum::detail
