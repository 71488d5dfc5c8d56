// Back projection of a single fan-beam image, whose weights no other slice shares.
//
// A block owns a patch, and its warps share out the views. For one comb of a view at a time, a warp stages the rays in
// the patch's shadow, and each lane adds four of them to each of its tiles of 2 x 2 voxels.
#include "cuda/families/common/brick_place.cuh"
#include "cuda/families/shadow/kernels.hpp"
#include "cuda/families/slice_sharing/fan_comb.cuh"

namespace raysum::detail::gpu {
namespace {

constexpr int kImageWarps = kBrickThreads / 32;
constexpr int kLaneTiles = 4;
constexpr int kTileRays = 4;

using TileSums = float[2][2];

struct WarpRoom {
  Step<FanPlace> combs[32];
  float4 rays[kMaxWindow];  // The voxel at (x, y) gets `w hat(z + x ray.x + y ray.y)`. A landing reads only w.
};

static_assert(kImageWarps * sizeof(WarpRoom) <= kFanImageSharedBytes);
static_assert(kImageWarps * kPatchWidth * kPatchHeight * 4 <= kFanImageSharedBytes);
static_assert(32 * kLaneTiles * 4 == kPatchWidth * kPatchHeight);

// Eight successive lanes lie close together, so that their rays are in different banks.
__device__ __forceinline__ Point corner_of_tile(int tile) {
  return {tile * 8 + lane_index() % 4 * 2, lane_index() / 4 * 2};
}

__device__ __forceinline__ void add_tile_rays(TileSums& sums, Pair center, const float4* rays) {
#pragma unroll
  for (int i = 0; i < kTileRays; ++i) {
    const float4 ray = rays[i];
    const float corner = fmaf(center.y - 0.5F, ray.y, fmaf(center.x - 0.5F, ray.x, ray.z));
#pragma unroll
    for (int y = 0; y < 2; ++y) {
      const float left = y == 0 ? corner : corner + ray.y;
      sums[y][0] = fmaf(hat(left), ray.w, sums[y][0]);
      sums[y][1] = fmaf(hat(left + ray.x), ray.w, sums[y][1]);
    }
  }
}

__device__ __forceinline__ void add_tile_landings(TileSums& sums, Pair center, const float4* rays,
                                                  const FanPlace& place, int first, bool linear_weight) {
#pragma unroll
  for (int r = 0; r < 4; ++r) {
    const Pair voxel{center.x + (r % 2 == 0 ? -0.5F : 0.5F), center.y + (r / 2 == 0 ? -0.5F : 0.5F)};
    const FanLanding landing = landing_on_comb(place, voxel, linear_weight);
    const float tooth = landing.tooth - (place.first + static_cast<float>(first));
    float sum = 0;
#pragma unroll
    for (int i = 0; i < kTileRays; ++i)
      sum = fmaf(__saturatef(fmaf(-place.stride, fabsf(tooth - static_cast<float>(i)), 1)), rays[i].w, sum);
    sums[r / 2][r % 2] = fmaf(landing.gain, sum, sums[r / 2][r % 2]);
  }
}

template <bool kInterpolating>
__device__ __forceinline__ void stage_rays(float4* rays, const Step<FanPlace>& comb,
                                           const BrickArguments<ConeRays>& args, int member, int view) {
  const Window& window = comb.window;
  const float* const pixels = &args.projections(member, view, 0, 0);
  const auto weight = static_cast<float>(args.views[view].weight);
  const Pair voxel{static_cast<float>(args.views->voxel[0]), static_cast<float>(args.views->voxel[1])};
  float values[kMaxWindow / 32];  // both loads are in flight together
#pragma unroll
  for (int n = 0; n < kMaxWindow / 32; ++n) {
    const int element = 32 * n + lane_index();
    const int ray = static_cast<int>(window.offset) + element * window.stride;
    values[n] = window.inside.contains(element)
                    ? __ldg(pixels + (args.subcols == 1 ? ray : ray / args.subcols) * args.projections.stride[3])
                    : 0.F;
  }
#pragma unroll
  for (int n = 0; n < kMaxWindow / 32; ++n) {
    const int element = 32 * n + lane_index();
    if (element >= window.count) break;
    if constexpr (kInterpolating) {
      rays[element].w = weight * values[n];
    } else {
      const float4 line = line_of_ray(comb.place, element, voxel);
      const float scale = reciprocal(line.w);
      rays[element] = {scale * line.x, scale * line.y, scale * line.z, weight * line.w * values[n]};
    }
  }
}

// Adds up the warps' sums in a fixed order.
__device__ __forceinline__ void write_image_patch(const TileSums (&tiles)[kLaneTiles], const BrickPlace& brick,
                                                  const BrickArguments<ConeRays>& args) {
  constexpr int kVoxels = kPatchWidth * kPatchHeight;
  float* const parts = shared_memory<float>();
  __syncthreads();
#pragma unroll
  for (int n = 0; n < 4 * kLaneTiles; ++n) {
    const Point corner = corner_of_tile(n / 4);
    parts[warp_index() * kVoxels + (corner.y + n / 2 % 2) * kPatchWidth + corner.x + n % 2] =
        tiles[n / 4][n / 2 % 2][n % 2];
  }
  __syncthreads();
  for (int voxel = thread_index(); voxel < kVoxels; voxel += kBrickThreads) {
    float sum = 0;
    for (int warp = 0; warp < kImageWarps; ++warp) sum += parts[warp * kVoxels + voxel];
    const int x = brick.x + voxel % kPatchWidth;
    const int y = brick.y + voxel / kPatchWidth;
    if (x < args.volume.shape[3] && y < args.volume.shape[2])
      store(args.volume(brick.member, 0, y, x), sum, args.accumulate);
  }
}

template <bool kInterpolating>
__global__ __launch_bounds__(kBrickThreads,
                             4) void fan_image_back(const __grid_constant__ BrickArguments<ConeRays> args) {
  const BrickPlace brick(args.bricks, {kPatchWidth, kPatchHeight, 1}, args.volume);
  const auto view_count = static_cast<int>(args.projections.shape[1]);
  const auto elements = static_cast<int>(args.projections.shape[3]) * args.subcols;
  const bool linear_weight = args.views->linear_weight;
  WarpRoom& room = shared_memory<WarpRoom>()[warp_index()];

  TileSums tiles[kLaneTiles] = {};
  RAYSUM_NO_UNROLL
  for (int first = warp_index(), phase = 0; first < view_count;) {
    const int mine = first + lane_index() * kImageWarps;
    int phases = 1;
    __syncwarp();
    room.combs[lane_index()] = describe_fan<2, kMaxWindow, kInterpolating>(
        args.views[lesser(mine, view_count - 1)], 0, {brick.x, brick.y}, elements, phase, mine < view_count, phases);
    RAYSUM_NO_UNROLL
    for (int index = 0; index < 32 && first + index * kImageWarps < view_count; ++index) {
      __syncwarp();
      const Step<FanPlace> comb = room.combs[index];
      if (comb.window.inside.size() == 0) continue;
      stage_rays<kInterpolating>(room.rays, comb, args, brick.member, first + index * kImageWarps);
      __syncwarp();
#pragma unroll
      for (int t = 0; t < kLaneTiles; ++t) {
        const Point corner = corner_of_tile(t);
        const Pair center{static_cast<float>(corner.x) - 0.5F * (kPatchWidth - 2),
                          static_cast<float>(corner.y) - 0.5F * (kPatchHeight - 2)};
        const int ray = split_in_window(rough_tooth(comb.place, center) + comb.place.lead).whole;
        if constexpr (kInterpolating) {
          add_tile_landings(tiles[t], center, room.rays + ray, comb.place, ray, linear_weight);
        } else {
          add_tile_rays(tiles[t], center, room.rays + ray);
        }
      }
    }
    phase = count_lanes(phase + 1 < phases).all > 0 ? phase + 1 : 0;
    if (phase == 0) first += 32 * kImageWarps;
  }
  write_image_patch(tiles, brick, args);
}

}  // namespace

Kernel<BrickArguments<ConeRays>> fan_image_back_kernel(bool interpolating) {
  return interpolating ? make_kernel<BrickArguments<ConeRays>, fan_image_back<true>>("fan_image_back")
                       : make_kernel<BrickArguments<ConeRays>, fan_image_back<false>>("fan_image_back");
}

}  // namespace raysum::detail::gpu
