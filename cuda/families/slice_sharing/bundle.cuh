// The rays that the tiles of a parallel forward projection hold.
#pragma once

#include "cuda/families/slice_sharing/kernels.hpp"
#include "cuda/support/device_math.cuh"

namespace raysum::detail::gpu {

/// What a block owns: one run of a bundle's cells over the launch's band of planes, in one group of slices.
struct BundleRun {
  const Bundle& bundle;
  int run;  ///< The block has nothing to do if the bundle has fewer.
  int group;
  int first_plane, planes;
  double half_band;  ///< From the first plane to the middle one.
};

__device__ __forceinline__ BundleRun run_of_block(const SharingForwardArguments<Bundle>& args) {
  BlockDigits block;
  const Bundle& bundle = args.items[block.next(args.item_count)];
  const int run = block.next(args.runs);
  const int first_plane = args.band_index * bundle.band;
  return {bundle,
          run,
          block.last(),
          first_plane,
          lesser(bundle.band, args.size[bundle.axis] - first_plane),
          0.5 * (bundle.band - 1)};
}

struct CellRay {
  int element;     ///< -1 where the place in the tile stays empty
  float position;  ///< from the start of its cell
};

/// Ray `rank` of a view in a cell. Neighbouring cells work out their common edge alike, so each ray is in one.
__device__ inline CellRay ray_in_cell(const Bundle::View& view, double middle, double first_position, double cell_width,
                                      int cell, int rank, int elements) {
  if (view.line < 0) return {-1, 0};
  const double origin = fma(middle, view.slope, view.origin);
  const double per_voxel = 1 / view.spacing;
  const auto edge = [&](int index) { return fma(static_cast<double>(index), cell_width, first_position) - origin; };
  const double a = ceil(edge(cell) * per_voxel);
  const double b = ceil(edge(cell + 1) * per_voxel);
  const double element = lesser(a, b) + rank;
  if (!(element < greater(a, b) && element >= 0 && element < elements)) return {-1, 0};
  return {static_cast<int>(element), static_cast<float>(fma(element, view.spacing, -edge(cell)))};
}

/// Adds a lane's sums to its rays. Output r belongs to the `Bundle::View` that `view_of(r)` gives.
template <class Tiles, class ViewOf>
__device__ __forceinline__ void add_to_rays(const Tiles& tiles, const SharingForwardArguments<Bundle>& args, int group,
                                            const int (&elements)[Tiles::kTiles][Tiles::kOutputs], ViewOf view_of) {
#pragma unroll
  for (int r = 0; r < Tiles::kOutputs; ++r) {
    const Index line = (Index{group} * args.lines + view_of(r).line) * args.elements;
#pragma unroll
    for (int t = 0; t < Tiles::kTiles; ++t) {
      if (elements[t][r] < 0) continue;
      float* const ray = args.projections + (line + elements[t][r]) * Tiles::kSlices;
#pragma unroll
      for (int q = 0; q < Tiles::kQuads; ++q) add_to(ray + Tiles::quad_slice(q), tiles.quad(t, r, q));
    }
  }
}

}  // namespace raysum::detail::gpu
