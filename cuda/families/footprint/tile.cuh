// What the two kernels for the tensor cores share: which tile a warp sums, and how it stores the sums.
//
// A step adds one input to a warp's tile: sum += (Wz in') Wy', where the weights are overlaps. Outputs come in groups
// of 8 along either axis, and two groups along z are a strip. Inputs come in blocks of 8 x 8. The first product takes a
// strip's weights and 8 rows of inputs. Its result is already the left factor of the second.
#pragma once

#include "cuda/families/footprint/mapping.cuh"

namespace raysum::detail::gpu::footprints {

constexpr int kGroups = kSide / 8;
constexpr int kStrips = kSide / 16;

using TileSums = float[kStrips][kGroups][4];

/// Forward, a step's factor is 1 / width^2. The steps leave out that of this width, which tilted parallel beams have.
constexpr float kUsualWidth = 0.8F;

__device__ __forceinline__ float gain_for(float width) {
  const float ratio = kUsualWidth * reciprocal(width);
  return ratio * ratio;
}

/// Where a tile begins in one input. A tile that misses it has no width.
struct alignas(16) Corner {
  int y, z;
  unsigned fractions;  ///< Of y in the low half and of z in the high one, in 2^-16.
  float width;

  [[nodiscard]] __device__ float y_from(int row) const {
    return fmaf(static_cast<float>(fractions & 0xFFFF), 0x1p-16F, static_cast<float>(y - row));
  }

  [[nodiscard]] __device__ float z_from(int column) const {
    return fmaf(static_cast<float>(fractions >> 16), 0x1p-16F, static_cast<float>(z - column));
  }
};

/// The tile of one warp. Back, a block takes the same tile of eight planes.
template <bool kForward>
struct Tile {
  int image = 0, y = 0, z = 0;
  bool exists = false;

  __device__ __forceinline__ Tile(const OverlapArguments& args, int warp) {
    BlockDigits block;
    if constexpr (kForward) {
      const int along_y = block.next(args.blocks[0]);
      const Group group = args.groups[block.next(args.group_count)];
      const int tile = warp / group.count;
      image = group.first + warp % group.count;
      y = (along_y * group.tiles[0] + tile % group.tiles[0]) * kSide;
      z = (block.last() * group.tiles[1] + tile / group.tiles[0]) * kSide;
      const Placement& detector = args.placements[image];
      exists = tile < group.tiles[0] * group.tiles[1] && y < detector.size[0] && z < detector.size[1];
    } else {
      image = block.next(ceil_div(args.volume.size[0], int{kWarps})) * kWarps + warp;
      y = block.next(ceil_div(args.volume.size[1], int{kSide})) * kSide;
      z = block.last() * kSide;
      exists = image < args.volume.size[0];
    }
  }

  [[nodiscard]] __device__ __forceinline__ Corner corner_in(const OverlapArguments& args, int input) const {
    if (!exists) return {};
    const Mapping at = mapping_of<kForward>(args.placements[kForward ? image : input],
                                            args.first_plane + (kForward ? input : image), y, z);
    const InputImage bounds = input_image<kForward>(args, input);
    const double side = kSide * at.width;
    if (!(at.y < bounds.ny && at.y + side > 0 && at.z < bounds.nz && at.z + side > 0)) return {};
    const auto fine_y = static_cast<Index>(at.y * 0x1p16);
    const auto fine_z = static_cast<Index>(at.z * 0x1p16);
    return {static_cast<int>(fine_y >> 16), static_cast<int>(fine_z >> 16),
            static_cast<unsigned>(fine_y & 0xFFFF) | static_cast<unsigned>(fine_z) << 16, static_cast<float>(at.width)};
  }
};

/// `unit` is what a sum of 1 stands for, in packed values.
__device__ __forceinline__ void store_cells(const OverlapArguments& args, const Tile<true>& tile, const TileSums& sums,
                                            float unit) {
  if (!tile.exists) return;
  const Placement& detector = args.placements[tile.image];
  const int pitch = row_pitch(detector.size[1]);
  const int y = tile.y + 2 * (lane_index() % 4);
  const int rows = detector.size[0] - y;
  float* const first = own_cells(args, detector) + Index{y} * pitch + tile.z + lane_index() / 4;
  const float factor = unit / (kUsualWidth * kUsualWidth) * args.unit;
  const float scale = scale_of(args.survey);
#pragma unroll
  for (int i = 0; i < 2 * kGroups; ++i) {
    const int row = i / 2 * 8 + i % 2;
    if (row >= rows) break;
    float* const line = first + Index{row} * pitch;
#pragma unroll
    for (int j = 0; j < 2 * kStrips; ++j) {
      if (tile.z + 8 * j < pitch) line[8 * j] = sums[j / 2][i / 2][j % 2 * 2 + i % 2] * factor * scale;
    }
  }
}

/// For the eight warps, whose barrier is `synchronize`. A strip at a time passes through `shared`, so that lanes follow
/// the axis that lies closest in the caller's memory.
template <class Synchronize>
__device__ __forceinline__ void add_to_volume(const OverlapArguments& args, const Tile<false>& tile,
                                              const TileSums& sums, float unit, float* shared,
                                              Synchronize synchronize) {
  constexpr int kLinePitch = kSide + 8;
  constexpr int kPlanePitch = 16 * kLinePitch + 4;
  const Box<float>& volume = args.volume;
  const bool planes_first = llabs(volume.stride[0]) < llabs(volume.stride[1]);
  const int own_plane = planes_first ? thread_index() % kWarps : warp_index();
  const int own_y = planes_first ? thread_index() / kWarps : lane_index();
  const int plane = tile.image - warp_index() + own_plane;
  const int y = tile.y + own_y;
  float* const to = shared + warp_index() * kPlanePitch + lane_index() / 4 * kLinePitch + 2 * (lane_index() % 4);
  const float* const from = shared + own_plane * kPlanePitch + own_y;
  const float factor = unit * args.unit;
  const float scale = scale_of(args.survey);
#pragma unroll
  for (int strip = 0; strip < kStrips; ++strip) {
    synchronize();
#pragma unroll
    for (int i = 0; i < 4 * kGroups; ++i)
      to[i % 4 / 2 * 8 * kLinePitch + i / 4 * 8 + i % 2] = sums[strip][i / 4][i % 4];
    synchronize();
    const int z = tile.z + 16 * strip;
    if (plane >= volume.size[0] || y >= volume.size[1]) continue;
    float* voxel = of_member(volume.data) + plane * volume.stride[0] + y * volume.stride[1] + z * volume.stride[2];
#pragma unroll 4
    for (int i = 0; i < lesser(16, volume.size[2] - z); ++i, voxel += volume.stride[2]) {
      add_to(voxel, from[i * kLinePitch] * factor * scale);
      if (y + 32 < volume.size[1]) add_to(voxel + 32 * volume.stride[1], from[i * kLinePitch + 32] * factor * scale);
    }
  }
}

}  // namespace raysum::detail::gpu::footprints
