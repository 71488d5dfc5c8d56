// The schedule of the back projections by bricks: each stream takes a part of the volume. It needs no workspace.
#pragma once

#include <algorithm>
#include <vector>

#include "cuda/families/common/brick.hpp"
#include "cuda/support/plan_parts.hpp"

namespace raysum::detail::gpu {

template <class View>
class BrickPlan final : public PlanWithTable {
 public:
  BrickPlan(const Geometry& geometry, const std::vector<View>& views, Kernel<BrickArguments<View>> kernel,
            BrickShape brick, unsigned shared_bytes, const PlanOptions& options, ShadowRoom shadows = {})
      : kernel_(kernel),
        shadows_(shadows),
        subrows_(geometry.subrows),
        subcols_(geometry.subcols),
        shape_(launch_shape(Index{ceil_div(geometry.size[0], brick.x)} * ceil_div(geometry.size[1], brick.y) *
                                ceil_div(geometry.size[2], brick.z),
                            kBrickThreads, shared_bytes)),
        streams_(std::min(options.streams, ceil_div(bricks(), kMinStreamBricks))),
        views_(add_to_table(views)) {}

  [[nodiscard]] Needs needs(Index /*batch*/) const override { return {streams_, 0}; }

  void enqueue(Dispatcher& dispatcher, const Operands& operands) const override {
    for (int stream = 0; stream < streams_; ++stream) {
      const Range part = part_of({0, bricks()}, stream, streams_);
      dispatcher.launch(stream, kernel_,
                        launch_shape(part.size() * operands.output.shape[0], kBrickThreads, shape_.shared_bytes),
                        {operands.input, operands.output, views_.in(operands), part, subrows_, subcols_,
                         operands.accumulate, shadows_});
    }
  }

 private:
  static constexpr int kMinStreamBricks = 8;

  [[nodiscard]] int bricks() const { return static_cast<int>(shape_.blocks); }

  Kernel<BrickArguments<View>> kernel_;
  ShadowRoom shadows_;
  int subrows_;
  int subcols_;
  LaunchShape shape_;  // for one whole member
  int streams_;
  TableArray<View> views_;
};

}  // namespace raysum::detail::gpu
