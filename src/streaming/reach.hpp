#pragma once

#include <array>
#include <vector>

#include "src/streaming/mapping.hpp"

namespace raysum::detail {

/// Finds the pixels that some voxels project to, and the voxels that some pixels see. A result may be empty, or larger
/// than it need be. With a `step` above 1 it looks at every `step`-th view only, which gives an estimate.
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
  struct View {
    Perspective perspective;
    std::array<double, 3> voxel_margins;  // how many voxels from a ray a voxel with a weight can be, along x, y and z
  };

  Mapping mapping_;
  std::vector<View> views_;
  double rays_[2] = {};           // the rays of a pixel, along a column and along a row
  double pixel_margins_[2] = {};  // how many rays from a pixel's centre that ray can be
};

}  // namespace raysum::detail
