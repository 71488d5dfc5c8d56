// The patches of voxels that the blocks of the slice-sharing back projections own.
#pragma once

#include "cuda/families/slice_sharing/tiles.cuh"

namespace raysum::detail::gpu {

inline constexpr int kStripPatches =
    8;  // blocks go down strips this wide, so that those running together share the cache

struct Point {
  int x, y;
};

// Four successive tiles make a square, whose inputs lie close together.
template <int kSide>
__device__ Point tile_corner(int tile) {
  constexpr int kSquares = kPatchWidth / (2 * kSide);
  return {(tile / 4 % kSquares * 2 + tile % 2) * kSide, (tile / 4 / kSquares * 2 + tile / 2 % 2) * kSide};
}

__device__ __forceinline__ Point patch_corner(BlockDigits& block, const Output& volume) {
  const int across = ceil_div(static_cast<int>(volume.shape[3]), int{kPatchWidth});
  const int down = ceil_div(static_cast<int>(volume.shape[2]), int{kPatchHeight});
  const int patch = block.next(across * down);
  const int strip = patch / down / kStripPatches;
  const int within = patch - strip * kStripPatches * down;
  const int width = lesser(kStripPatches, across - strip * kStripPatches);
  return {(strip * kStripPatches + within % width) * kPatchWidth, within / width * kPatchHeight};
}

template <class Tiles, class Item>
__device__ __forceinline__ void write_patch(const Tiles& tiles, const SharingBackArguments<Item>& args, Point patch,
                                            int group) {
  const Output& volume = args.volume;
  Index* const offsets = shared_memory<Index>();
  auto* const factors = reinterpret_cast<float*>(offsets + Tiles::kSlices);
  const int slices = lesser(args.chunk.count - group * Tiles::kSlices, int{Tiles::kSlices});
  __syncthreads();
  if (thread_index() < slices) {
    const int slice = group * Tiles::kSlices + thread_index();
    const Index member = (args.chunk.first + slice) / args.chunk.per_member;
    const Index k = args.chunk.first + slice - member * args.chunk.per_member;
    offsets[thread_index()] = member * volume.stride[0] + k * volume.stride[1];
    factors[thread_index()] = unscale(args.chunk.peaks, slice);
  }
  __syncthreads();

  float* voxels[Tiles::kTiles][Tiles::kOutputs];
#pragma unroll
  for (int t = 0; t < Tiles::kTiles; ++t) {
    const Point tile = tile_corner<Tiles::kSide>(Tiles::first_tile() + t);
#pragma unroll
    for (int r = 0; r < Tiles::kOutputs; ++r) {
      const int x = patch.x + tile.x + Tiles::output(r) % Tiles::kSide;
      const int y = patch.y + tile.y + Tiles::output(r) / Tiles::kSide;
      voxels[t][r] = x < volume.shape[3] && y < volume.shape[2] ? &volume(0, 0, y, x) : nullptr;
    }
  }
#pragma unroll
  for (int n = 0; n < 4 * Tiles::kQuads; ++n) {
    const int slice = Tiles::quad_slice(n / 4) + n % 4;
    if (slice >= slices) continue;
    const Index offset = offsets[slice];
    const float factor = factors[slice];
    float before[Tiles::kTiles][Tiles::kOutputs];  // all loads come first, or each would wait for the last store
#pragma unroll
    for (int k = 0; k < Tiles::kTiles * Tiles::kOutputs; ++k) {
      const float* const voxel = voxels[k / Tiles::kOutputs][k % Tiles::kOutputs];
      before[k / Tiles::kOutputs][k % Tiles::kOutputs] = args.accumulate && voxel != nullptr ? voxel[offset] : 0.F;
    }
#pragma unroll
    for (int k = 0; k < Tiles::kTiles * Tiles::kOutputs; ++k) {
      const int t = k / Tiles::kOutputs;
      const int r = k % Tiles::kOutputs;
      const float4 quad = tiles.quad(t, r, n / 4);
      const float sums[4] = {quad.x, quad.y, quad.z, quad.w};
      if (voxels[t][r] != nullptr) voxels[t][r][offset] = fmaf(factor, sums[n % 4], before[t][r]);
    }
  }
}

}  // namespace raysum::detail::gpu
