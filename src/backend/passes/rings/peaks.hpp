// Stripes of any shape, as the peaks that a running median leaves of a profile. Each test of a peak gives a trust from
// 0 to 1, so that a small change of the data is a small change of the result.
#pragma once

#include "src/backend/passes/rings/lines.hpp"
#include "src/backend/passes/rings/mirror.hpp"

namespace raysum::detail {

/// A profile as the sum of a trend, a base and peaks. The trend follows the running median of the steps, and the base
/// is the running median of the rest. So the base is level, but for the edges of an object that stands still.
struct ProfileParts {
  Source trend_steps, base, peaks;
  Index reach;  ///< Of the medians.
};

/// A run of values with one sign in a row of `ProfileParts::peaks`.
struct Peak {
  const float* values;
  Index first, last;
  Index first_high = first, last_high = last;  ///< Of the part above a fifth of its height.
  float height = 0, area = 0;
  float climb = 0;      ///< The sum of its rises, which is its height if it has one summit.
  float sharpness = 0;  ///< The lesser of its steepest rise and its steepest fall.

  RAYSUM_HD Peak(const float* row, Index from, Index to) : values(row), first(from), last(to) {
    float rise = 0;
    float fall = 0;
    for (Index k = first; k <= last + 1; ++k) {
      const float step = at(k) - at(k - 1);
      height = greater(height, at(k));
      area += at(k);
      climb += greater(step, 0.F);
      rise = greater(rise, step);
      fall = greater(fall, -step);
    }
    sharpness = lesser(rise, fall);
    while (at(first_high) < height / 5) ++first_high;
    while (at(last_high) < height / 5) --last_high;
  }

  [[nodiscard]] RAYSUM_HD float at(Index k) const { return first <= k && k <= last ? fabsf(values[k]) : 0; }
  [[nodiscard]] RAYSUM_HD bool is_high(Index k) const { return first_high <= k && k <= last_high; }
  [[nodiscard]] RAYSUM_HD Index high_columns() const { return last_high - first_high + 1; }

  /// From 0 to 1: whether it takes more of the beam than a speck of dust would. The object has no such single column.
  [[nodiscard]] RAYSUM_HD float tallness() const { return high_columns() > 1 ? ramp(height, 0.15F, 0.25F) : 0; }
};

/// What a peak looks like. Its distances from other shapes are shares of its area.
struct PeakShape {
  float off_disc = 0, off_flat = 0, off_mirror_image = 0;
  float skew = 0;

  RAYSUM_HD explicit PeakShape(const Peak& peak) {
    float centre = 0;
    float square = 0;
    float flat = 0;
    for (Index k = peak.first; k <= peak.last; ++k) {
      const auto x = static_cast<float>(k - peak.first);
      const float share = peak.at(k) / peak.area;
      centre += share * x;
      square += share * x * x;
      flat += peak.is_high(k) ? share / static_cast<float>(peak.high_columns()) : 0;
    }
    const float deviation = sqrtf(greater(square - centre * centre - 1.F / 24, 1e-3F));
    const float radius = 2 * deviation;  // of a disc with that deviation
    for (Index k = peak.first; k <= peak.last; ++k) {
      const float x = static_cast<float>(k - peak.first) - centre;
      const float share = peak.at(k) / peak.area;
      const float opposite = greater(-2.F, centre - x);
      const float past = opposite - floorf(opposite);
      const Index before = peak.first + static_cast<Index>(floorf(opposite));
      off_disc += fabsf(share - share_of_disc((x + 0.5F) / radius) + share_of_disc((x - 0.5F) / radius));
      off_flat += fabsf(share - (peak.is_high(k) ? flat : 0));
      off_mirror_image += fabsf(share - ((1 - past) * peak.at(before) + past * peak.at(before + 1)) / peak.area);
      skew += share * (x / deviation) * (x / deviation) * (x / deviation);
    }
  }

