// Stripes in a profile, which is the running sum of the fitted steps. It holds the columns' faults, what of the object
// stands still, and a smooth trace of what moves. This file has the flat stripes and the faint ones. Indices are
// (channel, row, column).
#pragma once

#include "src/backend/passes/rings/lines.hpp"

namespace raysum::detail {

/// Over all columns but the last three: how rough a profile is. Its median is about the deviation of faults in every
/// column.
struct MeasureRoughness {
  Source profile;
  Target roughness;

  RAYSUM_HD void operator()(Index i, Index j, Index k) const {
    const float* const at = &profile(i, j, k);
    const float bend = lesser(fabsf(at[0] - 2 * at[1] + at[2]), fabsf(at[1] - 2 * at[2] + at[3]));
    roughness(i, j, k) = 0.9F * bend + kRoundingShare * fabsf(at[1]);
  }
};

/// Finds flat stripes of three or more columns: two lone steps that cancel. `lengths` and `heights` get them at their
/// first column. The object's own slope may be anything, as long as it is the same on both sides of each step.
struct FindFlatStripes {
  Source steps, errors;
  Typical roughness;
  Target lengths, heights;
  Index widest;

  struct Jump {
    float size, doubt;
  };

  [[nodiscard]] RAYSUM_HD Jump jump(Index row, Index k) const {
    const float* const at = &steps(0, row, k);
    const float most = greater(greater(at[-2], at[-1]), greater(at[1], at[2]));
    return {at[0] - (at[-1] + at[1]) / 2, most - lesser(lesser(at[-2], at[-1]), lesser(at[1], at[2]))};
  }

  RAYSUM_HD void operator()(Index /*one*/, Index row, Index first) const {
    lengths(0, row, first) = 0;
    const Index end = lesser(first + widest, steps.extent.k - 2);
    if (first < 3 || first + 2 >= end) return;
    const float rough = roughness(0, row, first);
    const Jump entry = jump(row, first - 1);
    if (fabsf(entry.size) <= 3 * rough) return;
    float best = 0;
    for (Index last = first + 2; last < end; ++last) {
      const Jump exit = jump(row, last);
      const float height = (entry.size - exit.size) / 2;
      const float size = fabsf(height);
      const float misfit = greater(entry.doubt + exit.doubt, 1.5F * fabsf(entry.size + exit.size));
      const float doubt = greater(misfit - 3 * rough, 0.F);
      const float error = sqrtf(greater(errors(0, row, first - 1), errors(0, row, last)));
      const float trust =
          ramp(size, 1.6F * doubt, 2.4F * doubt) * ramp(size, 4 * rough, 7 * rough) * ramp(size, 4 * error, 6 * error);
      if (!(trust > best)) continue;
      best = trust;
      lengths(0, row, first) = static_cast<float>(last - first + 1);
      heights(0, row, first) = trust * height;
    }
  }
};

struct RemoveFlatStripes {
  Source lengths, heights;
  Target profile;

  RAYSUM_HD void operator()(Index /*one*/, Index row, Index first) const {
    const auto length = static_cast<Index>(lengths(0, row, first));
    for (Index k = first; k < first + length; ++k) profile(0, row, k) -= heights(0, row, first);
  }
};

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

/// Wiener's filter for the faint faults that every column has. Their strength is the median over a wide stretch, less
/// what the fit's errors explain. Where there is more detail than that, it is the object's and stays.
struct AddFaintFaults {
  Source detail, errors, range;
  Typical size, finest_size, typical_error;
  Target faults;
  Index spacing;

  /// The variance of the faults in this detail.
  [[nodiscard]] RAYSUM_HD float strength(Index i, Index j, Index k) const {
    const float error = 0.2F * typical_error(i, j, k);
    const float own = 2.2F * size(i, j, k) * size(i, j, k) - error;
    const float finest = 2.2F * finest_size(i, j, k) * finest_size(i, j, k) - error;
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
    faults(i, j, k) += detail(i, j, k) * lesser(1.7F * lesser(strength(i, j, k), most) / (energy + FLT_MIN), 1.F);
  }
};

}  // namespace raysum::detail
