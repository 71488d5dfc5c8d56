// Upright back projection. Stream 0 packs an angle block, and every stream adds it to its own part of the volume. The
// adjoint takes the rays of one dominant axis at a time.
#include "cuda/families/upright/back_plan.hpp"

#include <algorithm>
#include <cmath>

#include "cuda/families/upright/kernels.hpp"
#include "cuda/support/plan_parts.hpp"
#include "src/geometry/ray_axes.hpp"

namespace raysum::detail::gpu {
namespace {

constexpr int kMinStreamPatches = 16;

struct Stage {
  UprightAxes axes;
  Range views;  // of the table's
  TableArray<Perspective> perspectives;
};

Perspective seen_along(Perspective view, UprightAxes axes) {
  for (DetectorAxis<double>* const axis : {&view.across, &view.depth, &view.height})
    *axis = {axis->at_origin, {axis->per_voxel[axes.p], axis->per_voxel[axes.q], axis->per_voxel[axes.z]}};
  return view;
}

template <class View>
class UprightBackPlan final : public PlanWithTable {
 public:
  UprightBackPlan(const Geometry& geometry, const std::vector<View>& rays, int upright, Operation operation,
                  const PlanOptions& options)
      : interpolating_(operation == Operation::interpolating),
        subrows_(geometry.subrows),
        subcols_(geometry.subcols),
        piece_bytes_(options.piece_bytes),
        packed_{.data = nullptr,
                .columns = nullptr,
                .views = nullptr,
                .view_count = 0,
                .rows = geometry.rows * geometry.subrows,
                .cols = geometry.cols * geometry.subcols,
                .border = interpolating_ ? 2 : static_cast<int>(2 * rows_per_slice(geometry, upright).high) + 3} {
    const int low = upright == 0 ? 1 : 0;
    const int high = upright == 2 ? 1 : 2;
    std::vector<int> views;
    add_stages(geometry, rays, {high, low, upright}, views);
    if (!interpolating_) add_stages(geometry, rays, {low, high, upright}, views);
    views_ = add_to_table(views);
    if (!interpolating_) rays_ = add_to_table(rays);
    patches_ = ceil_div(geometry.size[low], kUprightPatch) * ceil_div(geometry.size[high], kUprightPatch);
    streams_ = std::min(options.streams, ceil_div(patches_, kMinStreamPatches));
  }

  [[nodiscard]] Needs needs(Index batch) const override {
    const MemberRuns runs = runs_of(batch);
    return {streams_,
            static_cast<std::size_t>(stage_buffers(streams_, runs.count() * std::ssize(stages_)) * buffer_bytes(runs))};
  }

  void enqueue(Dispatcher& dispatcher, const Operands& operands) const override {
    const MemberRuns runs = runs_of(operands.input.shape[0]);
    const Index count = std::ssize(stages_);
    const auto packed = [&](const Stage& stage, int buffer) {
      PackedViews views = packed_;
      std::byte* const room = operands.workspace + buffer * buffer_bytes(runs);
      views.data = reinterpret_cast<float*>(room);
      views.columns = reinterpret_cast<Column*>(room + runs.bytes());
      views.views = views_.in(operands) + stage.views.begin;
      views.view_count = stage.views.size();
      return views;
    };
    const auto pack = [&](Index index, int buffer) {
      const Stage& stage = stages_[index % count];
      const Input projections = runs.of(operands.input, index / count);
      const Index blocks = projections.shape[0] * stage.views.size() * ceil_div(packed_.cols, kBandTile) *
                           ceil_div(packed_.pitch(), kBandTile);
      dispatcher.launch(0, pack_columns_kernel<View>(), launch_shape(blocks, kBandThreads, kBandSharedBytes),
                        {projections, interpolating_ ? nullptr : rays_.in(operands), packed(stage, buffer), stage.axes,
                         subrows_, subcols_});
    };
    const auto project = [&](Index index, int buffer, int stream) {
      const Stage& stage = stages_[index % count];
      const Output volume = runs.of(operands.output, index / count)
                                .permuted(array_axis(stage.axes.z), array_axis(stage.axes.p), array_axis(stage.axes.q));
      const Range patches = part_of({0, patches_}, stream, streams_);
      const Index blocks = volume.shape[0] * ceil_div<Index>(volume.shape[1], kUprightRun) * patches.size();
      dispatcher.launch(stream, upright_back_kernel(interpolating_),
                        launch_shape(blocks, kUprightThreads, kUprightBackSharedBytes),
                        {packed(stage, buffer), stage.perspectives.in(operands), volume, patches,
                         stage.axes.p < stage.axes.q, operands.accumulate || index % count > 0});
    };
    run_stages(dispatcher, streams_, runs.count() * count, pack, project);
  }

 private:
  [[nodiscard]] Index view_bytes() const { return Index{4} * packed_.cols * packed_.pitch(); }
  [[nodiscard]] MemberRuns runs_of(Index batch) const { return {batch, block_views_ * view_bytes(), piece_bytes_}; }

  [[nodiscard]] Index buffer_bytes(const MemberRuns& runs) const {
    return runs.bytes() + (interpolating_ ? 0 : aligned(block_views_ * packed_.cols * Index{sizeof(Column)}));
  }

  void add_stages(const Geometry& geometry, const std::vector<View>& rays, UprightAxes axes, std::vector<int>& views) {
    const auto first = static_cast<int>(views.size());
    std::vector<Perspective> perspectives;
    for (int index = 0; index < std::ssize(rays); ++index) {
      if (!interpolating_ && (dominant_axes(rays[index], geometry) >> axes.p & 1) == 0) continue;
      views.push_back(index);
      perspectives.push_back(seen_along(perspective_of(rays[index], geometry), axes));
    }
    const Range all{0, static_cast<int>(perspectives.size())};
    if (all.size() == 0) return;
    const int parts =
        ceil_div(all.size(), static_cast<int>(std::clamp<Index>(piece_bytes_ / view_bytes(), 1, all.size())));
    for (int part = 0; part < parts; ++part) {
      const Range range = part_of(all, part, parts);
      stages_.push_back(
          {axes,
           {first + range.begin, first + range.end},
           add_to_table(std::vector(perspectives.begin() + range.begin, perspectives.begin() + range.end))});
      block_views_ = std::max<Index>(block_views_, range.size());
    }
  }

  bool interpolating_;
  int subrows_;
  int subcols_;
  Index piece_bytes_;
  PackedViews packed_;  // its sizes alone
  std::vector<Stage> stages_;
  TableArray<int> views_;
  TableArray<View> rays_;
  Index block_views_ = 0;
  int patches_ = 0;
  int streams_ = 1;
};

}  // namespace

std::unique_ptr<Plan> make_upright_back_plan(const Geometry& geometry, int upright, Operation operation,
                                             const PlanOptions& options) {
  return geometry.visit([&]<class View>(const std::vector<View>& rays) -> std::unique_ptr<Plan> {
    return std::make_unique<UprightBackPlan<View>>(geometry, rays, upright, operation, options);
  });
}

}  // namespace raysum::detail::gpu
