// Back projection for any geometry: each stream takes a part of the volume. It needs no workspace.
#include <algorithm>
#include <cmath>

#include "cuda/dispatch/families.hpp"
#include "cuda/dispatch/plan_parts.hpp"
#include "cuda/kernels/general.hpp"
#include "cuda/kernels/shadow.hpp"

namespace raysum::detail::gpu {
namespace {

// Whether float32 positions within a brick give every weight to a few millionths.
bool float_suffices(const Footprint<double>& f, BrickShape brick) {
  const auto extent = [&](const DetectorAxis<double>& axis) {
    return 1 + std::max({brick.x * std::abs(axis.per_voxel[0]), brick.y * std::abs(axis.per_voxel[1]),
                         brick.z * std::abs(axis.per_voxel[2])});
  };
  const double cols = extent(f.col);
  const double rows = extent(f.row);
  const double in_hats = std::max(cols * std::abs(f.a_col) + rows * std::abs(f.a_row),
                                  cols * std::abs(f.b_col) + rows * std::abs(f.b_row));
  return in_hats < 256 && std::max(cols, rows) < 4096;
}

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

ParallelVariant variant_for(const Geometry& geometry, const std::vector<Footprint<double>>& views) {
  const auto suffices = [&](ParallelVariant variant) {
    return std::ranges::all_of(views,
                               [&](const Footprint<double>& f) { return float_suffices(f, parallel_brick(variant)); });
  };
  const auto is_level = [](const Footprint<double>& f) {
    return f.row.per_voxel[0] == 0 && f.row.per_voxel[1] == 0 && f.a_row == 0 && f.b_col == 0;
  };
  if (geometry.size[2] == 1 && geometry.rows * geometry.subrows == 1 && std::ranges::all_of(views, is_level) &&
      suffices(ParallelVariant::one_row))
    return ParallelVariant::one_row;
  return suffices(ParallelVariant::usual) ? ParallelVariant::usual : ParallelVariant::in_double;
}

}  // namespace

std::unique_ptr<Plan> make_general_back_plan(const Geometry& geometry, Operation operation,
                                             const PlanOptions& options) {
  if (!geometry.cone.empty()) {
    return std::make_unique<BrickPlan<ConeRays>>(geometry, geometry.cone,
                                                 cone_back_kernel(operation == Operation::interpolating),
                                                 cone_brick(geometry.size[2]), kConeSharedBytes, options);
  }
  std::vector<Footprint<double>> views;
  views.reserve(geometry.parallel.size());
  for (const ParallelRays& view : geometry.parallel) views.push_back(footprint(view, operation));
  const ParallelVariant variant = options.load == Load::tiny || options.family == Family::direct
                                      ? ParallelVariant::tiny
                                      : variant_for(geometry, views);
  return std::make_unique<BrickPlan<Footprint<double>>>(geometry, views, parallel_back_kernel(variant),
                                                        parallel_brick(variant), kParallelSharedBytes, options);
}

std::unique_ptr<Plan> make_shadow_back_plan(const Geometry& geometry, ShadowRoom room, Operation operation,
                                            const PlanOptions& options) {
  return std::make_unique<BrickPlan<ConeRays>>(geometry, geometry.cone,
                                               shadow_back_kernel(operation == Operation::interpolating), kShadowBrick,
                                               kShadowViewBytes + 4 * room.count * room.words(), options, room);
}

std::unique_ptr<Plan> make_fan_image_plan(const Geometry& geometry, SliceStack stack, Operation operation,
                                          const PlanOptions& options) {
  for (std::size_t view = 0; view < stack.fans.size(); ++view) stack.fans[view].weight = stack.views[view].weight;
  return std::make_unique<BrickPlan<ConeRays>>(geometry, stack.fans,
                                               fan_image_back_kernel(operation == Operation::interpolating),
                                               BrickShape{kPatchWidth, kPatchHeight, 1}, kFanImageSharedBytes, options);
}

}  // namespace raysum::detail::gpu
