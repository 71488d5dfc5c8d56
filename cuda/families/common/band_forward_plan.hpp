// The forward projections in which each warp walks some neighbouring rays through a band.
#pragma once

#include "cuda/families/common/band_plan.hpp"

namespace raysum::detail::gpu {

template <class View>
struct BandKernel {
  Kernel<BandArguments<View>> (*with_offsets)(bool wide);  ///< `wide` is set for a band of 2^32 elements or more.
  int warp_rays;
  unsigned shared_bytes;
};

template <class View>
class BandForwardPlan final : public BandPlan {
 public:
  BandForwardPlan(const Geometry& geometry, const std::vector<View>& rays, std::optional<int> upright,
                  BandKernel<View> kernel, const PlanOptions& options)
      : BandPlan(geometry, upright, options),
        subrows_(geometry.subrows),
        subcols_(geometry.subcols),
        kernel_(kernel),
        rays_(add_to_table(rays)) {}

 private:
  void launch(Dispatcher& dispatcher, const Operands& operands, const BandLaunch& band) const override {
    const bool along_rows = band.order.lanes_along_rows;
    const Output target = band.members_of(along_rows ? operands.output.permuted(1, 3, 2) : operands.output);
    int block_i = 8;
    while (block_i > 1 && block_i > target.shape[2]) block_i /= 2;
    const Index blocks = ceil_div(band.view_count, kRayWarps / block_i) * ceil_div<Index>(target.shape[2], block_i) *
                         ceil_div<Index>(target.shape[3], kernel_.warp_rays) * target.shape[0];
    dispatcher.launch(band.stream, kernel_.with_offsets(band_bytes() / 4 > 0xFFFFFFFF),
                      launch_shape(blocks, 32 * kRayWarps, kernel_.shared_bytes),
                      {.band = band.data,
                       .rays = rays_.in(operands),
                       .views = band.views,
                       .target = target,
                       .order = band.order,
                       .planes = band.planes,
                       .lines = static_cast<int>(band.source.shape[2]),
                       .elements = static_cast<int>(band.source.shape[3]),
                       .view_count = band.view_count,
                       .sub_i = along_rows ? subcols_ : subrows_,
                       .sub_j = along_rows ? subrows_ : subcols_,
                       .block_i = block_i,
                       .accumulate = operands.accumulate || band.planes.begin > 0});
  }

  int subrows_;
  int subcols_;
  BandKernel<View> kernel_;
  TableArray<View> rays_;
};

}  // namespace raysum::detail::gpu
