// One stream takes the members of a batch in turn, and the slabs of each.
#include "cuda/families/footprint/plan.hpp"

#include <algorithm>
#include <cmath>

#include "cuda/families/footprint/schedule.hpp"
#include "cuda/support/plan_parts.hpp"
#include "src/geometry/footprint_model.hpp"

namespace raysum::detail::gpu::footprints {
namespace {

constexpr int kZeros = 4 * kHopperWindow.rows;

std::optional<Window> window_for(Overlapper overlapper, const DeviceLimits& device) {
  if (overlapper == Overlapper::plain) return std::nullopt;
  if (overlapper == Overlapper::hopper) return kHopperWindow;
  return kTensorWindows[2 * kTensorWindows[0].bytes() + kTableBytes <= device.shared_bytes ? 0 : 1];
}

template <class T>
Box<T> planes_of(const Strided<T>& volume, Index member, const Slab& slab, Range planes) {
  Box<T> box = box_of(volume, member, {array_axis(slab.axes[0]), array_axis(slab.axes[1]), array_axis(slab.axes[2])});
  box.data += planes.begin * box.stride[0];
  box.size[0] = planes.size();
  return box;
}

// What the transposes of steps 3 and 2 make of pixels that are all 1, at its largest over the corners, the sides'
// middles and the middle of the detector. That is a pixel's factor over its area in cells.
double largest_cell(const VirtualDetector& detector, int rows, int cols, bool interpolates) {
  double largest = 0;
  for (const double j : {0., 0.5 * (cols - 1), cols - 1.}) {
    const CellRay first = detector.first_ray(j);
    const CellLine left = detector.column(j - 0.5);
    const CellLine right = detector.column(j + 0.5);
    for (const double i : {0., 0.5 * (rows - 1), rows - 1.}) {
      const double w = first.w + i * detector.v.w;
      const double y = (first.y + i * detector.v.y) / w;
      const double z = (first.z + i * detector.v.z) / w;
      const double area = (right.at - left.at + (right.slope - left.slope) * z) * (detector.v.z - z * detector.v.w) / w;
      const double factor = interpolates ? detector.interpolating_factor(j) / w : detector.length_at(y, z);
      largest = std::max(largest, std::abs(factor / area));
    }
  }
  return largest;
}

class FootprintPlan final : public PlanWithTable {
 public:
  FootprintPlan(const Geometry& geometry, Operation operation, Overlapper overlapper, const PlanOptions& options)
      : forward_(!is_back(operation)),
        interpolates_(interpolates(operation)),
        overlapper_(overlapper),
        window_(window_for(overlapper, options.device)) {
    Schedule schedule = make_schedule(geometry, forward_, window_, options.piece_bytes);
    detectors_ = add_to_table(schedule.detectors);
    placements_ = add_to_table(schedule.placements);
    groups_ = add_to_table(schedule.groups);
    zeros_ = add_to_table(std::vector<float>(kZeros));
    slabs_ = std::move(schedule.slabs);
    planes_at_ = aligned(sizeof(Survey));
    cells_at_ = planes_at_ + aligned(schedule.plane_bytes);
    resampling_at_ = cells_at_ + aligned(schedule.cell_bytes);
    workspace_bytes_ = resampling_at_ + schedule.resampling_bytes;
    if (forward_ || !window_) return;
    for (const VirtualDetector& detector : schedule.detectors)
      largest_cells_.push_back(largest_cell(detector, geometry.rows, geometry.cols, interpolates_));
  }

  [[nodiscard]] Needs needs(Index /*batch*/) const override { return {1, static_cast<std::size_t>(workspace_bytes_)}; }

  void enqueue(Dispatcher& dispatcher, const Operands& operands) const override {
    for (Index member = 0; member < operands.output.shape[0]; ++member) {
      const Call call{dispatcher, operands, member, window_ ? reinterpret_cast<Survey*>(operands.workspace) : nullptr};
      if (!operands.accumulate) clear_member(dispatcher, operands.output, member);
      if (window_) survey_member(dispatcher, operands.input, member, call.survey);
      for (const Slab& slab : slabs_) {
        if (forward_) {
          project(call, slab);
        } else {
          back_project(call, slab);
        }
      }
    }
  }

 private:
  struct Call {
    Dispatcher& dispatcher;
    const Operands& operands;
    Index member;
    Survey* survey;
  };

  void project(const Call& call, const Slab& slab) const {
    for (int first = slab.planes.begin; first < slab.planes.end; first += slab.packed_planes) {
      const Range planes = intersection({first, first + slab.packed_planes}, slab.planes);
      const Box<const float> volume = planes_of(call.operands.input, call.member, slab, planes);
      const auto [count, ny, nz] = volume.size;
      const Index blocks = Index{ceil_div(count, 8)} * ceil_div(ny, 32) * ceil_div(nz, 32);
      call.dispatcher.launch(0, pack_planes_kernel(window_.has_value()), launch_shape(blocks, kThreads, 0),
                             {volume, call.operands.workspace + planes_at_, call.survey});
      for (const Chunk& chunk : slab.chunks) {
        overlap(call, chunk, {nullptr, {count, ny, nz}, {}}, first, window_ ? 1 / kPackedSize : 1);
        resample(call, chunk, 1);
      }
    }
  }

