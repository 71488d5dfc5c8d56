// This family serves the row norms of the footprint model, in one launch and without a workspace.
#include <algorithm>
#include <iterator>

#include "cuda/families/families.hpp"
#include "cuda/families/footprint_norms/kernels.hpp"
#include "cuda/support/plan_parts.hpp"
#include "src/geometry/footprint_model.hpp"

namespace raysum::detail::gpu {
namespace {

class FootprintNormPlan final : public PlanWithTable {
 public:
  explicit FootprintNormPlan(const Geometry& geometry) : size_{geometry.size[0], geometry.size[1], geometry.size[2]} {
    std::vector<VirtualDetector> detectors;
    std::vector<Range> detectors_of_view(geometry.views());
    for (int view = 0; view < geometry.views(); ++view) {
      const auto first = static_cast<int>(detectors.size());
      std::ranges::copy(virtual_detectors(geometry, view), std::back_inserter(detectors));
      detectors_of_view[view] = {first, static_cast<int>(detectors.size())};
    }
    detectors_ = add_to_table(detectors);
    detectors_of_view_ = add_to_table(detectors_of_view);
  }

  [[nodiscard]] Needs needs(Index /*batch*/) const override { return {}; }

  void enqueue(Dispatcher& dispatcher, const Operands& operands) const override {
    const Index(&shape)[4] = operands.output.shape;
    const auto blocks = ceil_div<Index>(shape[1] * shape[2] * shape[3], kFootprintNormThreads);
    dispatcher.launch(0, footprint_norms_kernel(), launch_shape(blocks, kFootprintNormThreads, 0),
                      FootprintNormArguments{.target = operands.output,
                                             .detectors = detectors_.in(operands),
                                             .detectors_of_view = detectors_of_view_.in(operands),
                                             .size = {size_[0], size_[1], size_[2]},
                                             .accumulate = operands.accumulate});
  }

 private:
  int size_[3];
  TableArray<VirtualDetector> detectors_;
  TableArray<Range> detectors_of_view_;
};

void raise_to_table_bytes(const Geometry& geometry, Traits& traits) {
  traits.bytes_per_view =
      std::max(traits.bytes_per_view, most_slabs(geometry) * Index{sizeof(VirtualDetector)} + Index{sizeof(Range)});
}

std::optional<Offer> offer(const Geometry& geometry, Operation operation, const PlanOptions& /*options*/) {
  if (geometry.model() != Model::footprint || operation != Operation::squared_row_norms) return std::nullopt;
  return Offer{.name = "footprint norms",
               .make_plan = [&geometry] { return std::make_unique<FootprintNormPlan>(geometry); },
               .updates_per_second = 1e10,
               .raise_least_bytes = raise_to_table_bytes};
}

std::vector<KernelInfo> kernels(const DeviceLimits& /*device*/) { return {footprint_norms_kernel()}; }

}  // namespace

const Family kFootprintNorms{.offer = offer, .kernels = kernels, .is_tuned = false};

}  // namespace raysum::detail::gpu
