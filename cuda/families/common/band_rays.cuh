// Stepping a ray through a packed band.
#pragma once

#include "cuda/families/common/band.hpp"
#include "cuda/support/device_math.cuh"

namespace raysum::detail::gpu {

/// A coordinate with 32 fractional bits: stepping it is exact, which float32 is not across a wide volume.
struct Fixed {
  Index bits;

  Fixed() = default;
  __device__ explicit Fixed(double value) : bits(llrint(value * 0x1p32)) {}

  [[nodiscard]] __device__ int whole() const { return static_cast<int>(bits >> 32); }
  [[nodiscard]] __device__ bool is_whole() const { return static_cast<unsigned>(bits) == 0; }
  [[nodiscard]] __device__ float fraction() const {
    return __uint_as_float(static_cast<unsigned>(bits) >> 9 | 0x3F800000U) - 1;
  }
};

/// A coordinate of a ray, which is `first + k slope` on plane k of the band.
struct Track {
  double first, slope;

  __device__ Track(const Ray& ray, int axis, int first_plane)
      : first(component(ray.origin, axis) + first_plane * component(ray.slope, axis)),
        slope(component(ray.slope, axis)) {}

  [[nodiscard]] __device__ Range between(double low, double high, Range planes) const {
    return steps_between(first, slope, low, high, planes);
  }
};

/// Ray (i, j) as the launch counts them.
template <class View>
__device__ __forceinline__ Ray ray_of(const BandArguments<View>& args, const View& view, int i, int j) {
  return args.order.lanes_along_rows ? ray_at(view, j, i) : ray_at(view, i, j);
}

/// The planes of the band, counted from its first, that the launch adds to a ray.
template <class View>
__device__ __forceinline__ Range planes_of(const BandArguments<View>& args, const Ray& ray) {
  const Range planes = intersection(ray.planes, args.planes);
  if (ray.axis != args.order.plane_axis || planes.size() == 0) return {};
  return {planes.begin - args.planes.begin, planes.end - args.planes.begin};
}

/// What a warp of a band kernel owns: `j_run` neighbouring j of one i in one view. Blocks count their views first.
struct WarpPlace {
  int first_view, first_i, first_j, member;

  template <class View>
  __device__ WarpPlace(const BandArguments<View>& args, int j_run) {
    const int block_views = kRayWarps / args.block_i;
    BlockDigits block;
    first_view = block.next(ceil_div(args.view_count, block_views)) * block_views;
    first_i = block.next(ceil_div(static_cast<int>(args.target.shape[2]), args.block_i)) * args.block_i;
    first_j = block.next(ceil_div(static_cast<int>(args.target.shape[3]), j_run)) * j_run;
    member = block.last();
  }
};

template <class View>
__device__ __forceinline__ const float* band_of(const BandArguments<View>& args, int member) {
  return args.band + Index{member} * args.planes.size() * (args.lines + 2 * kBorder) * (args.elements + 2 * kBorder);
}

}  // namespace raysum::detail::gpu
