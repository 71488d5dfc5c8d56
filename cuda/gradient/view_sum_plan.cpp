// The sums for geometry gradients. Each band adds to a few parts for each view, and stream 0 adds those up at the end.
#include "cuda/gradient/view_sum_plan.hpp"

#include <algorithm>

#include "cuda/families/common/band_plan.hpp"
#include "cuda/gradient/kernels.hpp"

namespace raysum::detail::gpu {
namespace {

// Enough blocks for several rounds of any GPU, but few parts for one thread to add.
int parts_of_view(const Geometry& geometry) {
  const Index rays = Index{geometry.rows} * geometry.subrows * geometry.cols * geometry.subcols;
  const Index wanted = std::clamp(16384 / geometry.views(), 32, 1024);
  return static_cast<int>(std::min(wanted, ceil_div<Index>(rays, kSumThreads)));
}

template <class View>
class ViewSumPlan final : public BandPlan {
 public:
  ViewSumPlan(const Geometry& geometry, const std::vector<View>& rays, double tolerance, const Input& projections,
              ViewSums* sums, const PlanOptions& options)
      : BandPlan(geometry, std::nullopt, options),
        rays_(add_to_table(rays)),
        size_{geometry.size[0], geometry.size[1], geometry.size[2]},
        subrows_(geometry.subrows),
        subcols_(geometry.subcols),
        views_(geometry.views()),
        parts_(parts_of_view(geometry)),
        tolerance_(tolerance),
        projections_(projections),
        sums_(sums),
        bands_(BandPlan::needs(projections.shape[0])) {}

  [[nodiscard]] Needs needs(Index /*batch*/) const override {
    return {bands_.streams, bands_.workspace_bytes + part_bytes()};
  }

  // The other streams start by waiting for a band from stream 0, so they find the parts cleared.
  void enqueue(Dispatcher& dispatcher, const Operands& operands) const override {
    dispatcher.zero(0, parts_in(operands), part_bytes());
    BandPlan::enqueue(dispatcher, operands);
    for (int stream = 1; stream < bands_.streams; ++stream) follow(dispatcher, 0, stream, stream);
    const Index blocks = ceil_div<Index>(Index{views_} * ViewSums::kTerms, kSumThreads);
    dispatcher.launch(0, view_total_kernel(), launch_shape(blocks, kSumThreads, 0),
                      {parts_in(operands), sums_, views_, parts_});
  }

 private:
  [[nodiscard]] std::size_t part_bytes() const { return sizeof(ViewSums) * views_ * parts_; }

  [[nodiscard]] ViewSums* parts_in(const Operands& operands) const {
    return reinterpret_cast<ViewSums*>(operands.workspace + bands_.workspace_bytes);
  }

  void launch(Dispatcher& dispatcher, const Operands& operands, const BandLaunch& band) const override {
    const BandOrder order = band.order;
    dispatcher.launch(band.stream, band_sum_kernel<View>(),
                      launch_shape(Index{band.view_count} * parts_, kSumThreads, kSumSharedBytes),
                      {.band = {.data = band.data,
                                .members = static_cast<int>(band.source.shape[0]),
                                .planes = band.planes,
                                .plane_axis = order.plane_axis,
                                .element_axis = order.element_axis,
                                .all_planes = size_[order.plane_axis],
                                .lines = size_[order.line_axis()],
                                .elements = size_[order.element_axis]},
                       .projections = band.members_of(projections_),
                       .rays = rays_.in(operands),
                       .views = band.views,
                       .parts = parts_in(operands),
                       .tolerance = tolerance_,
                       .view_count = band.view_count,
                       .part_count = parts_,
                       .subrows = subrows_,
                       .subcols = subcols_,
                       .lanes_along_rows = order.lanes_along_rows});
  }

  TableArray<View> rays_;
  int size_[3];
  int subrows_, subcols_;
  int views_, parts_;
  double tolerance_;
  Input projections_;
  ViewSums* sums_;
  Needs bands_;
};

}  // namespace

std::unique_ptr<Plan> make_view_sum_plan(const Geometry& geometry, double tolerance, const Input& projections,
                                         ViewSums* sums, const PlanOptions& options) {
  return geometry.visit([&]<class View>(const std::vector<View>& rays) -> std::unique_ptr<Plan> {
    return std::make_unique<ViewSumPlan<View>>(geometry, rays, tolerance, projections, sums, options);
  });
}

}  // namespace raysum::detail::gpu
