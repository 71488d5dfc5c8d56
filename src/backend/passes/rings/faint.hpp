// The faint faults that every column has, in what the strong stripes leave of a profile. Indices are (channel, row,
// column).
#pragma once

#include "src/backend/passes/rings/lines.hpp"
#include "src/backend/passes/rings/mirror.hpp"

namespace raysum::detail {

/// One level of a wavelet transform without decimation: what the filter (1, 4, 6, 4, 1) / 16, with its taps `spacing`
/// apart, takes from a profile. Beyond its ends, a profile is mirrored at the end's value and so keeps its slope.
struct TakeDetail {
  Source profile;
  Target detail, size;
  Index spacing;

  [[nodiscard]] RAYSUM_HD float at(Index i, Index j, Index k) const {
    const Index cols = profile.extent.k;
    return 2 * profile(i, j, clamped<Index>(k, 0, cols - 1)) - profile(i, j, mirrored(k, cols));
  }

  RAYSUM_HD void operator()(Index i, Index j, Index k) const {
    const float near = at(i, j, k - spacing) + at(i, j, k + spacing);
    const float far = at(i, j, k - 2 * spacing) + at(i, j, k + 2 * spacing);
    detail(i, j, k) = (10 * profile(i, j, k) - 4 * near - far) / 16;
    size(i, j, k) = fabsf(detail(i, j, k));
  }
};

/// The size of the finest detail less its mirror image, scaled so that independent faults keep theirs.
struct MeasureOddDetail {
  Source detail;
  Mirror mirror;
  Target size;

  RAYSUM_HD void operator()(Index i, Index j, Index k) const {
    const auto [before, past, is_seen] = mirror.image(j, k, detail.extent.k);
    size(i, j, k) = fabsf(detail(i, j, k));
    if (!is_seen) return;
    const float image = (1 - past) * detail(i, j, before) + past * detail(i, j, before + 1);
    // Neighbours mostly have opposite signs, so interpolation takes much of the image's variance.
    size(i, j, k) = fabsf(detail(i, j, k) - image) / sqrtf(2 - 3 * past * (1 - past));
  }
};

/// Over (1, 1, row), from 0 to 1: whether the columns around the axis differ by more than noise explains. It looks at
/// third differences, to which the smooth trace of the object adds little.
struct TestFaintFaults {
  static constexpr Index kColumns = 192;
  Source profile, errors;
  Mirror mirror;
  Target significance;

  RAYSUM_HD void operator()(Index /*one*/, Index /*one*/, Index row) const {
    const Index places = profile.extent.k - 3;
    const Index count = lesser(kColumns, places);
    const Index first = clamped<Index>(static_cast<Index>(mirror.axis(row)) - count / 2, 0, places - count);
    float sum = 0;
    for (Index k = first; k < first + count; ++k) sum += evidence(row, k);
    significance(0, row, 0) = ramp(sum / static_cast<float>(count), 1.25F, 1.5F);
  }

  /// Of the four columns from k on. Its mean is 1.0 to 1.1 for noise.
  [[nodiscard]] RAYSUM_HD float evidence(Index row, Index k) const {
    const float* const at = &profile(0, row, k);
    const float variance = (errors(0, row, k) + 4 * errors(0, row, k + 1) + errors(0, row, k + 2)) * 10 / 6 + FLT_MIN;
    const float size = lesser(fabsf(at[3] - 3 * at[2] + 3 * at[1] - at[0]) / sqrtf(variance), 2.5F);
    const auto [before, past, is_seen] = mirror.image(row, k + 3, profile.extent.k - 3);
    if (!is_seen) return size;
    // Concentric edges bend both sides alike, and do not count. Faults do so as often as they bend them unlike.
    const float* const image = &profile(0, row, before);
    const float likeness = bend(at) * ((1 - past) * bend(image) + past * bend(image + 1)) / variance;
    return size - greater(size - 1, 0.F) * (ramp(likeness, 0.5F, 1) - ramp(-likeness, 0.5F, 1));
  }

  static RAYSUM_HD float bend(const float* at) { return at[0] - at[1] - at[2] + at[3]; }
};

/// Wiener's filter for the faint faults that every column has. Their strength is the median over a wide stretch, less
/// what the fit's errors explain. Where there is more detail than that, it is the object's and stays.
struct AddFaintFaults {
  Source detail, errors, range, significance;
  Typical size, finest_size, odd_size, typical_error;
  Mirror mirror;
  Target faults;
  Index spacing;

  /// The variance of the faults in this detail.
  [[nodiscard]] RAYSUM_HD float strength(Index i, Index j, Index k) const {
    const float error = 0.2F * typical_error(i, j, k);
    const float own = 2.2F * size(i, j, k) * size(i, j, k) - error;
    const float whole = finest_size(i, j, k);
    // Concentric layers can fill the whole stretch with detail, but little of it is odd.
    const float unmatched = whole * ramp(odd_size(i, j, k), 0.3F * whole, 0.6F * whole);
    const float finest = 2.2F * unmatched * unmatched - error;
    // Independent faults have about 0.27 / spacing of the finest level's variance. Blurred ones have more.
    return greater(lesser(own, spacing > 1 ? 0.7F * finest / static_cast<float>(spacing) : finest), 0.F);
  }

  RAYSUM_HD void operator()(Index i, Index j, Index k) const {
    const Index cols = detail.extent.k;
    const auto scale = static_cast<float>(spacing);
    float energy = 0;
    for (Index n = k - 2 * spacing; n <= k + 2 * spacing; ++n) {
      const float value = detail(i, j, mirrored(n, cols));
      energy += value * value;
    }
    energy = energy / (4 * scale + 1) + 0.4F * scale * errors(i, j, k);
    // Wrong gains shift the columns' means too, by about as much as they change their range.
    const float most = i == 0 ? INFINITY : 4 * strength(0, j, k) / (range(0, j, k) * range(0, j, k) + FLT_MIN);
    // The slice magnifies a change the more, the closer it is to the axis. There the faults must be beyond doubt.
    const float trust = greater(significance(0, j, 0), ramp(mirror.distance(j, k, k), 32, 128));
    faults(i, j, k) +=
        trust * detail(i, j, k) * lesser(1.7F * lesser(strength(i, j, k), most) / (energy + FLT_MIN), 1.F);
  }
};

}  // namespace raysum::detail
