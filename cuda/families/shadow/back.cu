// Back projection for a flat cone beam in any pose whose source is well clear of the grid.
//
// A block owns a brick of 16 x 16 x 8 voxels, a warp 8 x 4 of its columns, and a thread one column along z. For a few
// views at a time, the block stages the pixels in the brick's shadow, times the part of their weight that is the same
// for all voxels. Each voxel then adds up a small rectangle of them, with no test for edges or dominant axes.
#include "cuda/families/common/brick_place.cuh"
#include "cuda/families/shadow/view.cuh"

namespace raysum::detail::gpu {
namespace {

using ShadowArguments = BrickArguments<ConeRays>;
using ColumnSums = float[kShadowBrick.z];

__device__ __noinline__ int axis_in_double(const ConeRays& view, int i, int j) {
  const double across = view.row.middle_across + (j - view.row.middle);
  return dominant_axis(
      {view.direction(across, 1, i, 0), view.direction(across, 1, i, 1), view.direction(across, 1, i, 2)});
}

// The step's length over D_k squared, for ray (i, j) of the shadow.
__device__ __forceinline__ float weight_of_ray(const BrickShadow& shadow, float i, float j) {
  const auto part = [&](int n) {
    return fmaf(i, shadow.ray_per_row[n], fmaf(j, shadow.ray_per_col[n], shadow.ray[n]));
  };
  const float over_along = reciprocal(fmaxf(part(3), 0.125F));  // smaller ones miss the brick
  return shadow.weight * quick_sqrt(fmaf(part(0), part(0), fmaf(part(1), part(1), part(2) * part(2)))) * over_along *
         (over_along * over_along);
}

// This thread is number `me` of `team`.
template <bool kInterpolating>
__device__ __forceinline__ void stage_shadow(float* to, const BrickShadow shadow, const ShadowArguments& args,
                                             int member, int view, int me, int team) {
  constexpr int kAtOnce = 4;  // loads in flight
  const Input& projections = args.projections;
  const float* const pixels = &projections(member, view, 0, 0);
  const auto rows = static_cast<unsigned>(projections.shape[2] * args.subrows);
  const auto cols = static_cast<unsigned>(projections.shape[3] * args.subcols);
  const bool is_plain = kInterpolating || (args.subrows * args.subcols == 1 && !shadow.shared);
  const auto value = [&](int i, int j) {
    if (static_cast<unsigned>(i) >= rows || static_cast<unsigned>(j) >= cols) return 0.F;
    if (!is_plain) {
      if (shadow.shared && axis_in_double(args.views[view], i, j) != shadow.axis) return 0.F;
      i /= args.subrows;
      j /= args.subcols;
    }
    return __ldg(pixels + i * projections.stride[2] + j * projections.stride[3]);
  };
  const int down = team / shadow.cols;
  const int across = team % shadow.cols;
  for (int i = me / shadow.cols, j = me % shadow.cols; i < shadow.rows;) {
    float values[kAtOnce];
    int is[kAtOnce];
    int js[kAtOnce];
#pragma unroll
    for (int n = 0; n < kAtOnce; ++n) {
      is[n] = i;
      js[n] = j;
      values[n] = i < shadow.rows ? value(shadow.row + i, shadow.col + j) : 0.F;
      const bool wraps = j + across >= shadow.cols;
      i += wraps ? down + 1 : down;
      j += wraps ? across - shadow.cols : across;
    }
#pragma unroll
    for (int n = 0; n < kAtOnce; ++n) {
      if (is[n] >= shadow.rows) break;
      const float weight =
          kInterpolating ? shadow.weight : weight_of_ray(shadow, static_cast<float>(is[n]), static_cast<float>(js[n]));
      to[is[n] * args.shadows.pitch + js[n]] = weight * values[n];
    }
  }
}

// A `Linear` along a thread's column.
struct OnColumn {
  float first, per_voxel;

  __device__ OnColumn(const Linear& linear, float x, float y)
      : first(linear.at(x, y, -0.5F * (kShadowBrick.z - 1))), per_voxel(linear.per_voxel[2]) {}

