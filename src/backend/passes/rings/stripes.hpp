// Stripes in a profile, which is the running sum of the fitted steps. It holds the columns' faults, what of the object
// stands still, and a smooth trace of what moves. Indices are (channel, row, column).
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
    roughness(i, j, k) = 0.9F * bend + kRounding * fabsf(at[1]);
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

/// A profile as the sum of a trend, a base and peaks. The trend follows the running median of the steps, and the base
/// is the running median of the rest. So the base is level, but for the edges of an object that stands still.
struct ProfileParts {
  Source trend_steps, base, peaks;
};

/// Takes from the profile each run of `peaks` with one sign, as far as it is a stripe. Its first column does the work.
struct RemovePeaks {
  ProfileParts parts;
  Source errors, texture;
  Typical roughness;
  Target profile;
  bool is_wide;  ///< Otherwise the peaks are of one or two columns, which the object hardly has.

  struct Peak {
    Index first, last;            ///< Of the run.
    Index first_high, last_high;  ///< Of the part above a fifth of its height.
    float height, area;
    float sharpness;  ///< The lesser of its steepest rise and its steepest fall.
  };

  [[nodiscard]] RAYSUM_HD float size(Index row, Index k) const { return fabsf(parts.peaks(0, row, k)); }

  [[nodiscard]] RAYSUM_HD int sign(Index row, Index k) const {
    if (k < 0 || k >= profile.extent.k || !(size(row, k) > roughness(0, row, k) / 2)) return 0;
    return parts.peaks(0, row, k) > 0 ? 1 : -1;
  }

  RAYSUM_HD void operator()(Index /*one*/, Index row, Index first) const {
    const int own = sign(row, first);
    if (own == 0 || sign(row, first - 1) == own) return;
    Index last = first;
    while (sign(row, last + 1) == own) ++last;
    const Peak peak = measured(row, first, last);
    const float rough = roughness(0, row, first);
    const float clear = ramp(peak.height, (is_wide ? 6 : 4) * rough, (is_wide ? 9 : 6) * rough);
    if (!(clear > 0)) return;
    const float trust = clear * returns_to_level(row, peak) * is_in_all_views(row, peak) * is_no_rod(row, peak);
    for (Index k = first; k <= last; ++k) profile(0, row, k) -= trust * parts.peaks(0, row, k);
  }

  [[nodiscard]] RAYSUM_HD Peak measured(Index row, Index first, Index last) const {
    Peak peak{first, last, first, last, 0, 0, 0};
    float rise = size(row, first);
    float fall = size(row, last);
    for (Index k = first; k <= last; ++k) {
      peak.height = greater(peak.height, size(row, k));
      peak.area += size(row, k);
      const float step = size(row, lesser(k + 1, last)) - size(row, k);
      rise = greater(rise, step);
      fall = greater(fall, -step);
    }
    peak.sharpness = lesser(rise, fall);
    while (size(row, peak.first_high) < peak.height / 5) ++peak.first_high;
    while (size(row, peak.last_high) < peak.height / 5) --peak.last_high;
    return peak;
  }

  /// The wall of a tube is a peak too, but has air on one side and the tube on the other.
  [[nodiscard]] RAYSUM_HD float returns_to_level(Index row, const Peak& peak) const {
    const Index first = peak.first_high - (is_wide ? 3 : 2);
    const Index last = peak.last_high + (is_wide ? 3 : 2);
    const Bounds slopes = bounds_of(parts.trend_steps, row, first, last - 1);
    const float rise = bounds_of(parts.base, row, first, last).width();
    float edge = rise + (is_wide ? slopes.width() / 2 : 0) - roughness(0, row, peak.first);
    // At an end of the detector only one side can be seen, which must then be level.
    if (peak.first == 0 || peak.last + 1 == profile.extent.k) {
      if (is_wide) return 0;
      edge = 3 * (rise + greater(slopes.most, -slopes.least));
    }
    return ramp(peak.height, 2.5F * greater(edge, 0.F), 4 * greater(edge, 0.F));
  }

  /// Parts of the object leave peaks where they turn round, and close to the axis. Their slopes vary with the view.
  [[nodiscard]] RAYSUM_HD float is_in_all_views(Index row, const Peak& peak) const {
    const Index first = peak.first_high - 1;
    const Index last = peak.last_high;
    const float error = sqrtf(bounds_of(errors, row, first, last).most * static_cast<float>(last - first));
    const float inside = bounds_of(texture, row, first, last).most;
    const float outside = 1.5F * greater(bounds_of(texture, row, first - 3, first - 2).most,
                                         bounds_of(texture, row, last + 2, last + 3).most);
    const float motion = sqrtf(greater(inside * inside - outside * outside, 0.F)) * (is_wide ? 1 : 0.1F);
    const float sharp = is_wide ? ramp(peak.sharpness, 0.45F * inside, 0.8F * inside) : 1;
    return ramp(peak.height, 3 * error, 5 * error) * ramp(peak.height, 7 * motion, 11 * motion) * sharp;
  }

  /// A rod or a bore on the axis stays if it has just the shape of a disc's projection, or if it is rounded and takes
  /// more of the beam than a speck of dust would.
  [[nodiscard]] RAYSUM_HD float is_no_rod(Index row, const Peak& peak) const {
    const auto count = static_cast<float>(peak.last_high - peak.first_high + 1);
    if (count < 3) return 1;
    float centre = 0;
    float square = 0;
    float high_mean = 0;
    for (Index k = peak.first; k <= peak.last; ++k) {
      const auto x = static_cast<float>(k - peak.first);
      centre += size(row, k) / peak.area * x;
      square += size(row, k) / peak.area * x * x;
      high_mean += peak.first_high <= k && k <= peak.last_high ? size(row, k) / count : 0;
    }
    const float radius = 2 * sqrtf(greater(square - centre * centre - 1.F / 24, 1e-3F));
    float off_disc = 0;
    float off_flat = 0;
    for (Index k = peak.first; k <= peak.last; ++k) {
      const float x = static_cast<float>(k - peak.first) - centre;
      const float share = share_of_disc((x + 0.5F) / radius) - share_of_disc((x - 0.5F) / radius);
      off_disc += fabsf(size(row, k) / peak.area - share);
      off_flat += fabsf(size(row, k) - (peak.first_high <= k && k <= peak.last_high ? high_mean : 0)) / peak.area;
    }
    return off_flat < off_disc ? 1 : ramp(off_disc, 0.05F, 0.08F) * (1 - ramp(peak.height, 0.15F, 0.25F));
  }

  /// The share of the unit disc that lies between its middle and x.
  static RAYSUM_HD float share_of_disc(float x) {
    const float t = clamped(x, -1.F, 1.F);
    return (t * sqrtf(greater(1 - t * t, 0.F)) + asinf(t)) / 3.14159265F;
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
