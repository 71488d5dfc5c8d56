// Where rays run within the slices, cells are one voxel wide and their overlaps are Joseph's weights. The virtual
// detectors then form an ideal parallel scan, which the slice-sharing family projects, a block of views at a time.
#include "cuda/families/footprint/sharing_plan.hpp"

#include <algorithm>
#include <cmath>

#include "cuda/families/families.hpp"
#include "cuda/families/footprint/resampling.hpp"
#include "cuda/support/plan_parts.hpp"
#include "src/geometry/footprint_model.hpp"

namespace raysum::detail::gpu::footprints {
namespace {

// Its rows follow y, and its columns z.
Geometry scan_of_cells(const Geometry& geometry, std::span<const VirtualDetector> detectors) {
  Geometry cells{.size = {geometry.size[0], geometry.size[1], geometry.size[2]},
                 .rows = detectors[0].size[0],
                 .cols = detectors[0].size[1],
                 .parallel = {},
                 .cone = {}};
  for (const VirtualDetector& detector : detectors) {
    ParallelRays& rays = cells.parallel.emplace_back();
    const auto [normal, y, z] = detector.axes;
    rays.axis = normal;
    rays.slope[normal] = rays.v[y] = rays.u[z] = rays.weight = rays.interpolating_weight = 1;
    for (int k = 0; k < 2; ++k) {
      rays.origin[detector.axes[k + 1]] = detector.start[k];
      rays.slope[detector.axes[k + 1]] = detector.drift[k];
    }
  }
  return cells;
}

class SharingPlan final : public PlanWithTable {
 public:
  SharingPlan(const Geometry& geometry, Operation operation, const PlanOptions& options, Index inner_piece_bytes)
      : forward_(!is_back(operation)), interpolates_(interpolates(operation)) {
    std::vector<VirtualDetector> detectors = virtual_detectors(geometry);
    if (detectors.empty()) return;
    for (int k = 0; k < 2; ++k) {
      for (const VirtualDetector& detector : detectors) size_[k] = std::max(size_[k], detector.size[k]);
      for (VirtualDetector& detector : detectors) detector.size[k] = size_[k];
    }
    const auto views = static_cast<int>(detectors.size());
    const int block_views = even_part(views, 2 * options.piece_bytes / (view_cells() * Index{sizeof(float)}));
    cell_bytes_ = aligned(block_views * view_cells() * Index{sizeof(float)});
    std::vector<Placement> placements;
    placements.reserve(views);
    for (int i = 0; i < views; ++i) placements.push_back(placement_of(detectors[i], i % block_views * view_cells()));
    detectors_ = add_to_table(detectors);
    placements_ = add_to_table(placements);

    PlanOptions inner = options;
    inner.batched = false;
    inner.piece_bytes = clamped<Index>(inner_piece_bytes, 1, PlanOptions{}.piece_bytes);
    for (int first = 0; first < views; first += block_views) {
      const int count = std::min(block_views, views - first);
      const Geometry cells = scan_of_cells(geometry, std::span(detectors).subspan(first, count));
      const auto offer = kSliceSharing.offer(cells, forward_ ? Operation::forward : Operation::adjoint, inner);
      if (!offer) {
        blocks_.clear();
        return;
      }
      add_block({first, first + count}, offer->make_plan(), {count, size_[1], geometry.cols, options.piece_bytes});
    }
  }

  [[nodiscard]] bool serves() const { return !blocks_.empty(); }

  // The resampling and the slice-sharing kernels take turns with the workspace that follows the cells.
  [[nodiscard]] Needs needs(Index /*batch*/) const override {
    Needs needs;
    for (const Block& block : blocks_) {
      const Needs inner = block.plan->needs(1);
      needs.streams = std::max(needs.streams, inner.streams);
      needs.workspace_bytes = std::max<std::size_t>(
          {needs.workspace_bytes, inner.workspace_bytes, static_cast<std::size_t>(block.resampling.workspace_bytes())});
    }
    needs.workspace_bytes += cell_bytes_;
    return needs;
  }

