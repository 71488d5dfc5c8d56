// Where rows of voxels land on a detector, for the interpolating back projection.
//
// A voxel's "landing" is the projection of its centre, as a fractional row and column, together with its weight there.
#pragma once

#include <array>

#include "src/cpu/common/bricks.hpp"

namespace raysum::detail::cpu {

inline constexpr int kMaxLandings = 64;

/// The landings of a row of voxels. Rows and columns count from the start of a window.
struct alignas(64) Landings {
  double row[kMaxLandings];
  double col[kMaxLandings];
  double weight[kMaxLandings];  ///< 0 behind the source.
};

/// Positive if a landing has a share of any of `cols` columns. Landings far outside are clamped to a column beyond the
/// edge. The 1e-7 rules those out in spite of rounding, since even a weight near 0 would let a NaN through.
RAYSUM_HD double edge_distance(double col, double cols) { return lesser(col + 1, cols - col) - 1e-7; }

/// Computes the landings in one view, for the voxels of the brick whose shadow is `window`.
class LandingCalculator {
 public:
  LandingCalculator(InstructionSet instructions, const Geometry& geometry, int view, const Window& window);

  /// Lands `count` voxels, from `first` on along `axis`. Columns beyond the window may come out as -1 or its width.
  [[gnu::noinline]] void land(const std::array<int, 3>& first, int axis, int count, Landings& landings) const;

 private:
  static constexpr int kNodes = 8;
  using Nodes = std::array<double, kNodes>;

  void fit_arc();
  void bend(int count, Landings& landings) const;

  InstructionSet instructions_;
  Window window_;
  Perspective view_;

  // A curved detector needs atan and asin, which do not vectorise. Within the window, polynomials in Newton's form
  // stand in for them: of the ratio of across to depth, they give the column and the detector's depth there.
  bool fitted_ = false;
  double least_ = 0, most_ = 0;
  Nodes nodes_{}, col_terms_{}, depth_terms_{};
};

}  // namespace raysum::detail::cpu
