// Fitting a 2D fan beam to the slice-sharing kernels, whose slices are then the members of a batch.
#pragma once

#include <array>
#include <optional>
#include <span>
#include <vector>

#include "cuda/families/slice_sharing/tiling.hpp"

namespace raysum::detail::gpu {

/// Empty unless the beam is 2D, its detector flat or bent around the source, and the source well clear of the grid but
/// within 1e8 voxels.
std::optional<SliceStack> as_fan_stack(const Geometry& geometry, Operation operation);

/// The forward projection. It takes the views in groups of 16 with neighbouring sources. The rays of one heading of a
/// group are added up by a chain of sweeps, one after the other.
class FanTiling {
 public:
  FanTiling(const SliceStack& stack, Product product);

  [[nodiscard]] std::vector<AngleBlock<Sweep>> blocks(int streams, Index most_views) const;
  [[nodiscard]] std::vector<Fan> fans(const std::vector<int>& views) const;

 private:
  /// The rays of one heading of a view.
  struct Wedge {
    Range columns;
    Range planes;      ///< Those on which it may meet the grid.
    double low, high;  ///< Slopes.
    double gap;        ///< The least difference of two slopes.
  };

  using Chain = std::vector<Sweep>;

  [[nodiscard]] std::array<Wedge, kHeadings> wedges_of(const ConeRays& view) const;

  // These two take, and put in `Sweep::lines`, places in `order_`.
  [[nodiscard]] std::optional<Sweep> sweep_of(Range group, int heading, Range planes) const;
  [[nodiscard]] std::vector<Chain> chains_of(Range group, int heading) const;

  const SliceStack& stack_;
  SharingVariant variant_;
  std::vector<std::array<Wedge, kHeadings>> wedges_;
  std::vector<int> order_;
};

}  // namespace raysum::detail::gpu
