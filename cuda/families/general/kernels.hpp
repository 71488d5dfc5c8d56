// The projections for any geometry, as the plans see them.
#pragma once

#include "cuda/families/common/band.hpp"
#include "cuda/families/common/brick.hpp"

namespace raysum::detail::gpu {

/// A warp takes 32 j. `wide_offsets` is for a band of 2^32 elements or more, which a single plane can be.
template <class View>
Kernel<BandArguments<View>> general_forward_kernel(bool wide_offsets);

enum class ParallelVariant {
  usual,
  tiny,
  one_row,    ///< For one slice and one row of rays that lie along it.
  in_double,  ///< For pixels so unlike the voxels that float32 cannot place a voxel among them.
};

RAYSUM_HD constexpr BrickShape parallel_brick(ParallelVariant variant) {
  if (variant == ParallelVariant::tiny) return {8, 4, 1};
  return variant == ParallelVariant::one_row ? BrickShape{32, 64, 1} : BrickShape{16, 16, 8};
}

inline constexpr int kParallelViews = 128;  ///< Views whose geometry a block works out at once.
inline constexpr unsigned kParallelSharedBytes = kParallelViews * 160;

Kernel<BrickArguments<Footprint<double>>> parallel_back_kernel(ParallelVariant variant);

RAYSUM_HD constexpr BrickShape cone_brick(Index slices) {
  return slices == 1 ? BrickShape{16, 16, 1} : BrickShape{8, 8, 4};
}

inline constexpr int kConeViews = 64;
inline constexpr unsigned kConeSharedBytes = kConeViews * 176;

Kernel<BrickArguments<ConeRays>> cone_back_kernel(bool interpolating);

}  // namespace raysum::detail::gpu
