// Fitting the views of a slice stack to the tiles and windows of the slice-sharing kernels. What is fitted for a
// warpgroup also fits a warp, which takes over where a batch turns out to have few slices.
#pragma once

#include <vector>

#include "cuda/families/slice_sharing/kernels.hpp"
#include "src/geometry/slice_stack.hpp"

namespace raysum::detail::gpu {

/// Tensor cores round their sums towards zero, so a long run of steps would bias them.
inline constexpr int kMaxBand = 1024;

/// Starting a block and adding its sums to the projections takes about as long as this many steps.
inline constexpr double kBandOverhead = 16;
inline constexpr double kWarpgroupBandOverhead = 40;

/// Keeps rounding from putting one ray too many into a cell.
inline constexpr double kPitchMargin = 1 - 1e-6;

/// How far, in voxels, the rays of a tile and those of a block may drift apart, if cells have this pitch.
struct Room {
  double tile, window;

  Room(SharingVariant variant, double pitch)
      : tile(variant.usable_inputs() - 2 - variant.cell_rays() * pitch - kWindowMargin),
        window(variant.window() - variant.inputs() - (kRunRays - variant.cell_rays()) * pitch - 3 * kWindowMargin) {}
};

/// The forward projection of some views, whose place in `views` is their line.
template <class Item>
struct AngleBlock {
  struct Launch {
    Range items;
    int runs;
  };

  std::vector<int> views;
  std::vector<Item> items;
  std::vector<Launch> launches;  ///< In order.
};

/// Whether the rays of every view are near enough to one per voxel for the tiles.
bool has_fitting_rays(const SliceStack& stack, const Geometry& geometry);

/// Cuts `bundles` into at least `wanted` angle blocks of at most `most_views`, as far as they suffice.
std::vector<Range> block_ranges(int bundles, int wanted, Index most_views);

/// Blocks of one dominant axis each, for this many streams.
std::vector<AngleBlock<Bundle>> bundle_blocks(const SliceStack& stack, Product product, int streams, Index most_views);

/// How many combs must together hold the rays of a view, so that their teeth are wide enough apart for a tile.
int comb_stride(const StackView& view, Product product);

/// Those combs.
std::vector<Comb> make_combs(const StackView& view, int rays, int line, Product product);

}  // namespace raysum::detail::gpu