  void enqueue(Dispatcher& dispatcher, const Operands& operands) const override {
    for (Index member = 0; member < operands.output.shape[0]; ++member) {
      if (forward_ && !operands.accumulate) clear_member(dispatcher, operands.output, member);
      for (const Block& block : blocks_) run_block(dispatcher, operands, member, block);
    }
  }

 private:
  struct Block {
    Range views;
    std::unique_ptr<Plan> plan;
    TableArray<std::byte> table;
    Resampling resampling;
  };

  [[nodiscard]] Index view_cells() const { return Index{size_[0]} * in_whole_tiles(size_[1]); }

  void add_block(Range views, std::unique_ptr<Plan> plan, const Resampling& resampling) {
    const TableArray<std::byte> table = add_to_table(plan->table());
    blocks_.push_back({views, std::move(plan), table, resampling});
  }

  void run_block(Dispatcher& dispatcher, const Operands& operands, Index member, const Block& block) const {
    const Output cells{reinterpret_cast<float*>(operands.workspace),
                       {1, block.views.size(), size_[0], size_[1]},
                       {0, view_cells(), in_whole_tiles(size_[1]), 1}};
    const ResampleArguments arguments{.detectors = detectors_.in(operands) + block.views.begin,
                                      .placements = placements_.in(operands) + block.views.begin,
                                      .size = {size_[0], size_[1]},
                                      .cells = cells.data,
                                      .pixels = pixels_of(operands, member, forward_),
                                      .interpolates = interpolates_};
    const Operands inner{.input = forward_ ? operands.input.members(member, 1) : cells.read_only(),
                         .output = forward_ ? cells : operands.output.members(member, 1),
                         .accumulate = !forward_ && (operands.accumulate || block.views.begin > 0),
                         .table = block.table.in(operands),
                         .workspace = operands.workspace + cell_bytes_};
    if (!forward_) block.resampling.to_cells(dispatcher, arguments, inner.workspace, Storage::rows);
    const int streams = block.plan->needs(1).streams;
    if (streams > 1) dispatcher.record(0, 0);
    for (int stream = 1; stream < streams; ++stream) dispatcher.wait(stream, 0);
    block.plan->enqueue(dispatcher, inner);
    for (int stream = 1; stream < streams; ++stream) {
      dispatcher.record(stream, stream);
      dispatcher.wait(0, stream);
    }
    if (forward_) block.resampling.to_pixels(dispatcher, arguments, inner.workspace);
  }

  bool forward_;
  bool interpolates_;
  int size_[2] = {};  // of every virtual detector
  Index cell_bytes_ = 0;
  std::vector<Block> blocks_;
  TableArray<VirtualDetector> detectors_;
  TableArray<Placement> placements_;
};

}  // namespace

bool runs_within_slices(const Geometry& geometry) {
  for (int axis = 0; axis < 3 && !geometry.parallel.empty(); ++axis) {
    bool all = true;
    for (int view = 0; all && view < geometry.views(); ++view)
      all = keeps_to_slices(geometry.parallel[view], geometry.slab_layouts[view], axis);
    if (all) return true;
  }
  return false;
}

std::unique_ptr<Plan> make_sharing_plan(const Geometry& geometry, Operation operation, const PlanOptions& options) {
  // The slice-sharing kernels fill the device better with large pieces, and take what the cells leave of four.
  for (Index inner = options.piece_bytes;; inner = inner * 2 / 3) {
    auto plan = std::make_unique<SharingPlan>(geometry, operation, options, inner);
    if (!plan->serves()) return nullptr;
    const auto bytes = static_cast<Index>(plan->needs(1).workspace_bytes + plan->table().size());
    if (bytes < 4 * options.piece_bytes || inner <= options.piece_bytes / 4) return plan;
  }
}

}  // namespace raysum::detail::gpu::footprints