  /// The share of the unit disc that lies between its middle and x.
  static RAYSUM_HD float share_of_disc(float x) {
    const float t = clamped(x, -1.F, 1.F);
    return (t * sqrtf(greater(1 - t * t, 0.F)) + asinf(t)) / 3.14159265F;
  }
};

/// Takes each peak from the profile, as far as it is a stripe. Its first column does the work.
struct RemovePeaks {
  ProfileParts parts;
  Source errors, texture, means;
  Typical roughness;
  Mirror mirror;  ///< Only for wide peaks.
  Target profile;
  bool is_wide;  ///< Otherwise the peaks are of one or two columns, which the object hardly has.

  [[nodiscard]] RAYSUM_HD int sign(Index row, Index k) const {
    if (k < 0 || k >= profile.extent.k || !(fabsf(parts.peaks(0, row, k)) > roughness(0, row, k) / 2)) return 0;
    return parts.peaks(0, row, k) > 0 ? 1 : -1;
  }

  RAYSUM_HD void operator()(Index /*one*/, Index row, Index first) const {
    const int own = sign(row, first);
    if (own == 0 || sign(row, first - 1) == own) return;
    Index last = first;
    while (sign(row, last + 1) == own) ++last;
    const Peak peak(&parts.peaks(0, row, 0), first, last);
    const float rough = roughness(0, row, first);
    const float clear = ramp(peak.height, (is_wide ? 6 : 4) * rough, (is_wide ? 9 : 6) * rough);
    if (!(clear > 0)) return;
    const float trust = clear * returns_to_level(row, peak) * is_no_fringe(row, peak) * is_in_all_views(row, peak) *
                        is_no_object(row, peak) * (is_wide ? has_no_mirror_image(row, peak) : 1);
    for (Index k = first; k <= last; ++k) profile(0, row, k) -= trust * parts.peaks(0, row, k);
  }

  /// The wall of a tube is a peak too, but has air on one side and the tube on the other.
  [[nodiscard]] RAYSUM_HD float returns_to_level(Index row, const Peak& peak) const {
    const Index flank = is_wide ? greater<Index>(3, 2 * peak.high_columns() / 3) : 2;
    const Index first = peak.first_high - flank;
    const Index last = peak.last_high + flank;
    const Extremes slopes = extremes_of(parts.trend_steps, row, first, last - 1);
    const float rise = extremes_of(parts.base, row, first, last).width();
    float edge = rise + (is_wide ? slopes.width() / 2 : 0) - roughness(0, row, peak.first);
    // Inside a wall the line integrals fall with the root of the distance, so a wider median sees less of the edge.
    edge *= sqrtf(greater(static_cast<float>(parts.reach) / 11, 1.F));
    if (!is_wide) edge *= 1 + 3 * peak.tallness();  // The fringe of an edge can be several times as tall as the edge.
    // At an end of the detector only one side can be seen, which must then be level.
    if (peak.first == 0 || peak.last + 1 == profile.extent.k) {
      if (is_wide) return 0;
      edge = 3 * (rise + greater(slopes.most, -slopes.least));
    }
    return ramp(peak.height, 2.5F * greater(edge, 0.F), 4 * greater(edge, 0.F));
  }

  /// Phase contrast gives a wall that stands still tall peaks of both signs, and ripples beside them.
  [[nodiscard]] RAYSUM_HD float is_no_fringe(Index row, const Peak& peak) const {
    const Extremes around = extremes_of(parts.peaks, row, peak.first_high - 4, peak.last_high + 4);
    const float opposite = peak.values[peak.first] > 0 ? -around.least : around.most;
    const float largest = greater(around.most, -around.least);
    return ramp(peak.height / largest, 0.15F, 0.3F) *
           (1 - peak.tallness() * ramp(opposite / peak.height, 0.08F, 0.16F));
  }

