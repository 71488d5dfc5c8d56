#pragma once

#include <vector>

#include "src/streaming/mapping.hpp"

namespace raysum::detail {

/// Which voxels and pixels of a mapping have weights with each other. A result may be empty, or larger than it need
/// be. With a `step` above 1 only that share of the views is looked at, which gives an estimate.
class Reach {
 public:
  explicit Reach(const Mapping& mapping);

  /// The part of `within` that meets the other region.
  [[nodiscard]] Region pixels(const Region& within, const Region& voxels, Index step = 1) const;
  [[nodiscard]] Region voxels(const Region& within, const Region& pixels, Index step = 1) const;

  /// The part of the input that adds to some of the output.
  [[nodiscard]] Region input(const Region& within, const Region& output, Index step = 1) const {
    return mapping_.is_back() ? pixels(within, output, step) : voxels(within, output, step);
  }

 private:
  Mapping mapping_;
  std::vector<Perspective> views_;
  double rays_[2] = {};           // of a pixel, along a column and along a row
  double voxel_margin_ = 0;       // how far from a ray a voxel can be
  double pixel_margins_[2] = {};  // and in rays, how far from a pixel's centre its projection
};

}  // namespace raysum::detail