  void back_project(const Call& call, const Slab& slab) const {
    for (const Chunk& chunk : slab.chunks) {
      const auto cells = largest_cells_.begin();
      const double unit =
          window_ ? *std::max_element(cells + chunk.detectors.begin, cells + chunk.detectors.end) / kPackedSize : 1;
      resample(call, chunk, 1 / unit);
      overlap(call, chunk, planes_of(call.operands.output, call.member, slab, slab.planes), slab.planes.begin, unit);
    }
  }

  // Step 1 or its transpose.
  void overlap(const Call& call, const Chunk& chunk, const Box<float>& volume, int first_plane, double unit) const {
    std::byte* const workspace = call.operands.workspace;
    const OverlapArguments arguments{.packed = workspace + (forward_ ? planes_at_ : cells_at_),
                                     .cells = reinterpret_cast<float*>(workspace + cells_at_),
                                     .volume = volume,
                                     .first_plane = first_plane,
                                     .placements = placements_.in(call.operands) + chunk.detectors.begin,
                                     .detectors = chunk.detectors.size(),
                                     .groups = groups_.in(call.operands) + chunk.groups.begin,
                                     .group_count = chunk.groups.size(),
                                     .blocks = {chunk.blocks[0], chunk.blocks[1]},
                                     .window = chunk.suits_window ? *window_ : Window{},
                                     .size = {chunk.size[0], chunk.size[1]},
                                     .survey = call.survey,
                                     .unit = static_cast<float>(unit),
                                     .zeros = zeros_.in(call.operands)};
    const Index turns = forward_ ? plain_turns(chunk.detectors.size(), chunk.size[0], chunk.size[1])
                                 : plain_turns(volume.size[0], volume.size[1], volume.size[2]);
    call.dispatcher.launch(0, plain_overlap_kernel(forward_, window_.has_value()),
                           launch_shape(std::min<Index>(turns, kPlainBlocks), kThreads, kPlainSharedBytes), arguments);
    if (!chunk.suits_window) return;
    const Index blocks = forward_ ? Index{chunk.groups.size()} * chunk.blocks[0] * chunk.blocks[1]
                                  : Index{ceil_div(volume.size[0], kWarps)} * ceil_div(volume.size[1], kSide) *
                                        ceil_div(volume.size[2], kSide);
    if (overlapper_ == Overlapper::hopper) {
      call.dispatcher.launch(0, hopper_overlap_kernel(forward_),
                             launch_shape(blocks, kHopperThreads, kHopperSharedBytes), arguments);
    } else {
      call.dispatcher.launch(0, tensor_overlap_kernel(forward_),
                             launch_shape(blocks, kThreads, 2 * window_->bytes() + kTableBytes), arguments);
    }
  }

  // Steps 2 and 3, or their transposes.
  void resample(const Call& call, const Chunk& chunk, double gain) const {
    std::byte* const workspace = call.operands.workspace;
    const ResampleArguments arguments{.detectors = detectors_.in(call.operands) + chunk.detectors.begin,
                                      .placements = placements_.in(call.operands) + chunk.detectors.begin,
                                      .size = {chunk.size[0], chunk.size[1]},
                                      .cells = workspace + cells_at_,
                                      .pixels = pixels_of(call.operands, call.member, forward_),
                                      .interpolates = interpolates_,
                                      .survey = call.survey,
                                      .gain = gain};
    if (forward_) {
      chunk.resampling.to_pixels(call.dispatcher, arguments, workspace + resampling_at_);
    } else {
      chunk.resampling.to_cells(call.dispatcher, arguments, workspace + resampling_at_,
                                window_ ? Storage::halves : Storage::floats);
    }
  }

  bool forward_;
  bool interpolates_;
  Overlapper overlapper_;
  std::optional<Window> window_;
  std::vector<Slab> slabs_;
  std::vector<double> largest_cells_;  // of each virtual detector, where they are packed as halves
  TableArray<VirtualDetector> detectors_;
  TableArray<Placement> placements_;
  TableArray<Group> groups_;
  TableArray<float> zeros_;
  Index planes_at_, cells_at_, resampling_at_, workspace_bytes_;
};

}  // namespace

std::unique_ptr<Plan> make_footprint_plan(const Geometry& geometry, Operation operation, Overlapper overlapper,
                                          const PlanOptions& options) {
  return std::make_unique<FootprintPlan>(geometry, operation, overlapper, options);
}

void raise_least_bytes(const Geometry& geometry, Traits& traits) {
  traits.fixed_bytes += least_workspace(geometry) + kZeros * Index{sizeof(float)};
  traits.bytes_per_view = most_slabs(geometry) * Index{sizeof(VirtualDetector) + sizeof(Placement)};
}

}  // namespace raysum::detail::gpu::footprints