  /// Parts of the object leave peaks where they turn round, and close to the axis. Their slopes vary with the view.
  [[nodiscard]] RAYSUM_HD float is_in_all_views(Index row, const Peak& peak) const {
    const Index first = peak.first_high - 1;
    const Index last = peak.last_high;
    const float error = sqrtf(extremes_of(errors, row, first, last).most * static_cast<float>(last - first));
    const float inside = extremes_of(texture, row, first, last).most;
    const float outside = 1.5F * greater(extremes_of(texture, row, first - 3, first - 2).most,
                                         extremes_of(texture, row, last + 2, last + 3).most);
    const float motion = sqrtf(greater(inside * inside - outside * outside, 0.F)) * (is_wide ? 1 : 0.1F);
    const float sharp = is_wide ? ramp(peak.sharpness, 0.45F * inside, 0.8F * inside) : 1;
    return ramp(peak.height, 4 * error, 6 * error) * ramp(peak.height, 7 * motion, 11 * motion) * sharp;
  }

  /// A shell around the axis leaves the same peak on its other side, and a rod on the axis is its own image.
  [[nodiscard]] RAYSUM_HD float has_no_mirror_image(Index row, const Peak& peak) const {
    const float own = peak.values[peak.first] > 0 ? 1 : -1;
    float shared = 0;
    for (Index k = peak.first; k <= peak.last; ++k) {
      const Mirror::Image image = mirror.image(row, k, profile.extent.k);
      if (!image.is_seen) continue;
      const float other = greater(own * peak.values[image.before], own * peak.values[image.before + 1]);
      shared += clamped(other, 0.F, peak.at(k));
    }
    const float on_axis = 1 - ramp(mirror.distance(row, peak.first_high, peak.last_high), 1.5F, 2.5F);
    // Without an object that is taller than the peak, the axis is a guess.
    return 1 - greater(ramp(shared / peak.area, 0.3F, 0.5F), on_axis) *
                   ramp(mirror.match(row), 2 * peak.height, 4 * peak.height);
  }

  /// A thin rod or bore on the axis stays if it has just the shape of a disc's projection. A tall rod or tube also
  /// stays if it is rounded or symmetric. A wall inside the object has one summit, and a tail on one side.
  [[nodiscard]] RAYSUM_HD float is_no_object(Index row, const Peak& peak) const {
    const bool is_thin = peak.high_columns() < 3;
    if (peak.last - peak.first < 2 || (is_thin && !is_wide)) return 1;
    const PeakShape shape(peak);
    const float tall = peak.tallness();
    const float rounded = ramp(shape.off_flat, 0.9F * shape.off_disc, 1.1F * shape.off_disc);
    const float noise = roughness(0, row, peak.first) * static_cast<float>(peak.last - peak.first + 1) / peak.area;
    const float rod = rounded * greater(tall, 1 - ramp(shape.off_disc - noise, 0.05F, 0.08F));
    const float tube = tall * ramp(shape.off_flat, 0.06F, 0.1F) * (1 - ramp(shape.off_mirror_image, 0.13F, 0.18F));
    const float wall = ramp(fabsf(shape.skew), 0.3F, 0.5F) * (1 - ramp(peak.climb / peak.height, 1.05F, 1.2F));
    const float round = is_thin ? 0 : greater(rod, tube);
    return 1 - greater(round > 0 ? round * may_be_axis(row, peak.first_high + peak.high_columns() / 2) : 0, wall);
  }

  /// The axis is not far from the stretch between the detector's middle and the mean view's centre of mass.
  [[nodiscard]] RAYSUM_HD float may_be_axis(Index row, Index column) const {
    const auto cols = static_cast<float>(means.extent.k);
    float mass = FLT_MIN;
    float moment = 0;
    for (Index k = 0; k < means.extent.k; ++k) {
      mass += greater(means(0, row, k), 0.F);
      moment += greater(means(0, row, k), 0.F) * static_cast<float>(k);
    }
    const float place = static_cast<float>(column) / cols;
    const float centre = moment / mass / cols;
    return 1 - ramp(fabsf(place - clamped(place, lesser(centre, 0.5F), greater(centre, 0.5F))), 0.1F, 0.13F);
  }
};

}  // namespace raysum::detail
