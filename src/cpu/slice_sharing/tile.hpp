#pragma once

#include <algorithm>

#include "src/cpu/buffer.hpp"
#include "src/cpu/slice_sharing/taps.hpp"

namespace raysum::detail::cpu {

/// The sums that one task owns: rows x cols outputs of `lanes` floats, padded to whole patches, and at first zero.
class Tile {
 public:
  Tile(int rows, int cols, int lanes)
      : rows_(rows), cols_(cols), lanes_(lanes), pitch_(padded(cols) * lanes), sums_(padded(rows) * pitch_) {
    std::fill_n(sums_.data(), padded(rows) * pitch_, 0.F);
  }

  [[nodiscard]] int rows() const { return rows_; }
  [[nodiscard]] int cols() const { return cols_; }
  [[nodiscard]] int lanes() const { return lanes_; }
  [[nodiscard]] float* at(int row, int col) const { return sums_.data() + row * pitch_ + Index{col} * lanes_; }

  /// The patch that starts at this output.
  [[nodiscard]] PatchSums patch(int row, int col) const { return {at(row, col), pitch_}; }

 private:
  static Index padded(int count) { return ceil_div<Index>(count, kPatchSide) * kPatchSide; }

  int rows_;
  int cols_;
  int lanes_;
  Index pitch_;
  Buffer sums_;
};

/// The pixels along a tile's side for about `rays` rays. A multiple of the patch, so that patches are the same rays in
/// tiles of any size, and results do not depend on it.
inline int pixels_for(int rays, int rays_per_pixel) {
  return std::max(rays / rays_per_pixel / kPatchSide, 1) * kPatchSide;
}

}  // namespace raysum::detail::cpu
