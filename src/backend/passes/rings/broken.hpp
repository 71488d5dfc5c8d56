// Broken columns: those that are stuck, flicker, answer nonlinearly, or are wrong in some of the views.
//
// The steps into and out of a run of them change from view to view far more than the steps beside it, and cancel in
// each view. The object's edges do not: they come to one side first, or leave the other at another level.
#pragma once

#include "src/backend/passes/rings/lines.hpp"
#include "src/backend/passes/rings/sweeps.hpp"

namespace raysum::detail {

/// The means of `SumVariations`.
struct Variations {
  /// A stuck column has under this share of its neighbours' variation.
  static constexpr float kStuck = 0.1F;
  /// A suspect step jumps this many times as much as its neighbours.
  static constexpr float kJumpy = 1.8F;

  Source of_columns, jumps;
  Typical typical_of_columns, typical_jumps;

  [[nodiscard]] RAYSUM_HD bool is_stuck(Index row, Index k) const {
    return of_columns(0, row, k) < kStuck * typical_of_columns(0, row, k);
  }
};

/// Over (1, row, step): 1 for a step that may lead into or out of a broken column, and else 0.
struct MarkSuspectSteps {
  Variations variations;
  Source means;
  Target suspect;

  RAYSUM_HD void operator()(Index /*one*/, Index j, Index k) const {
    const float limit = Variations::kJumpy * variations.typical_jumps(0, j, k) + kRoundingShare * fabsf(means(0, j, k));
    const bool is_jumpy = variations.jumps(0, j, k) > limit;
    suspect(0, j, k) = is_jumpy || variations.is_stuck(j, k) || variations.is_stuck(j, k + 1) ? 1 : 0;
  }
};

/// Columns `first` to `last` of one row, between two sound ones. The repair gives each suspect step the mean of them
/// all. That interpolates where all are suspect, and keeps the detail of a wide stripe where only its ends are.
struct BrokenRun {
  const float* suspect;
  Index first, last;

  [[nodiscard]] RAYSUM_HD float suspects() const {
    float count = 0;
    for (Index k = first - 1; k <= last; ++k) count += suspect[k];
    return count;
  }

  [[nodiscard]] RAYSUM_HD float suspect_sum(const float* line) const {
    float sum = 0;
    for (Index k = first - 1; k <= last; ++k) sum += suspect[k] * (line[k + 1] - line[k]);
    return sum;
  }

  /// The mean of what the repair takes from these columns, if the suspect steps become `step`.
  [[nodiscard]] RAYSUM_HD float fault(const float* line, float step) const {
    float sum = 0;
    for (Index k = first - 1; k < last; ++k)
      sum += suspect[k] * (line[k + 1] - line[k] - step) * static_cast<float>(last - k);
    return sum / static_cast<float>(last - first + 1);
  }

  /// The mean of the steps on both sides.
  [[nodiscard]] RAYSUM_HD float slope(const float* line) const {
    return (line[first - 1] - line[first - 2] + line[last + 2] - line[last + 1]) / 2;
  }

  RAYSUM_HD void repair(float* line) const {
    const float step = suspect_sum(line) / suspects();
    float before = line[first - 1];
    float fault = 0;
    for (Index k = first; k <= last; ++k) {
      fault += suspect[k - 1] * (line[k] - before - step);
      before = line[k];
      line[k] -= fault;
    }
  }
};

/// Over (1, row, column): the length of the shortest run of broken columns that begins here, or 0.
struct FindBrokenRuns {
  /// Fewer views than this may have seen a thin part of the object pass.
  static constexpr float kFewestViews = 12;
  /// At an end of the detector only the jump can tell, so it must be this many times its neighbours'.
  static constexpr float kJumpyAtEnd = 4;

  Source centred, means, suspect;
  Variations variations;
  Target lengths;
  Index widest;

  /// Means over the views. The misfit is how far the suspect steps are from cancelling.
  struct Evidence {
    float fault = 0, fault_squared = 0, fault_by_misfit = 0;
    float entry_squared = 0, exit_squared = 0, entry_by_exit = 0;
    float gap = 0;  ///< Between the columns on both sides.
  };

  RAYSUM_HD void operator()(Index /*one*/, Index row, Index first) const {
    const Index cols = lengths.extent.k;
    lengths(0, row, first) = 0;
    if (first > 0 && suspect(0, row, first - 1) == 0) return;
    bool is_stuck = true;
    for (Index last = first; last < lesser(first + widest, cols) && last - first + 1 < cols; ++last) {
      is_stuck = is_stuck && variations.is_stuck(row, last);
      if (last + 1 < cols && (suspect(0, row, last) == 0 || variations.is_stuck(row, last + 1))) continue;
      if (!is_broken(row, {&suspect(0, row, 0), first, last}, is_stuck)) continue;
      lengths(0, row, first) = static_cast<float>(last - first + 1);
      return;
    }
  }

