// Slice-sharing back projection. A block owns a patch of 32 x 16 voxels in one group of slices and steps through the
// combs. A tile is a square of voxels; `tiles.cuh` says how warps and lanes share the tiles.
#include "cuda/families/slice_sharing/comb.cuh"

namespace raysum::detail::gpu {
namespace {

template <class Tiles>
__global__ __launch_bounds__(kSharingThreads,
                             1) void sharing_back(const __grid_constant__ SharingBackArguments<Comb> args) {
  constexpr int kSide = Tiles::kSide;
  BlockDigits block;
  const Point patch = patch_corner(block, args.volume);
  const int group = block.last();
  const Point corner = tile_corner<kSide>(Tiles::first_tile());

  Tiles tiles;
  run_steps<PatchPlace>(
      tiles, args.projections + Index{group} * args.lines * args.elements * Tiles::kSlices, args.item_count,
      [&](int step) { return step_of_patch<kSide>(args, patch, step); },
      [&](const PatchPlace place, const float* window) {
        float from_start[Tiles::kOutputs][Tiles::kInputs];  // the distances if a tile started at a whole number
#pragma unroll
        for (int r = 0; r < Tiles::kOutputs; ++r) {
          const int x = Tiles::output(r) % kSide;
          const int y = Tiles::output(r) / kSide;
          const float output = fmaf(place.per_x, x, fmaf(place.per_y, y, -place.lead)) * place.inverse_reach;
#pragma unroll
          for (int i = 0; i < Tiles::kInputs; ++i)
            from_start[r][i] = fmaf(Tiles::input(i), place.inverse_reach, -output);
        }
        const float start = fmaf(place.per_x, corner.x, fmaf(place.per_y, corner.y, place.start));
#pragma unroll
        for (int t = 0; t < Tiles::kTiles; ++t) {
          const float in_row = t % 2 == 0 ? start : fmaf(place.per_x, kSide, start);
          const Floor first = split_in_window(t / 2 == 0 ? in_row : fmaf(place.per_y, kSide, in_row));
          tiles.add(t, window + first.whole * Tiles::kPitch,
                    [&](int r, int i) { return hat(fmaf(-first.fraction, place.inverse_reach, from_start[r][i])); });
        }
      });
  write_patch(tiles, args, patch, group);
}

}  // namespace

Kernel<SharingBackArguments<Comb>> sharing_back_kernel(SharingVariant variant) {
  return with_tiles(variant, []<class Tiles>(std::type_identity<Tiles>) {
    return make_kernel<SharingBackArguments<Comb>, sharing_back<Tiles>>("sharing_back");
  });
}

}  // namespace raysum::detail::gpu