  [[nodiscard]] __device__ __forceinline__ float at(int z) const {
    return z == 0 ? first : fmaf(per_voxel, static_cast<float>(z), first);
  }
};

// `middle` is the staged middle of the shadow. Without template arguments, the taps are those of the shadow.
template <int kAcross = 0, int kDown = 0>
__device__ __forceinline__ void add_rays(ColumnSums& sums, const BrickShadow& shadow, const float* middle, int pitch,
                                         float x, float y) {
  const int taps_across = kAcross > 0 ? kAcross : shadow.taps_across;
  const int taps_down = kDown > 0 ? kDown : shadow.taps_down;
  const float left = 1 - 0.5F * static_cast<float>(taps_across);
  const float top = 1 - 0.5F * static_cast<float>(taps_down);
  const OnColumn across(shadow.across, x, y);
  const OnColumn height(shadow.height, x, y);
  const OnColumn depth(shadow.depth, x, y);
  const OnColumn along(shadow.along, x, y);
  const OnColumn per_col[2] = {{shadow.per_col[0], x, y}, {shadow.per_col[1], x, y}};
  const OnColumn per_row[2] = {{shadow.per_row[0], x, y}, {shadow.per_row[1], x, y}};
#pragma unroll
  for (int z = 0; z < kShadowBrick.z; ++z) {
    const float magnification = reciprocal(depth.at(z));
    const Floor col = split(fmaf(across.at(z), magnification, left));
    const Floor row = split(fmaf(height.at(z), magnification, top));
    const float col_step[3] = {per_col[0].at(z), per_col[1].at(z), shadow.along_per_col};
    const float row_step[3] = {per_row[0].at(z), per_row[1].at(z), shadow.along_per_row};
    float first[3] = {0, 0, along.at(z) * magnification};  // the numerators and D_k, at the start of a row
#pragma unroll
    for (int n = 0; n < 3; ++n) {
      const float lead = col_step[n] * (left - col.fraction);
      first[n] = fmaf(row_step[n], top - row.fraction, n < 2 ? lead : first[n] + lead);
    }
    const float* staged = middle + row.whole * pitch + col.whole;
#pragma unroll(kDown > 0 ? kDown : 1)
    for (int i = 0; i < taps_down; ++i, staged += pitch) {
      float at[3] = {first[0], first[1], first[2]};
#pragma unroll(kAcross > 0 ? kAcross : 1)
      for (int j = 0; j < taps_across; ++j) {
        sums[z] = fmaf(__saturatef(at[2] - fabsf(at[0])) * __saturatef(at[2] - fabsf(at[1])), staged[j], sums[z]);
#pragma unroll
        for (int n = 0; n < 3; ++n) at[n] += col_step[n];
      }
#pragma unroll
      for (int n = 0; n < 3; ++n) first[n] += row_step[n];
    }
  }
}

__device__ __forceinline__ void add_any_rays(ColumnSums& sums, const BrickShadow& shadow, const float* middle,
                                             int pitch, float x, float y) {
  const auto is = [&](int across, int down) { return shadow.taps_across == across && shadow.taps_down == down; };
  if (is(2, 2)) return add_rays<2, 2>(sums, shadow, middle, pitch, x, y);
  if (is(2, 3)) return add_rays<2, 3>(sums, shadow, middle, pitch, x, y);
  if (is(3, 2)) return add_rays<3, 2>(sums, shadow, middle, pitch, x, y);
  if (is(3, 3)) return add_rays<3, 3>(sums, shadow, middle, pitch, x, y);
  if (is(3, 4)) return add_rays<3, 4>(sums, shadow, middle, pitch, x, y);
  add_rays(sums, shadow, middle, pitch, x, y);
}

__device__ __forceinline__ void add_landings(ColumnSums& sums, const BrickShadow& shadow, const float* middle,
                                             int pitch, float x, float y, bool linear_weight) {
  const OnColumn across(shadow.across, x, y);
  const OnColumn height(shadow.height, x, y);
  const OnColumn depth(shadow.depth, x, y);
#pragma unroll
  for (int z = 0; z < kShadowBrick.z; ++z) {
    const float magnification = reciprocal(depth.at(z));
    const Floor col = split(across.at(z) * magnification);
    const Floor row = split(height.at(z) * magnification);
    const float* const staged = middle + row.whole * pitch + col.whole;
    const float upper = fmaf(col.fraction, staged[1] - staged[0], staged[0]);
    const float lower = fmaf(col.fraction, staged[pitch + 1] - staged[pitch], staged[pitch]);
    sums[z] = fmaf(linear_weight ? magnification : magnification * magnification,
                   fmaf(row.fraction, lower - upper, upper), sums[z]);
  }
}

template <bool kInterpolating>
__global__ __launch_bounds__(kBrickThreads, 3) void shadow_back(const __grid_constant__ ShadowArguments args) {
  const Output& volume = args.volume;
  const BrickPlace brick(args.bricks, {kShadowBrick.x, kShadowBrick.y, kShadowBrick.z}, volume);
  const int x = warp_index() % 2 * 8 + lane_index() % 8;
  const int y = warp_index() / 2 * 4 + lane_index() / 8;
  const double half[3] = {0.5 * (kShadowBrick.x - 1), 0.5 * (kShadowBrick.y - 1), 0.5 * (kShadowBrick.z - 1)};
  const auto from_x = static_cast<float>(x - half[0]);
  const auto from_y = static_cast<float>(y - half[1]);
  const auto view_count = static_cast<int>(args.projections.shape[1]);
  const ShadowRoom room = args.shadows;
  const int team = kBrickThreads / room.count;
  auto* const shadows = shared_memory<BrickShadow>();
  float* const staged = shared_memory<float>() + kShadowViewBytes / 4;

  // Takes the dominant axis of that rank among a view's, and returns whether more follow.
  const auto describe = [&](int index, int rank) {
    BrickShadow& shadow = shadows[thread_index()];
    shadow.taps_across = 0;
    if (index >= view_count) return false;
    const double middle[3] = {brick.x + half[0], brick.y + half[1], brick.z + half[2]};
    const unsigned all = kInterpolating ? 1 : axes_near_brick(args.views[index], middle, half);
    unsigned left = all;
    for (int n = 0; n < rank; ++n) left &= left - 1;
    if (left == 0) return false;
    find_shadow(shadow, args.views[index], middle, half, kInterpolating ? -1 : __popc((left - 1) & ~left),
                static_cast<int>(args.projections.shape[2]) * args.subrows,
                static_cast<int>(args.projections.shape[3]) * args.subcols);
    shadow.shared = __popc(all) > 1;
    return __popc(left) > 1;
  };

  ColumnSums totals = {};
  for (int first = 0, rank = 0; first < view_count;) {
    __syncthreads();
    const bool more = __syncthreads_or(thread_index() < kShadowViews && describe(first + thread_index(), rank)) != 0;
    ColumnSums sums = {};  // apart from the totals, so that rounding grows slowly with the views
    for (int group = 0; group < kShadowViews; group += room.count) {
      const int slot = thread_index() / team;
      const bool is_seen = shadows[group + slot].taps_across > 0;
      if (__syncthreads_or(is_seen) == 0) continue;
      if (is_seen)
        stage_shadow<kInterpolating>(staged + slot * room.words(), shadows[group + slot], args, brick.member,
                                     first + group + slot, thread_index() % team, team);
      __syncthreads();
      RAYSUM_NO_UNROLL
      for (int n = 0; n < room.count; ++n) {
        const BrickShadow& shadow = shadows[group + n];
        if (shadow.taps_across == 0) continue;
        const float* const middle = staged + n * room.words() + shadow.rows / 2 * room.pitch + shadow.cols / 2;
        if constexpr (kInterpolating) {
          add_landings(sums, shadow, middle, room.pitch, from_x, from_y, args.views[first + group + n].linear_weight);
        } else {
          add_any_rays(sums, shadow, middle, room.pitch, from_x, from_y);
        }
      }
    }
#pragma unroll
    for (int z = 0; z < kShadowBrick.z; ++z) totals[z] += sums[z];
    rank = more ? rank + 1 : 0;
    if (!more) first += kShadowViews;
  }

  if (brick.x + x >= volume.shape[3] || brick.y + y >= volume.shape[2]) return;
#pragma unroll
  for (int z = 0; z < kShadowBrick.z; ++z) {
    if (brick.z + z < volume.shape[1])
      store(volume(brick.member, brick.z + z, brick.y + y, brick.x + x), totals[z], args.accumulate);
  }
}

}  // namespace

Kernel<ShadowArguments> shadow_back_kernel(bool interpolating) {
  return interpolating ? make_kernel<ShadowArguments, shadow_back<true>>("shadow_back")
                       : make_kernel<ShadowArguments, shadow_back<false>>("shadow_back");
}

}  // namespace raysum::detail::gpu
