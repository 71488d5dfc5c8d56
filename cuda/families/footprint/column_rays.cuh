// Where the pixels of one column of the real detector lie along z of a virtual one.
#pragma once

#include "cuda/families/footprint/line_means.cuh"
#include "src/geometry/virtual_detector.hpp"

namespace raysum::detail::gpu::footprints {

/// Some neighbouring pixels in the order of z, in float32. Pixel i is in the row `row + i step`.
struct ColumnPixels {
  int row, step, count;
  Edge start;
  float rise, bend;
  bool interpolates;
  float first_factor;
  float slope[2], slope_rise[2];  ///< Of the ray in world lengths, against the planes' normal.

  [[nodiscard]] __device__ Edge edge(int i) const {
    const auto rows = static_cast<float>(i);
    return {start.whole, start.rest + rows * rise * reciprocal(1 + rows * bend)};
  }

  [[nodiscard]] __device__ float factor(int i) const {
    const float rows = static_cast<float>(i) + 0.5F;
    const float per_w = reciprocal(1 + rows * bend);
    const float y = slope[0] + rows * per_w * slope_rise[0];
    const float z = slope[1] + rows * per_w * slope_rise[1];
    return first_factor * (interpolates ? per_w : quick_sqrt(1 + y * y + z * z));
  }
};

/// The rays of some rows of a column.
class ColumnRays {
 public:
  __device__ ColumnRays(const VirtualDetector& detector, int column, Range rows)
      : detector_(detector), column_(column), rows_(rows), ray_(detector.first_ray(column)) {
    const double top = z_of(rows.begin - 0.5);
    const double bottom = z_of(rows.end - 0.5);
    low_ = lesser(top, bottom);
    high_ = greater(top, bottom);
  }

  /// Those of `nz` lines of cells that count for them.
  [[nodiscard]] __device__ Range lines(int nz) const {
    return {static_cast<int>(clamped<double>(low_ - 1, 0, nz)), static_cast<int>(clamped<double>(high_ + 2, 0, nz))};
  }

  /// The pixels for which these lines count, but one at least. Their edges are counted from the first line, and their
  /// factors are taken times `gain`.
  [[nodiscard]] __device__ ColumnPixels near(Range lines, bool interpolates, double gain) const {
    const CellRay& v = detector_.v;
    ColumnPixels pixels;
    pixels.step = v.z * ray_.w > ray_.z * v.w ? 1 : -1;
    pixels.row = row_at(lines.begin - 1.);
    pixels.count = abs(row_at(lines.end + 1.) - pixels.row) + 1;
    const double edge = pixels.row - 0.5 * pixels.step;
    const double per_w = 1 / (ray_.w + edge * v.w);
    const double at[2] = {(ray_.y + edge * v.y) * per_w, (ray_.z + edge * v.z) * per_w};
    const double rise[2] = {(v.y - at[0] * v.w) * per_w * pixels.step, (v.z - at[1] * v.w) * per_w * pixels.step};
    pixels.start = edge_at(at[1] - lines.begin);
    pixels.rise = static_cast<float>(rise[1]);
    pixels.bend = static_cast<float>(v.w * per_w * pixels.step);
    pixels.interpolates = interpolates;
    const double(&lengths)[3] = detector_.lengths;
    pixels.first_factor =
        static_cast<float>(gain * (interpolates ? detector_.interpolating_factor(column_) * per_w : lengths[0]));
    const double per_length = 1 / lengths[0];
    for (int k = 0; k < 2; ++k) {
      const double ratio = lengths[k + 1] * per_length;
      pixels.slope[k] = static_cast<float>(ratio * (detector_.drift[k] + at[k] * detector_.growth));
      pixels.slope_rise[k] = static_cast<float>(ratio * rise[k] * detector_.growth);
    }
    return pixels;
  }

 private:
  [[nodiscard]] __device__ double z_of(double row) const {
    return (ray_.z + row * detector_.v.z) / (ray_.w + row * detector_.v.w);
  }

  // The nearest.
  [[nodiscard]] __device__ int row_at(double z) const {
    const double inner = clamped(z, low_, high_);
    const double row = (ray_.z - inner * ray_.w) / (inner * detector_.v.w - detector_.v.z);
    return static_cast<int>(clamped<double>(row + 0.5, rows_.begin, rows_.end - 1));
  }

  const VirtualDetector& detector_;
  int column_;
  Range rows_;
  CellRay ray_;
  double low_, high_;  // z at their outer edges
};

}  // namespace raysum::detail::gpu::footprints
