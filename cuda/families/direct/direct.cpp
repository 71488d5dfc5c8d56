// The direct family serves row norms, the transpose of the interpolating back projection, and tiny forward projections.
// It has a thread for each pixel and an angle block for each stream, and needs no workspace.
#include <algorithm>

#include "cuda/families/direct/kernels.hpp"
#include "cuda/families/families.hpp"
#include "cuda/support/plan_parts.hpp"

namespace raysum::detail::gpu {
namespace {

constexpr int kMinBlockViews = 16;

template <class View>
class DirectPlan final : public PlanWithTable {
 public:
  DirectPlan(const Geometry& geometry, const std::vector<View>& rays, Operation operation, const PlanOptions& options)
      : operation_(operation),
        sizes_{.volume = {},
               .target = {},
               .rays = nullptr,
               .perspectives = nullptr,
               .views = {0, geometry.views()},
               .size = {geometry.size[0], geometry.size[1], geometry.size[2]},
               .subrows = geometry.subrows,
               .subcols = geometry.subcols,
               .accumulate = false},
        streams_(std::min(options.streams, ceil_div(geometry.views(), kMinBlockViews))),
        rays_(add_to_table(rays)) {
    if (operation != Operation::spreading) return;
    std::vector<Perspective> perspectives(rays.size());
    std::ranges::transform(rays, perspectives.begin(),
                           [&](const View& view) { return perspective_of(view, geometry); });
    perspectives_ = add_to_table(perspectives);
  }

  [[nodiscard]] Needs needs(Index /*batch*/) const override { return {streams_, 0}; }

  void enqueue(Dispatcher& dispatcher, const Operands& operands) const override {
    const Index(&shape)[4] = operands.output.shape;
    DirectArguments<View> arguments = sizes_;
    arguments.volume = operands.input;
    arguments.target = operands.output;
    arguments.rays = rays_.in(operands);
    arguments.perspectives = perspectives_.in(operands);
    arguments.accumulate = operands.accumulate;
    for (int stream = 0; stream < streams_; ++stream) {
      arguments.views = part_of(sizes_.views, stream, streams_);
      const Index blocks = ceil_div<Index>(arguments.views.size() * shape[2] * shape[3], kDirectThreads) *
                           ceil_div(shape[0], direct_members(operation_, shape[0]));
      dispatcher.launch(stream, direct_kernel<View>(operation_), launch_shape(blocks, kDirectThreads, 0), arguments);
    }
  }

 private:
  Operation operation_;
  DirectArguments<View> sizes_;
  int streams_;
  TableArray<View> rays_;
  TableArray<Perspective> perspectives_;
};

std::optional<Offer> offer(const Geometry& geometry, Operation operation, const PlanOptions& options) {
  const bool is_tiny_forward = operation == Operation::forward && options.load == Load::tiny;
  if (!is_tiny_forward && operation != Operation::squared_row_norms && operation != Operation::spreading)
    return std::nullopt;
  const auto make_plan = [&geometry, operation, &options] {
    return geometry.visit([&]<class View>(const std::vector<View>& rays) -> std::unique_ptr<Plan> {
      return std::make_unique<DirectPlan<View>>(geometry, rays, operation, options);
    });
  };
  Offer offer{.name = "direct", .make_plan = make_plan};
  if (operation == Operation::spreading) offer.updates_per_second = 4e10;
  return offer;
}

std::vector<KernelInfo> kernels(const DeviceLimits& /*device*/) {
  std::vector<KernelInfo> all;
  for (const Operation operation : {Operation::forward, Operation::squared_row_norms, Operation::spreading})
    all.insert(all.end(), {direct_kernel<ParallelRays>(operation), direct_kernel<ConeRays>(operation)});
  return all;
}

}  // namespace

const Family kDirect{.offer = offer, .kernels = kernels, .is_tuned = false};

}  // namespace raysum::detail::gpu
