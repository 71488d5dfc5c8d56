// A thread owns a pixel, in one or more members of the batch; a block owns a run of the pixels of some views.
#include "cuda/families/direct/kernels.hpp"

#include "cuda/families/common/band_rays.cuh"
#include "src/geometry/row_norm.hpp"
#include "src/geometry/spreading.hpp"

namespace raysum::detail::gpu {
namespace {

struct Pixel {
  Index member;
  int view, row, col;
};

// Weights of zero are skipped, so that a ray on the centres of a slice does not see a NaN in the next one.
__device__ __forceinline__ float sum_in_place(const Ray& ray, const float* volume, const Index (&stride)[4],
                                              const int (&size)[3]) {
  const Range planes = planes_hit(ray, size);
  if (planes.size() == 0) return 0;
  const int axes[2] = {ray.axis == 0 ? 1 : 0, ray.axis == 2 ? 1 : 2};
  const Track tracks[2] = {{ray, axes[0], planes.begin}, {ray, axes[1], planes.begin}};
  Fixed at[2] = {Fixed(tracks[0].first), Fixed(tracks[1].first)};
  const Fixed steps[2] = {Fixed(tracks[0].slope), Fixed(tracks[1].slope)};
  const Index strides[2] = {stride[array_axis(axes[0])], stride[array_axis(axes[1])]};
  const Range inside[2] = {{0, size[axes[0]]}, {0, size[axes[1]]}};
  float sum = 0;
#pragma unroll 4
  for (int plane = planes.begin; plane < planes.end; ++plane) {
#pragma unroll
    for (int corner = 0; corner < 4; ++corner) {
      const int a = at[0].whole() + corner % 2;
      const int b = at[1].whole() + corner / 2;
      const float share = (corner % 2 == 0 ? 1 - at[0].fraction() : at[0].fraction()) *
                          (corner < 2 ? 1 - at[1].fraction() : at[1].fraction());
      const bool counts = share > 0 && inside[0].contains(a) && inside[1].contains(b);
      sum = fmaf(share,
                 counts ? __ldg(volume + plane * stride[array_axis(ray.axis)] + a * strides[0] + b * strides[1]) : 0.F,
                 sum);
    }
    at[0].bits += steps[0].bits;
    at[1].bits += steps[1].bits;
  }
  return static_cast<float>(ray.weight) * sum;
}

template <class View>
__device__ __forceinline__ void project_pixel(const DirectArguments<View>& args, Pixel pixel) {
  float sum = 0;
  for (int k = 0; k < args.subrows * args.subcols; ++k) {
    const int row = pixel.row * args.subrows + k / args.subcols;
    const Ray ray = ray_at(args.rays[pixel.view], row, pixel.col * args.subcols + k % args.subcols);
    sum += sum_in_place(ray, &args.volume(pixel.member, 0, 0, 0), args.volume.stride, args.size);
  }
  store(args.target(pixel.member, pixel.view, pixel.row, pixel.col), sum, args.accumulate);
}

template <class View>
__device__ __forceinline__ void spread_to_pixel(const DirectArguments<View>& args, Pixel pixel) {
  constexpr Index kMembers = direct_members(Operation::spreading, 0);
  const Index members = args.target.shape[0] - pixel.member;
  float sums[kMembers] = {};
  for_each_landing(shaft_of(args.rays[pixel.view], pixel.row, pixel.col), args.perspectives[pixel.view], args.size,
                   pixel.row, pixel.col, [&](int x, int y, int z, float weight) {
                     const float* const voxel = &args.volume(pixel.member, z, y, x);
#pragma unroll
                     for (int k = 0; k < kMembers; ++k) {
                       if (k < members) sums[k] = fmaf(weight, __ldg(voxel + k * args.volume.stride[0]), sums[k]);
                     }
                   });
#pragma unroll
  for (int k = 0; k < kMembers; ++k) {
    if (k < members) store(args.target(pixel.member + k, pixel.view, pixel.row, pixel.col), sums[k], args.accumulate);
  }
}

template <class View, Operation kOperation>
__global__ __launch_bounds__(kDirectThreads) void direct_pixels(const __grid_constant__ DirectArguments<View> args) {
  const Output& target = args.target;
  const Index per_view = target.shape[2] * target.shape[3];
  const Index pixels = args.views.size() * per_view;
  BlockDigits block;
  const Index index =
      Index{block.next(static_cast<int>(ceil_div<Index>(pixels, kDirectThreads)))} * kDirectThreads + thread_index();
  if (index >= pixels) return;
  const Pixel pixel{block.last() * direct_members(kOperation, target.shape[0]),
                    args.views.begin + static_cast<int>(index / per_view),
                    static_cast<int>(index % per_view / target.shape[3]), static_cast<int>(index % target.shape[3])};
  if constexpr (kOperation == Operation::forward) {
    project_pixel(args, pixel);
  } else if constexpr (kOperation == Operation::spreading) {
    spread_to_pixel(args, pixel);
  } else {
    const float norm =
        squared_row_norm(args.rays[pixel.view], args.size, pixel.row, pixel.col, args.subrows, args.subcols);
    for (Index member = 0; member < target.shape[0]; ++member)
      store(target(member, pixel.view, pixel.row, pixel.col), norm, args.accumulate);
  }
}

}  // namespace

template <class View>
Kernel<DirectArguments<View>> direct_kernel(Operation operation) {
  if (operation == Operation::forward)
    return make_kernel<DirectArguments<View>, direct_pixels<View, Operation::forward>>("direct_forward");
  if (operation == Operation::spreading)
    return make_kernel<DirectArguments<View>, direct_pixels<View, Operation::spreading>>("spread");
  return make_kernel<DirectArguments<View>, direct_pixels<View, Operation::squared_row_norms>>("row_norms");
}

template Kernel<DirectArguments<ParallelRays>> direct_kernel(Operation);
template Kernel<DirectArguments<ConeRays>> direct_kernel(Operation);

}  // namespace raysum::detail::gpu
