// Slice-sharing projections of parallel beams on Hopper. Blocks own what they do in `forward.cu` and
// `back.cu`. A tile is 8 x 8 voxels, or the rays of all the views of a bundle that cross one cell.
#include "cuda/families/slice_sharing/bundle.cuh"
#include "cuda/families/slice_sharing/comb.cuh"
#include "cuda/families/slice_sharing/warpgroup_tiles.cuh"

namespace raysum::detail::gpu {
namespace {

using BlockStarts = TileStarts<kBlockTiles>;
using OwnStarts = TileStarts<WarpgroupTiles::kTiles>;

__global__ __launch_bounds__(kSharingThreads,
                             1) void warpgroup_forward(const __grid_constant__ SharingForwardArguments<Bundle> args) {
  using Tiles = WarpgroupTiles;
  static_assert(kRunRays == kBlockTiles * Tiles::kCellRays);
  const BundleRun own = run_of_block(args);
  const Bundle& bundle = own.bundle;
  if (own.run >= bundle.runs) return;

  const auto view_of = [&](int r) -> const Bundle::View& { return bundle.views[Tiles::output(r) / Tiles::kCellRays]; };

  int elements[Tiles::kTiles][Tiles::kOutputs];
  float positions[Tiles::kTiles][Tiles::kOutputs];
  float drift[Tiles::kOutputs];  // the ray's slope against its bundle's
  bool any_ray = false;
#pragma unroll
  for (int r = 0; r < Tiles::kOutputs; ++r) {
    const Bundle::View view = view_of(r);
    drift[r] = static_cast<float>(view.slope - bundle.slope);
#pragma unroll
    for (int t = 0; t < Tiles::kTiles; ++t) {
      const CellRay ray = ray_in_cell(view, own.first_plane + own.half_band, bundle.first_position,
                                      Tiles::kCellRays * bundle.pitch, own.run * kBlockTiles + Tiles::first_tile() + t,
                                      Tiles::output(r) % Tiles::kCellRays, args.elements);
      elements[t][r] = ray.element;
      positions[t][r] = ray.position - Tiles::middle_input();
      any_ray |= ray.element >= 0;
    }
  }
  if (__syncthreads_or(any_ray) == 0) return;

  Tiles tiles;
  run_steps<BlockStarts>(
      tiles, args.volume + Index{own.group} * args.size[0] * args.size[1] * Tiles::kSlices, own.planes,
      [&](int index) {
        const double depth = index - own.half_band;
        const double lag = bundle.spread * fabs(depth);  // of the hindmost ray
        const double width = Tiles::kCellRays * bundle.pitch;
        const double start = bundle.first_position + own.run * (kBlockTiles * width) + bundle.slope * depth - lag;
        const double first = floor(start);
        Step<BlockStarts> step{{{}, {static_cast<float>(depth), 0, 0, 0}}, {}};
        Floor cell{};
#pragma unroll
        for (int t = 0; t < kBlockTiles; ++t) {
          cell = split(fmaf(static_cast<float>(width), t, static_cast<float>(start - first)));
          step.place.tiles[t] = Tiles::start_at(index, cell, static_cast<float>(-lag));
        }
        step.window = window_of_plane(args.size, bundle.axis, own.first_plane + index, index < own.planes, first,
                                      Tiles::window_count(cell.whole));
        return step;
      },
      [&](const OwnStarts& place, const float* /*window*/) {
        const float depth = place.rates.x;
        tiles.add(place.tiles, 1, [&](int t, int r) { return fmaf(drift[r], depth, positions[t][r]); });
      });
  add_to_rays(tiles, args, own.group, elements, view_of);
}

__global__ __launch_bounds__(kSharingThreads,
                             1) void warpgroup_back(const __grid_constant__ SharingBackArguments<Comb> args) {
  using Tiles = WarpgroupTiles;
  BlockDigits block;
  const Point patch = patch_corner(block, args.volume);
  const int group = block.last();
  const Point voxel{Tiles::output(0) % Tiles::kSide, Tiles::output(0) / Tiles::kSide};  // output 1 is below it
  const float input = Tiles::middle_input();

  Tiles tiles;
  run_steps<BlockStarts>(
      tiles, args.projections + Index{group} * args.lines * args.elements * Tiles::kSlices, args.item_count,
      [&](int index) {
        const auto [place, window] = step_of_patch<Tiles::kSide>(args, patch, index);
        Step<BlockStarts> step{{{}, {place.per_x, place.per_y, place.inverse_reach, 0}}, window};
        step.window.count = Tiles::window_count(window.count - 2 * Tiles::kSide);
        step.window.inside = intersection(window.inside, {0, step.window.count});
#pragma unroll
        for (int t = 0; t < kBlockTiles; ++t) {
          const Point corner = tile_corner<Tiles::kSide>(t);
          const Floor first = split(fmaf(place.per_x, corner.x, fmaf(place.per_y, corner.y, place.start)));
          step.place.tiles[t] = Tiles::start_at(index, first, place.lead);
        }
        return step;
      },
      [&](const OwnStarts& place, const float* /*window*/) {
        const float4 rates = place.rates;
        const float upper = fmaf(rates.x, voxel.x, fmaf(rates.y, voxel.y, -input));
        tiles.add(place.tiles, rates.z, [&](int /*t*/, int r) { return r == 0 ? upper : upper + rates.y; });
      });
  write_patch(tiles, args, patch, group);
}

}  // namespace

Kernel<SharingForwardArguments<Bundle>> warpgroup_forward_kernel() {
  return make_kernel<SharingForwardArguments<Bundle>, warpgroup_forward>("warpgroup_forward");
}

Kernel<SharingBackArguments<Comb>> warpgroup_back_kernel() {
  return make_kernel<SharingBackArguments<Comb>, warpgroup_back>("warpgroup_back");
}

}  // namespace raysum::detail::gpu
