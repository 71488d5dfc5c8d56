// The sums for geometry gradients, one band of planes a launch.
//
// A thread walks one ray at a time, and a warp 32 neighbours along the detector axis that suits the band. A block owns
// every n-th group of such runs in one view, and one part of that view's sums. All sums have a fixed order.
#include "cuda/gradient/kernels.hpp"

#include "cuda/support/device_math.cuh"

namespace raysum::detail::gpu {
namespace {

template <class View>
__global__ __launch_bounds__(kSumThreads) void sum_band(const __grid_constant__ BandSumArguments<View> args) {
  BlockDigits block;
  const int view = args.views[block.next(args.view_count)].view;
  const int part = block.last();
  const Input& g = args.projections;
  const int rows = static_cast<int>(g.shape[2]) * args.subrows;
  const int cols = static_cast<int>(g.shape[3]) * args.subcols;
  const int with_lanes = args.lanes_along_rows ? rows : cols;
  const int across_lanes = args.lanes_along_rows ? cols : rows;
  const Index runs = Index{ceil_div(with_lanes, 32)} * across_lanes;

  ThreadSums* const all = shared_memory<ThreadSums>();
  ViewSums& own = all[thread_index()].sums;
  own = {};
  for (Index run = part * kSumWarps + warp_index(); run < runs; run += args.part_count * kSumWarps) {
    const auto across = static_cast<int>(run % across_lanes);
    const int along = static_cast<int>(run / across_lanes) * 32 + lane_index();
    const int i = args.lanes_along_rows ? along : across;
    const int j = args.lanes_along_rows ? across : along;
    if (along < with_lanes) {
      add_ray(args.rays[view], i, j, args.band, &g(0, view, i / args.subrows, j / args.subcols), g.stride[0],
              args.tolerance, own);
    }
    __syncwarp();
  }

  __syncthreads();
  if (thread_index() >= ViewSums::kTerms) return;
  double sum = 0;
  for (int thread = 0; thread < kSumThreads; ++thread) sum += all[thread].sums.term[thread_index()];
  args.parts[Index{view} * args.part_count + part].term[thread_index()] += sum;
}

__global__ __launch_bounds__(kSumThreads) void total_views(const __grid_constant__ TotalArguments args) {
  const Index index = Index{BlockDigits().last()} * kSumThreads + thread_index();
  const Index view = index / ViewSums::kTerms;
  const Index term = index % ViewSums::kTerms;
  if (view >= args.view_count) return;
  double sum = 0;
  for (int part = 0; part < args.part_count; ++part) sum += args.parts[view * args.part_count + part].term[term];
  args.totals[view].term[term] = sum;
}

}  // namespace

template <class View>
Kernel<BandSumArguments<View>> band_sum_kernel() {
  return make_kernel<BandSumArguments<View>, sum_band<View>>("sum_band");
}

template Kernel<BandSumArguments<ParallelRays>> band_sum_kernel();
template Kernel<BandSumArguments<ConeRays>> band_sum_kernel();

Kernel<TotalArguments> view_total_kernel() { return make_kernel<TotalArguments, total_views>("total_views"); }

}  // namespace raysum::detail::gpu
