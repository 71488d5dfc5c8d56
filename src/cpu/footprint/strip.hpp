// Where a strip of the real detector lies on a virtual one.
#pragma once

#include <algorithm>
#include <cmath>

#include "src/cpu/footprint/means.hpp"
#include "src/geometry/geometry.hpp"

namespace raysum::detail::cpu::footprints {

/// Up to `kLanes` columns. Lanes past the last column repeat that.
class Strip {
 public:
  Strip(const VirtualDetector& detector, Operation operation, int rows, Range cols)
      : size_{detector.size[0], detector.size[1]},
        rows_(rows),
        cols_(cols.size()),
        interpolates_(interpolates(operation)),
        has_constant_w_(detector.v.w == 0) {
    for (int edge = 0; edge <= cols_; ++edge) {
      edges_[edge] = detector.column(cols.begin + edge - 0.5);
      is_upright_ = is_upright_ && std::abs(edges_[edge].slope) * size_[1] < kMaxRayShift;
    }
    const double longest = std::ranges::max(detector.lengths);
    const auto along = [&](int k, double cell, double w) {
      return static_cast<float>(detector.lengths[k + 1] / longest * (detector.drift[k] * w + detector.growth * cell));
    };
    across_planes_ = static_cast<float>(detector.lengths[0] / longest);
    const CellRay& v = detector.v;
    for (int lane = 0; lane < kLanes; ++lane) {
      const int j = cols.begin + std::min(lane, cols_ - 1);
      const CellRay first = detector.first_ray(j);
      const double scale = 1 / (first.w + middle_row() * v.w);
      const CellRay middle{(first.y + middle_row() * v.y) * scale, (first.z + middle_row() * v.z) * scale, 1};
      z_[lane] = middle.z;
      z_per_row_[lane] = v.z * scale;
      w_per_row_[lane] = v.w * scale;
      // A pixel is this high, over the w of both its edges.
      const double height = std::abs(v.z - middle.z * v.w) * scale;
      factor_[lane] = static_cast<float>((interpolates_ ? detector.interpolating_factor(j) * scale : longest) / height);
      along_[0][lane] = along(0, middle.y, 1);
      along_[1][lane] = along(1, middle.z, 1);
      along_per_row_[0][lane] = along(0, v.y * scale, v.w * scale);
      along_per_row_[1][lane] = along(1, v.z * scale, v.w * scale);
    }
    rises_ = z_per_row_[0] > z_[0] * w_per_row_[0];
  }

  /// Whether every line of cells has the same means in step 2.
  [[nodiscard]] bool is_upright() const { return is_upright_; }

  /// Step 2, for one column and the lines from n on. Lanes past the last line repeat that.
  void column_means(int col, int n, Means& means) const {
    CellLine left = edges_[col];
    CellLine right = edges_[col + 1];
    if (left.at - right.at > (right.slope - left.slope) * (n + 0.5)) std::swap(left, right);
    alignas(64) double low[kLanes];
    alignas(64) double high[kLanes];
#pragma omp simd
    for (int lane = 0; lane < kLanes; ++lane) {
      const double z = lesser(n + lane, size_[1] - 1) + 0.5;
      low[lane] = left.at + left.slope * z;
      high[lane] = right.at + right.slope * z;
      means.scale[lane] = 1 / static_cast<float>(high[lane] - low[lane]);
    }
    means.set_edges(low, high, size_[0]);
  }

  /// Step 3, with each pixel's factor. Calls `use(i, means)` for each row that any cell counts for.
  template <class Use>
  void for_rows(const Use& use) const {
    for (int first = 0; first < rows_; first += kLanes) {
      const int count = lesser(kLanes, rows_ - first);
      alignas(64) double edges[kLanes + 1][kLanes];
      for (int edge = 0; edge <= count; ++edge) find_edges(first + edge - 0.5 - middle_row(), edges[edge]);
      Means means[kLanes];
      for (int row = 0; row < count; ++row) {
        means[row].set_edges(edges[row + (rises_ ? 0 : 1)], edges[row + (rises_ ? 1 : 0)], size_[1]);
        find_scales(static_cast<float>(first + row - middle_row()), means[row].scale);
      }
      for (int row = 0; row < count; ++row) {
        if (means[row].first <= size_[1]) use(first + row, means[row]);
      }
    }
  }

 private:
  [[nodiscard]] double middle_row() const { return 0.5 * (rows_ - 1); }

  void find_edges(double row, double* edges) const {
    if (has_constant_w_) {
#pragma omp simd
      for (int lane = 0; lane < kLanes; ++lane) edges[lane] = z_[lane] + row * z_per_row_[lane];
      return;
    }
#pragma omp simd
    for (int lane = 0; lane < kLanes; ++lane) {
      // A division in float and one of Newton's steps take a third of the time of one in double.
      const double w = 1 + row * w_per_row_[lane];
      const double inverse = 1 / static_cast<float>(w);
      edges[lane] = (z_[lane] + row * z_per_row_[lane]) * (inverse * (2 - w * inverse));
    }
  }

  void find_scales(float row, float* scales) const {
#pragma omp simd
    for (int lane = 0; lane < kLanes; ++lane) {
      const auto w_per_row = static_cast<float>(w_per_row_[lane]);
      const float w = 1 + row * w_per_row;
      const float x = across_planes_ * w;
      const float y = along_[0][lane] + row * along_per_row_[0][lane];
      const float z = along_[1][lane] + row * along_per_row_[1][lane];
      const float length = interpolates_ ? 1 : std::sqrt(x * x + y * y + z * z);
      scales[lane] = factor_[lane] * length;
    }
    if (has_constant_w_) return;
#pragma omp simd
    for (int lane = 0; lane < kLanes; ++lane) {
      const auto w_per_row = static_cast<float>(w_per_row_[lane]);
      const float w = 1 + row * w_per_row;
      scales[lane] *= w - 0.25F * w_per_row * w_per_row / w;
    }
  }

  int size_[2];
  int rows_, cols_;
  bool interpolates_;
  bool has_constant_w_;  // along a column, which spares each row its divisions
  bool is_upright_ = true;
  bool rises_;  // z grows from row to row
  CellLine edges_[kLanes + 1];

  // Rows count from the middle one, where rays are scaled to w = 1. Lengths are scaled to at most 1. So floats hold the
  // parts of `length_at` and `interpolating_factor` in any unit.
  double z_[kLanes], z_per_row_[kLanes], w_per_row_[kLanes];
  float factor_[kLanes];
  float across_planes_;
  float along_[2][kLanes], along_per_row_[2][kLanes];
};

}  // namespace raysum::detail::cpu::footprints
