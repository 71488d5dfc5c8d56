// One row of the footprint model's matrix: a pixel's weights on the voxels, once for the host and the device.
#pragma once

#include "src/geometry/virtual_detector.hpp"

// Before a short loop that GCC would unroll, and then leave scalar.
#ifdef __CUDACC__
#define RAYSUM_KEEP_LOOP
#else
#define RAYSUM_KEEP_LOOP _Pragma("GCC unroll 1")
#endif

namespace raysum::detail {

/// Step 3 for one pixel: where its edges land along z, in cells, and its ray's length per plane.
struct PixelSpan {
  double top, bottom, length;

  /// `ray` is the `first_ray` of the pixel's column.
  RAYSUM_HD PixelSpan(const VirtualDetector& detector, const CellRay& ray, int row) {
    const CellRay& v = detector.v;
    const auto z_at = [&](double i) { return (ray.z + i * v.z) / (ray.w + i * v.w); };
    top = z_at(row - 0.5);
    bottom = z_at(row + 0.5);
    length = detector.length_at((ray.y + row * v.y) / (ray.w + row * v.w), z_at(row));
  }
};

/// The weights of one pixel in the slab of one virtual detector, which must outlive this. Slabs share no voxel.
/// The steps are those of virtual_detector.hpp.
class PixelFootprint {
 public:
  /// A cell is over half a voxel wide, so a voxel overlaps at most this many lines of cells.
  static constexpr int kLinesPerVoxel = 3;

  /// The voxels along y whose shares are computed side by side, in loops that vectorise.
  static constexpr int kRun = 8;
  using Run = float[kRun];

  /// `size` is that of the grid, along its own axes.
  RAYSUM_HD PixelFootprint(const VirtualDetector& detector, const int (&size)[3], int row, int col)
      : detector_(detector),
        voxels_{component(size, detector.axes[1]), component(size, detector.axes[2])},
        left_(detector.column(col - 0.5)),
        right_(detector.column(col + 0.5)),
        span_(detector, detector.first_ray(col), row) {
    find_cells();
    if (cells_[0].size() == 0 || cells_[1].size() == 0) return;
    find_planes();
    if (planes_.size() > 0 && fits_table()) fill_table();
  }

  /// The planes in which the pixel may have weights.
  [[nodiscard]] RAYSUM_HD Range planes() const { return planes_; }

  /// The ray's length per plane. A voxel's weight is its share times this.
  [[nodiscard]] RAYSUM_HD double length() const { return span_.length; }

  /// A bound on the number of voxels with a share, in all planes together.
  [[nodiscard]] Index most_voxels() const {
    Index count = 0;
    for (int plane = planes_.begin; plane < planes_.end; ++plane)
      count += Index{landing(0, plane).voxels.size()} * landing(1, plane).voxels.size();
    return count;
  }

  /// Calls `use(y, z, shares)` for runs of voxels from (y, z) on, which cover the pixel's cells in one of `planes()`.
  /// Shares may be 0, and are so beyond the grid. This is the transpose of step 1, first along y and then along z.
  template <class Use>
  RAYSUM_HD void for_each_run(int plane, Use use) const {
    const Landing along_y = landing(0, plane);
    const Landing along_z = landing(1, plane);
    for (int y = along_y.voxels.begin; y < along_y.voxels.end; y += kRun) {
      Run lines[kLines];
      int first_line = -kLines;
      for (int z = along_z.voxels.begin; z < along_z.voxels.end; ++z) {
        const int line = along_z.first_cell(z);
        if (line + kLinesPerVoxel > first_line + kLines) {
          first_line = line;
          spread_lines(along_y, y, first_line, lines);
        }
        const auto from = static_cast<float>(along_z.edge(z) - line);
        const auto to = static_cast<float>(along_z.edge(z + 1) - line);
        Run shares = {};
        for (int n = 0; n < kLinesPerVoxel; ++n) add_scaled(overlap(from, to, n), lines[line - first_line + n], shares);
        use(y, z, shares);
      }
    }
  }

  /// The sum of the squared weights in some of `planes()`.
  [[nodiscard]] RAYSUM_HD double squared_norm(Range planes) const {
    double sums[kRun] = {};
    for (int plane = planes.begin; plane < planes.end; ++plane) {
      for_each_run(plane, [&](int /*y*/, int /*z*/, const Run& shares) {
        RAYSUM_KEEP_LOOP
        for (int k = 0; k < kRun; ++k) sums[k] += shares[k] * shares[k];
      });
    }
    double sum = 0;
    for (const double part : sums) sum += part;
    return span_.length * span_.length * sum;
  }

 private:
  // The weights on the cells are the same in every plane, so a pixel of a few voxels keeps them in a table. A larger
  // one computes them where it needs them.
  static constexpr int kTableSide = 10;

  // The lines of cells that are spread along y at a time. With the table, they fit the 1 KB stack of a GPU's thread.
  static constexpr int kLines = 8;

  // How the pixel's cells lie on the voxels of one plane, along y or z. Cells count from the pixel's first.
  struct Landing {
    Range voxels;
    int cells;
    double start;  // of the first cell, in voxels
    double cells_per_voxel;

    // Where a voxel begins, in cells.
    [[nodiscard]] RAYSUM_HD double edge(int voxel) const { return (voxel - start) * cells_per_voxel; }
    [[nodiscard]] RAYSUM_HD int first_cell(int voxel) const {
      return clamped(static_cast<int>(edge(voxel)), 0, cells - 1);
    }
  };

