// Forward projection where the detector's columns follow the packed lines, one band of planes a launch.
//
// A warp owns 128 rows of one column, four for each lane. They share their place among the lines, so each load of a
// warp is one short run of memory. A block owns neighbouring columns of neighbouring views.
#include "cuda/families/common/band_rays.cuh"
#include "cuda/families/upright/kernels.hpp"

namespace raysum::detail::gpu {
namespace {

template <class View>
__device__ __forceinline__ void add_column(const BandArguments<View>& args, const float* band, const View& view,
                                           int column, int first_row, float (&totals)[kUprightLanes]) {
  constexpr int kLast = kUprightRun - 1;
  const Ray first = ray_at(view, first_row, column);
  const Track line(first, args.order.line_axis(), args.planes.begin);
  Range hit = line.between(-1, args.lines, planes_of(args, first));
  if (hit.size() == 0) return;

  // The rows in between are evenly spaced. Lanes past the detector repeat the last.
  const int rows = lesser(static_cast<int>(args.target.shape[3]) - first_row / args.sub_j - 1, kLast);
  const Track top(first, args.order.element_axis, args.planes.begin);
  const Track bottom(ray_at(view, first_row + rows * args.sub_j, column), args.order.element_axis, args.planes.begin);
  const bool rising = bottom.first - top.first + hit.begin * (bottom.slope - top.slope) > 0;
  hit = (rising ? bottom : top).between(-1, 1e300, hit);
  if (hit.size() == 0) return;
  hit = (rising ? top : bottom).between(-1e300, args.elements, hit);
  if (hit.size() == 0) return;

  Fixed element[kUprightLanes];
  Fixed element_step[kUprightLanes];
#pragma unroll
  for (int k = 0; k < kUprightLanes; ++k) {
    const double part = lesser(lane_index() + 32 * k, rows) * (1. / greater(rows, 1));
    const double slope = fma(part, bottom.slope - top.slope, top.slope);
    const double start = fma(part, bottom.first - top.first, top.first) + hit.begin * slope;
    element[k] = Fixed(clamped(start + kBorder, -2. * kMaxBandPlanes, args.elements + 2. * kMaxBandPlanes));
    element_step[k] = Fixed(slope);
  }
  Fixed position(line.first + hit.begin * line.slope + kBorder);
  const Fixed step(line.slope);
  const auto pitch = static_cast<unsigned>(args.elements + 2 * kBorder);
  const unsigned plane_size = static_cast<unsigned>(args.lines + 2 * kBorder) * pitch;
  unsigned plane = static_cast<unsigned>(hit.begin) * plane_size;
  float sums[kUprightLanes] = {};
#pragma unroll 2
  for (int left = hit.size(); left > 0; --left, plane += plane_size, position.bits += step.bits) {
    const float* const near = band + (plane + static_cast<unsigned>(position.whole()) * pitch);
    const float* const far = near + pitch;
    const float far_share = position.fraction();
#pragma unroll
    for (int k = 0; k < kUprightLanes; ++k) {
      const unsigned at = lesser(static_cast<unsigned>(element[k].whole()), pitch - kBorder);  // else the border
      sums[k] += bilinear(near + at, far + at, 1 - far_share, far_share, element[k].fraction());
      element[k].bits += element_step[k].bits;
    }
  }
#pragma unroll
  for (int k = 0; k < kUprightLanes; ++k) {
    const int row = first_row + lesser(lane_index() + 32 * k, rows) * args.sub_j;
    totals[k] = fmaf(static_cast<float>(ray_at(view, row, column).weight), sums[k], totals[k]);
  }
}

template <class View>
__global__ __launch_bounds__(32 * kRayWarps, 2) void upright_forward(const __grid_constant__ BandArguments<View> args) {
  constexpr int kPitch = kUprightRun + 2;
  const WarpPlace place(args, kUprightRun);
  const auto index_of = [&](int warp) { return place.first_view + warp / args.block_i; };
  const auto column_of = [&](int warp) { return place.first_i + warp % args.block_i; };
  const auto is_real = [&](int warp) {
    return index_of(warp) < args.view_count && column_of(warp) < args.target.shape[2];
  };
  float totals[kUprightLanes] = {};
  if (is_real(warp_index())) {
    const View& view = args.rays[args.views[index_of(warp_index())].view];
    for (int ray = 0; ray < args.sub_i * args.sub_j; ++ray) {
      add_column(args, band_of(args, place.member), view, column_of(warp_index()) * args.sub_i + ray / args.sub_j,
                 place.first_j * args.sub_j + ray % args.sub_j, totals);
    }
  }

  // Through shared memory, so that lanes write along the detector's rows.
  float* const tile = shared_memory<float>();
#pragma unroll
  for (int k = 0; k < kUprightLanes; ++k) tile[warp_index() * kPitch + lane_index() + 32 * k] = totals[k];
  __syncthreads();
  const int warp = thread_index() % kRayWarps;
  if (!is_real(warp)) return;
  const BandView view = args.views[index_of(warp)];
  const bool adds = args.accumulate || view.revisit != 0;
  for (int row = thread_index() / kRayWarps; row < kUprightRun; row += 32) {
    const float value = tile[warp * kPitch + row];
    if (place.first_j + row >= args.target.shape[3] || (adds && value == 0)) continue;
    store(args.target(place.member, view.view, column_of(warp), place.first_j + row), value, adds);
  }
}

}  // namespace

template <class View>
Kernel<BandArguments<View>> upright_forward_kernel() {
  return make_kernel<BandArguments<View>, upright_forward<View>>("upright_forward");
}

template Kernel<BandArguments<ParallelRays>> upright_forward_kernel();
template Kernel<BandArguments<ConeRays>> upright_forward_kernel();

}  // namespace raysum::detail::gpu
