// What is concentric with the axis stands still like a fault, but shows on both sides of the axis as a mirror image.
// These passes find the column that a profile is most symmetric about. Indices are (channel, row, column).
#pragma once

#include "src/backend/passes/rings/lines.hpp"

namespace raysum::detail {

/// A profile's slopes, with the roots of their sizes. A rise then counts by its height, however steep it is.
struct TakeRootSlopes {
  Source profile;
  Target slopes;

  RAYSUM_HD void operator()(Index i, Index j, Index k) const {
    const Index last = profile.extent.k - 1;
    const float slope = (profile(i, j, lesser(k + 1, last)) - profile(i, j, greater<Index>(k - 1, 0))) / 2;
    slopes(i, j, k) = copysignf(sqrtf(fabsf(slope)), slope);
  }
};

/// The axis of each row, and the sum of the rises and falls that are mirrored about it.
struct Mirror {
  enum Kind { kTwiceAxis, kMatch, kKinds };
  Target found;  ///< Of (1, row, kind).

  [[nodiscard]] RAYSUM_HD float axis(Index row) const { return found(0, row, kTwiceAxis) / 2; }
  [[nodiscard]] RAYSUM_HD float match(Index row) const { return found(0, row, kMatch); }

  /// From the axis to the middle of these columns.
  [[nodiscard]] RAYSUM_HD float distance(Index row, Index first, Index last) const {
    return fabsf(static_cast<float>(first + last) / 2 - axis(row));
  }

  /// The image of a column lies between `before` and the next one, `past` beyond the first.
  struct Image {
    Index before;
    float past;
    bool is_seen;
  };

  [[nodiscard]] RAYSUM_HD Image image(Index row, Index k, Index cols) const {
    const float twice = found(0, row, kTwiceAxis);
    const Index before = static_cast<Index>(twice) - k;
    return {before, twice - floorf(twice), before >= 0 && before + 1 < cols};
  }
};

/// The places to try for the axis, in half columns: all from 0 on, or the `reach` on each side of an earlier result.
struct AxisCandidates {
  Mirror mirror;
  Index reach;

  [[nodiscard]] RAYSUM_HD Index first(Index row) const {
    return reach > 0 ? static_cast<Index>(rintf(2 * mirror.axis(row))) - reach : 0;
  }
};

/// Over (1, row, candidate): the sum of the rises and falls that are mirrored about each.
struct MatchMirrorImages {
  static constexpr int kLanes = 16;  ///< Separate sums let the CPU use its vectors.
  Source slopes;
  AxisCandidates candidates;
  Target matches;

  RAYSUM_HD void operator()(Index /*one*/, Index row, Index candidate) const {
    const Index twice = candidates.first(row) + candidate;
    const float* const line = &slopes(0, row, 0);
    const Index first = greater<Index>(twice - slopes.extent.k + 1, 0);
    const Index end = (twice + 1) / 2;
    float sums[kLanes] = {};
    Index k = first;
    for (; k + kLanes <= end; k += kLanes) {
      for (int n = 0; n < kLanes; ++n) sums[n] += line[k + n] * line[twice - k - n];
    }
    float sum = 0;
    for (; k < end; ++k) sum += line[k] * line[twice - k];
    for (const float part : sums) sum += part;
    matches(0, row, candidate) = -2 * sum;
  }
};

/// Over (1, 1, row).
struct FindMirror {
  Source matches;
  AxisCandidates candidates;
  bool sets_match;

  RAYSUM_HD void operator()(Index /*one*/, Index /*one*/, Index row) const {
    const float* const line = &matches(0, row, 0);
    Index best = 1;
    for (Index k = 2; k + 1 < matches.extent.k; ++k) best = line[k] > line[best] ? k : best;
    const float bend = 2 * line[best] - line[best - 1] - line[best + 1];
    const float shift = (line[best + 1] - line[best - 1]) / (2 * bend);
    const Target& found = candidates.mirror.found;
    found(0, row, Mirror::kTwiceAxis) =
        static_cast<float>(candidates.first(row) + best) + (fabsf(shift) <= 0.5F ? shift : 0);
    if (sets_match) found(0, row, Mirror::kMatch) = line[best];
  }
};

}  // namespace raysum::detail
