// Forward projection for any geometry, one band of planes a launch.
//
// A thread owns a pixel and a warp 32 pixels along the detector axis that follows the packed lines best, so that its
// loads fall in few cache lines. A block owns such warps side by side, for neighbouring views.
#include "cuda/families/common/band_rays.cuh"
#include "cuda/families/general/kernels.hpp"

namespace raysum::detail::gpu {
namespace {

constexpr int kSegment = 16;  // planes that a ray takes or skips at once

template <class Offset, class View>
__device__ float sum_along_ray(const BandArguments<View>& args, const float* band, const Ray& ray) {
  const Track lines(ray, args.order.line_axis(), args.planes.begin);
  const Track elements(ray, args.order.element_axis, args.planes.begin);
  const Range planes = planes_of(args, ray);
  const Range hit = intersection(lines.between(-1, args.lines, planes), elements.between(-1, args.elements, planes));
  if (hit.size() == 0) return 0;

  const auto pitch = static_cast<Offset>(args.elements) + 2 * kBorder;
  const Offset plane_size = static_cast<Offset>(args.lines + 2 * kBorder) * pitch;
  const Fixed line_start(lines.first + kBorder);
  const Fixed element_start(elements.first + kBorder);
  const Fixed line_step(lines.slope);
  const Fixed element_step(elements.slope);
  // A ray that stays on the centres of a slice must not see a NaN in the next one.
  const Offset next_line = line_start.is_whole() && line_step.is_whole() ? 0 : pitch;
  const bool on_elements = element_start.is_whole() && element_step.is_whole();
  const auto between = [&](const float* pair, float fraction) {
    return fmaf(fraction, (on_elements ? 0.F : __ldg(pair + 1)) - __ldg(pair), __ldg(pair));
  };
  // Every lane counts from the band's first plane, so that a warp reads one plane at a time.
  const auto walk = [&](bool on_one_line) {
    float sum = 0;
    for (int first = 0; first < hit.end; first += kSegment) {
      if (first + kSegment <= hit.begin) continue;
      Fixed line = line_start;
      Fixed element = element_start;
      if (!on_one_line) line.bits += first * line_step.bits;
      element.bits += first * element_step.bits;
      Offset plane = static_cast<Offset>(first) * plane_size;
#pragma unroll 4
      for (int k = 0; k < kSegment; ++k) {
        // Outside the volume, the corner of the border gives zeros without a branch.
        const bool inside = static_cast<unsigned>(first + k - hit.begin) < static_cast<unsigned>(hit.size());
        const Offset offset = plane + static_cast<Offset>(line.whole()) * pitch + static_cast<Offset>(element.whole());
        const float* const near = band + (inside ? offset : 0);
        const float a = between(near, element.fraction());
        sum += on_one_line ? a : fmaf(line.fraction(), between(near + next_line, element.fraction()) - a, a);
        if (!on_one_line) line.bits += line_step.bits;
        element.bits += element_step.bits;
        plane += plane_size;
      }
    }
    return sum;
  };
  return line_start.is_whole() && line_step.bits == 0 ? walk(true) : walk(false);
}

template <class Offset, class View>
__global__ __launch_bounds__(32 * kRayWarps, 2) void general_forward(const __grid_constant__ BandArguments<View> args) {
  const WarpPlace place(args, 32);
  const int index = place.first_view + warp_index() / args.block_i;
  const int i = place.first_i + warp_index() % args.block_i;
  const int j = place.first_j + lane_index();
  if (index >= args.view_count || i >= args.target.shape[2] || j >= args.target.shape[3]) return;
  const BandView view = args.views[index];
  float sum = 0;
  for (int k = 0; k < args.sub_i * args.sub_j; ++k) {
    const Ray ray =
        ray_of(args, args.rays[view.view], i * args.sub_i + k / args.sub_j, j * args.sub_j + k % args.sub_j);
    const auto weight = static_cast<float>(ray.weight);
    sum = fmaf(weight, sum_along_ray<Offset>(args, band_of(args, place.member), ray), sum);
  }
  store(args.target(place.member, view.view, i, j), sum, args.accumulate || view.revisit != 0);
}

}  // namespace

template <class View>
Kernel<BandArguments<View>> general_forward_kernel(bool wide_offsets) {
  return wide_offsets ? make_kernel<BandArguments<View>, general_forward<std::uint64_t, View>>("general_forward")
                      : make_kernel<BandArguments<View>, general_forward<std::uint32_t, View>>("general_forward");
}

template Kernel<BandArguments<ParallelRays>> general_forward_kernel(bool);
template Kernel<BandArguments<ConeRays>> general_forward_kernel(bool);

}  // namespace raysum::detail::gpu
