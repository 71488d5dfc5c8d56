// Stripes in a profile, which is the running sum of the fitted steps. It holds the columns' faults, what of the object
// stands still, and a smooth trace of what moves. This file has the flat stripes. Indices are
// (channel, row, column).
#pragma once

#include "src/backend/passes/rings/lines.hpp"
#include "src/backend/passes/rings/mirror.hpp"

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
  Mirror mirror;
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
      // Noise hides that a rod on the axis is round.
      const float caution = 2 - ramp(mirror.distance(row, first, last), 8, 16);
      const float error = caution * sqrtf(greater(errors(0, row, first - 1), errors(0, row, last)));
      const float lesser_jump = size - fabsf(entry.size + exit.size) / 2;
      const float trust = ramp(size, 1.6F * doubt, 2.4F * doubt) * ramp(size, 4 * rough, 7 * rough) *
                          ramp(lesser_jump, 4 * error, 6 * error);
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

}  // namespace raysum::detail
