// Where rays run within the slices, cells are one voxel wide and their overlaps are Joseph's weights. The virtual
// detectors then form an ideal parallel scan, which the slice-sharing family projects, a block of views at a time.
#include "cuda/families/footprint/sharing_plan.hpp"

#include <algorithm>
#include <array>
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

// The slope of the rays within a slice.
double steepness(const VirtualDetector& detector) { return std::abs(detector.drift[0] + detector.drift[1]); }

// The most cells that any of them has along y, and along z.
std::array<int, 2> common_size(std::span<const VirtualDetector> detectors) {
  std::array<int, 2> size{};
  for (const VirtualDetector& detector : detectors)
    size = {std::max(size[0], detector.size[0]), std::max(size[1], detector.size[1])};
  return size;
}

// Orders the virtual detectors by their steepness, so that those of a block are nearly of one size. Back, a warpgroup
// needs two passes for a steep view, which is slower than the one of a warp. So steep views get blocks of their own,
// if they are enough to pay for another pass over the volume.
std::vector<Range> cut_into_blocks(std::vector<VirtualDetector>& detectors, bool forward, Index most_bytes) {
  constexpr double kSteep = 4. / 7;
  constexpr int kEnoughViews = 48;
  std::ranges::stable_sort(detectors, {}, steepness);
  const auto views = static_cast<int>(detectors.size());
  auto gentle = static_cast<int>(std::ranges::lower_bound(detectors, kSteep, {}, steepness) - detectors.begin());
  if (forward || views - gentle < kEnoughViews) gentle = views;
  std::vector<Range> blocks;
  for (const Range kind : {Range{0, gentle}, Range{gentle, views}}) {
    if (kind.size() == 0) continue;
    const auto [ny, nz] = common_size(std::span(detectors).subspan(kind.begin, kind.size()));
    const int most = even_part(kind.size(), most_bytes / (image_size(ny, nz) * kFloat));
    for (int first = kind.begin; first < kind.end; first += most)
      blocks.push_back(intersection({first, first + most}, kind));
  }
  return blocks;
}

class SharingPlan final : public PlanWithTable {
 public:
  SharingPlan(const Geometry& geometry, Operation operation, const PlanOptions& options, Index piece_bytes,
              Index block_bytes)
      : forward_(!is_back(operation)), interpolates_(interpolates(operation)) {
    std::vector<VirtualDetector> detectors = virtual_detectors(geometry);
    std::vector<Placement> placements;
    for (const Range views : cut_into_blocks(detectors, forward_, block_bytes)) {
      const auto own = std::span(detectors).subspan(views.begin, views.size());
      const std::array<int, 2> size = common_size(own);
      for (VirtualDetector& detector : own) std::ranges::copy(size, detector.size);
      const Index elements = image_size(size[0], size[1]);
      for (int i = 0; i < views.size(); ++i) placements.push_back(placement_of(own[i], i * elements));
      const Index cell_bytes = aligned(views.size() * elements * kFloat);
      std::unique_ptr<Plan> plan =
          plan_within(scan_of_cells(geometry, own), options, piece_bytes, usable_bytes(piece_bytes) - cell_bytes);
      if (!plan) {
        blocks_.clear();
        return;
      }
      const TableArray<std::byte> table = add_to_table(plan->table());
      blocks_.push_back({views, size, cell_bytes, std::move(plan), table});
    }
    detectors_ = add_to_table(detectors);
    placements_ = add_to_table(placements);
  }

  [[nodiscard]] bool serves() const { return !blocks_.empty(); }

  [[nodiscard]] Needs needs(Index /*batch*/) const override {
    Needs needs;
    for (const Block& block : blocks_) {
      const Needs inner = block.plan->needs(1);
      needs.streams = std::max(needs.streams, inner.streams);
      needs.workspace_bytes = std::max<std::size_t>(needs.workspace_bytes, block.cell_bytes + inner.workspace_bytes);
    }
    return needs;
  }