  [[nodiscard]] RAYSUM_HD bool is_broken(Index row, const BrokenRun& run, bool is_stuck) const {
    const Source& jumps = variations.jumps;
    const Index first = run.first;
    const Index last = run.last;
    const Index reach = lesser<Index>(last - first + 1, 4);
    const float entry = extremes_of(jumps, row, first - 1, first - 1).most;
    const float exit = extremes_of(jumps, row, last, last).most;
    const Extremes levels = extremes_of(means, row, first - 1, last + 1);
    if (!(lesser(entry, exit) > kRoundingShare * greater(levels.most, -levels.least))) return false;
    if (first == 0 || last + 1 == lengths.extent.k) {
      const Index beside = first == 0 ? last + 1 : first - 4;
      return (is_stuck || first == last) &&
             (first == 0 ? exit : entry) > kJumpyAtEnd * extremes_of(jumps, row, beside, beside + 2).most;
    }
    const float before = first > 1 ? extremes_of(jumps, row, greater<Index>(first - 1 - reach, 0), first - 2).most : 0;
    const float after = last + 1 < jumps.extent.k ? extremes_of(jumps, row, last + 1, last + reach).most : 0;
    const float contrast = lesser(entry, exit) / (greater(before, after) + FLT_MIN);
    if (!(contrast > (is_stuck ? 0.7F : Variations::kJumpy))) return false;
    const float beside = lesser(variations.of_columns(0, row, first - 1), variations.of_columns(0, row, last + 1));
    if (is_stuck && extremes_of(variations.of_columns, row, first, last).most >= Variations::kStuck * beside)
      return false;

    const Evidence found = evidence(row, run);
    const auto views = static_cast<float>(centred.extent.i);
    const float share = found.fault * found.fault / found.fault_squared;  // of the views that have the fault
    if (!(share * views > lesser(kFewestViews, views / 2))) return false;
    if (is_stuck) return found.fault > (share > 1.F / 3 ? 0.35F : 1) * found.gap;

    const float* const mean = &means(0, row, 0);
    const bool has_no_edge = found.fault > 3.5F * fabsf(run.suspect_sum(mean) - run.suspects() * run.slope(mean));
    // A wider run can hold a whole pin as it turns round, so it must be clearer in one way or the other.
    const float clearness = last - first < 3 ? 1.1F : greater(1.1F, 6 / contrast);
    const bool cancels = found.fault_squared > clearness * found.fault_by_misfit;
    const bool ends_coincide = found.entry_by_exit > 0.5F * sqrtf(found.entry_squared) * sqrtf(found.exit_squared);
    // A pin that circles close to the axis moves within the run, and leaves its sum as it is.
    const bool changes_the_sum = found.fault > 0.15F * extremes_of(jumps, row, first - 1, last).most;
    return has_no_edge && cancels && ends_coincide && changes_the_sum;
  }

  [[nodiscard]] RAYSUM_HD Evidence evidence(Index row, const BrokenRun& run) const {
    const float suspects = run.suspects();
    const float share = 1 / static_cast<float>(centred.extent.i);
    Evidence mean;
    for (Index view = 0; view < centred.extent.i; ++view) {
      const float* const line = &centred(view, row, 0);
      const float sum = run.suspect_sum(line);
      const float fault = run.fault(line, sum / suspects);
      const float entry = line[run.first] - 2 * line[run.first - 1] + line[run.first - 2];
      const float exit = line[run.last] - 2 * line[run.last + 1] + line[run.last + 2];
      mean.fault += share * fabsf(fault);
      mean.fault_squared += share * fault * fault;
      mean.fault_by_misfit += share * fabsf(fault * (sum - suspects * run.slope(line)));
      mean.entry_squared += share * entry * entry;
      mean.exit_squared += share * exit * exit;
      mean.entry_by_exit += share * fabsf(entry * exit);
      mean.gap += share * fabsf(line[run.last + 1] - line[run.first - 1]);
    }
    return mean;
  }
};

/// Over (group, row, column). A run at an end of the detector repeats the column beside it.
struct RepairBrokenRuns {
  Source lengths, suspect;
  Target lines;

  RAYSUM_HD void operator()(Index group, Index row, Index first) const {
    if (lengths(0, row, first) == 0) return;
    const BrokenRun run{&suspect(0, row, 0), first, first + static_cast<Index>(lengths(0, row, first)) - 1};
    for (Index view = group * kGroupViews; view < lesser((group + 1) * kGroupViews, lines.extent.i); ++view) {
      float* const line = &lines(view, row, 0);
      if (first > 0 && run.last + 1 < lines.extent.k) {
        run.repair(line);
      } else {
        for (Index k = first; k <= run.last; ++k) line[k] = line[first > 0 ? first - 1 : run.last + 1];
      }
    }
  }
};

}  // namespace raysum::detail