  // The share of a cell that lies between two edges.
  RAYSUM_HD static float overlap(float from, float to, int cell) {
    return greater(lesser(to, static_cast<float>(cell + 1)) - greater(from, static_cast<float>(cell)), 0.F);
  }

  RAYSUM_HD static void add_scaled(float factor, const Run& run, Run& sums) {
    RAYSUM_KEEP_LOOP
    for (int k = 0; k < kRun; ++k) sums[k] += factor * run[k];
  }

  // Those of the unit intervals 0 to `count - 1` that overlap the one from `low` to `high`.
  RAYSUM_HD static Range covering(double low, double high, int count) {
    return {static_cast<int>(clamped<double>(low, 0, count)),
            static_cast<int>(std::ceil(clamped<double>(high, 0, count)))};
  }

  // The weight of a cell in the mean between two edges.
  RAYSUM_HD static double weight_in_mean(double from, double to, int cell) {
    const double rise = share_before(to - cell - 0.5) - share_before(from - cell - 0.5);
    return rise == 0 ? 0 : rise / (to - from);
  }

  RAYSUM_HD static double on_line(const CellLine& edge, int line) { return edge.at + edge.slope * (line + 0.5); }

  // A column's edges are straight, so they lie furthest out on the first or the last line.
  RAYSUM_HD void find_cells() {
    constexpr double kMargin = kCubicReach - 0.5;
    cells_[1] = covering(lesser(span_.top, span_.bottom) - kMargin, greater(span_.top, span_.bottom) + kMargin,
                         detector_.size[1]);
    const double corners[4] = {on_line(left_, cells_[1].begin), on_line(left_, cells_[1].end - 1),
                               on_line(right_, cells_[1].begin), on_line(right_, cells_[1].end - 1)};
    const double low = lesser(lesser(corners[0], corners[1]), lesser(corners[2], corners[3]));
    const double high = greater(greater(corners[0], corners[1]), greater(corners[2], corners[3]));
    cells_[0] = covering(low - kMargin, high + kMargin, detector_.size[0]);
  }

  // The cells must begin before the grid's end, and end after its beginning.
  RAYSUM_HD void find_planes() {
    planes_ = detector_.planes;
    for (int k = 0; k < 2; ++k) {
      const auto keep_edge_between = [&](int edge, double low, double high) {
        planes_ = steps_between(detector_.start[k] + edge * detector_.width,
                                detector_.drift[k] + edge * detector_.growth, low, high, planes_);
      };
      keep_edge_between(cells_[k].begin, -INFINITY, voxels_[k]);
      keep_edge_between(cells_[k].end, 0, INFINITY);
    }
  }

  [[nodiscard]] RAYSUM_HD bool fits_table() const { return greater(cells_[0].size(), cells_[1].size()) <= kTableSide; }

  RAYSUM_HD void fill_table() {
    for (int m = 0; m < cells_[0].size(); ++m) {
      for (int n = 0; n < cells_[1].size(); ++n) table_[m][n] = cell_weight(m, n);
    }
  }

  // Step 3 times step 2, for cell m of line n. Both count from the pixel's first.
  [[nodiscard]] RAYSUM_HD float cell_weight(int m, int n) const {
    const int line = cells_[1].begin + n;
    return static_cast<float>(weight_in_mean(span_.top, span_.bottom, line) *
                              weight_in_mean(on_line(left_, line), on_line(right_, line), cells_[0].begin + m));
  }

  [[nodiscard]] RAYSUM_HD Landing landing(int k, int plane) const {
    const double width = detector_.width_at(plane);
    const double start = detector_.start[k] + plane * detector_.drift[k] + cells_[k].begin * width;
    return {covering(start, start + cells_[k].size() * width, voxels_[k]), cells_[k].size(), start, 1 / width};
  }

  // For each line of cells from `first_line` on, finds its weights on the run of voxels from y on.
  RAYSUM_HD void spread_lines(const Landing& along_y, int y, int first_line, Run (&lines)[kLines]) const {
    const int voxels = lesser(along_y.voxels.end - y, int{kRun});
    const int first = along_y.first_cell(y);
    const int last = along_y.first_cell(y + voxels);
    const double start = along_y.edge(y) - first;
    Run from;
    Run to;
    RAYSUM_KEEP_LOOP
    for (int k = 0; k < kRun; ++k) {
      from[k] = static_cast<float>(start + lesser(k, voxels) * along_y.cells_per_voxel);
      to[k] = static_cast<float>(start + lesser(k + 1, voxels) * along_y.cells_per_voxel);
    }
    for (Run& line : lines) {
      for (float& weight : line) weight = 0;
    }
    const int count = lesser(cells_[1].size() - first_line, int{kLines});
    for (int m = first; m <= last; ++m) {
      Run overlaps;
      RAYSUM_KEEP_LOOP
      for (int k = 0; k < kRun; ++k) overlaps[k] = overlap(from[k], to[k], m - first);
      RAYSUM_NO_UNROLL
      for (int n = 0; n < count; ++n)
        add_scaled(fits_table() ? table_[m][first_line + n] : cell_weight(m, first_line + n), overlaps, lines[n]);
    }
  }

  const VirtualDetector& detector_;
  int voxels_[2];  // of the grid, along y and z
  CellLine left_, right_;
  PixelSpan span_;
  Range cells_[2];  // along y and z: a box around those with a weight
  Range planes_;
  float table_[kTableSide][kTableSide] = {};
};

}  // namespace raysum::detail