  void enqueue(Dispatcher& dispatcher, const Operands& operands) const override {
    for (Index member = 0; member < operands.output.shape[0]; ++member) {
      Operands own = operands;
      own.input = operands.input.members(member, 1);
      own.output = operands.output.members(member, 1);
      if (forward_ && !operands.accumulate) clear(dispatcher, own.output);
      for (const Block& block : blocks_) run_block(dispatcher, own, block);
    }
  }

 private:
  struct Block {
    Range views;
    std::array<int, 2> size;  // of each virtual detector
    Index cell_bytes;         // of all; the workspace of `plan` follows them
    std::unique_ptr<Plan> plan;
    TableArray<std::byte> table;
  };

  // The slice-sharing kernels fill the device better with large pieces, so they get the largest that fit `room`.
  [[nodiscard]] std::unique_ptr<Plan> plan_within(const Geometry& cells, PlanOptions options, Index piece_bytes,
                                                  Index room) const {
    options.batched = false;
    for (Index piece = std::min(piece_bytes, PlanOptions{}.piece_bytes);; piece = piece * 2 / 3) {
      options.piece_bytes = std::max<Index>(piece, 1);
      const auto offer = kSliceSharing.offer(cells, forward_ ? Operation::forward : Operation::adjoint, options);
      if (!offer) return nullptr;
      std::unique_ptr<Plan> plan = offer->make_plan();
      if (static_cast<Index>(plan->needs(1).workspace_bytes) <= room || piece <= piece_bytes / 4) return plan;
    }
  }

  void run_block(Dispatcher& dispatcher, const Operands& operands, const Block& block) const {
    const auto [ny, nz] = block.size;
    const Output cells{reinterpret_cast<float*>(operands.workspace),
                       {1, block.views.size(), ny, nz},
                       {0, image_size(ny, nz), row_pitch(nz), 1}};
    const ResampleArguments arguments{.detectors = detectors_.in(operands) + block.views.begin,
                                      .placements = placements_.in(operands) + block.views.begin,
                                      .count = block.views.size(),
                                      .size = {ny, nz},
                                      .cells = {operands.workspace, 0},
                                      .pixels = pixels_of(operands, forward_),
                                      .interpolates = interpolates_};
    const Operands inner{.input = forward_ ? operands.input : cells.read_only(),
                         .output = forward_ ? cells : operands.output,
                         .accumulate = !forward_ && (operands.accumulate || block.views.begin > 0),
                         .table = block.table.in(operands),
                         .workspace = operands.workspace + block.cell_bytes};
    if (!forward_) resample_to_cells(dispatcher, 0, arguments, 1, Storage::rows);
    const int streams = block.plan->needs(1).streams;
    if (streams > 1) dispatcher.record(0, 0);
    for (int stream = 1; stream < streams; ++stream) dispatcher.wait(stream, 0);
    block.plan->enqueue(dispatcher, inner);
    for (int stream = 1; stream < streams; ++stream) follow(dispatcher, 0, stream, stream);
    if (forward_) resample_to_pixels(dispatcher, 0, arguments, 1);
  }

  bool forward_;
  bool interpolates_;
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
  const Index piece_bytes = member_piece_bytes(geometry, options.piece_bytes);
  const Index most = usable_bytes(member_piece_bytes(geometry, kNoLimit));
  // A thin volume is packed whole, or twice for several streams. That leaves less for the cells of a block.
  PlanOptions way = options;
  for (const int streams : {options.streams, 1}) {
    way.streams = streams;
    for (Index block_bytes = 2 * piece_bytes; 4 * block_bytes >= piece_bytes; block_bytes /= 2) {
      auto plan = std::make_unique<SharingPlan>(geometry, operation, way, piece_bytes, block_bytes);
      if (!plan->serves()) return nullptr;
      if (static_cast<Index>(plan->needs(1).workspace_bytes) <= most) return plan;
    }
  }
  return nullptr;
}

}  // namespace raysum::detail::gpu::footprints
