// The slabs are taken in turn, for as many members of a batch at a time as fit a piece. Where the workspace has room
// for two slabs, they alternate between two streams, since the launches of one often leave much of the device idle.
#include "cuda/families/footprint/plan.hpp"

#include <algorithm>
#include <cmath>

#include "cuda/families/footprint/schedule.hpp"
#include "cuda/support/plan_parts.hpp"
#include "src/geometry/footprint_model.hpp"

namespace raysum::detail::gpu::footprints {
namespace {

constexpr int kZeros = 4 * kHopperWindow.rows;
constexpr int kSlabEvents = 4;        // for the latest slabs; the next event is for forks and joins
constexpr Index kMostMembers = 1024;  // of a launch

std::optional<Window> window_for(Overlapper overlapper, const DeviceLimits& device) {
  if (overlapper == Overlapper::plain) return std::nullopt;
  if (overlapper == Overlapper::hopper) return kHopperWindow;
  return kTensorWindows[2 * kTensorWindows[0].bytes() + kTableBytes <= device.shared_bytes ? 0 : 1];
}

template <class T>
Box<T> planes_of(const Strided<T>& volume, const Slab& slab, Range planes) {
  Box<T> box = box_of(volume, {array_axis(slab.axes[0]), array_axis(slab.axes[1]), array_axis(slab.axes[2])});
  box.data.first += planes.begin * box.stride[0];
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
        window_(window_for(overlapper, options.device)),
        piece_bytes_(options.piece_bytes) {
    const Index member_piece = member_piece_bytes(geometry, piece_bytes_);
    Schedule schedule = make_schedule(geometry, forward_, window_, member_piece);
    detectors_ = add_to_table(schedule.detectors);
    placements_ = add_to_table(schedule.placements);
    groups_ = add_to_table(schedule.groups);
    zeros_ = add_to_table(std::vector<float>(kZeros));
    slabs_ = std::move(schedule.slabs);
    stream_bytes_ = std::max(schedule.workspace_bytes, aligned(1));
    const bool has_room = 2 * stream_bytes_ + std::ssize(table()) < usable_bytes(member_piece);
    streams_ = options.streams > 1 && slabs_.size() > 1 && has_room ? 2 : 1;
    if (forward_ || !window_) return;
    for (const VirtualDetector& detector : schedule.detectors)
      largest_cells_.push_back(largest_cell(detector, geometry.rows, geometry.cols, interpolates_));
  }

  // The surveys come first.
  [[nodiscard]] Needs needs(Index batch) const override {
    const MemberRuns runs = runs_of(batch);
    return {streams_, static_cast<std::size_t>(survey_bytes(runs) + runs.bytes())};
  }

  void enqueue(Dispatcher& dispatcher, const Operands& operands) const override {
    const MemberRuns runs = runs_of(operands.output.shape[0]);
    for (Index run = 0; run < runs.count(); ++run) {
      Call call{dispatcher,
                {.input = runs.of(operands.input, run),
                 .output = runs.of(operands.output, run),
                 .table = operands.table,
                 .workspace = operands.workspace + survey_bytes(runs)},
                window_ ? reinterpret_cast<Survey*>(operands.workspace) : nullptr,
                streams_};
      if (!operands.accumulate) clear(dispatcher, call.operands.output);
      if (window_) survey(dispatcher, call.operands.input, call.surveys);
      if (streams_ > 1) follow(dispatcher, 1, 0, kSlabEvents);
      for (; call.slab < std::ssize(slabs_); ++call.slab) {
        if (forward_) {
          project(call, slabs_[call.slab]);
        } else {
          back_project(call, slabs_[call.slab]);
        }
        if (streams_ > 1) dispatcher.record(call.stream(), call.slab % kSlabEvents);
      }
      if (streams_ > 1 && run + 1 < runs.count()) follow(dispatcher, 0, 1, kSlabEvents);
    }
  }

 private:
  // For one slab of the members that are projected together.
  struct Call {
    Dispatcher& dispatcher;
    Operands operands;
    Survey* surveys;
    int streams;
    int slab = 0;

    [[nodiscard]] int stream() const { return slab % streams; }
    [[nodiscard]] Index members() const { return operands.output.shape[0]; }

    template <class Arguments>
    void launch(const Kernel<Arguments>& kernel, Index blocks, int threads, unsigned shared_bytes,
                const Arguments& arguments) const {
      dispatcher.launch(stream(), kernel, launch_shape(blocks, threads, shared_bytes, members()), arguments);
    }
  };

  [[nodiscard]] Index member_bytes() const { return streams_ * stream_bytes_; }

  [[nodiscard]] MemberRuns runs_of(Index batch) const {
    return {batch, member_bytes(), std::min(piece_bytes_, kMostMembers * member_bytes())};
  }

  static Index survey_bytes(const MemberRuns& runs) { return aligned(runs.members() * Index{sizeof(Survey)}); }

  [[nodiscard]] PerMember<std::byte> workspace_at(const Call& call, Index offset) const {
    return {call.operands.workspace + call.stream() * stream_bytes_ + offset, member_bytes()};
  }

  // Slabs add to a value in their order, so that bits repeat. Only two that follow each other and have no voxel in
  // common are back projected side by side.
  void await_output(const Call& call) const {
    if (streams_ == 1 || call.slab == 0) return;
    const Slab& own = slabs_[call.slab];
    const Slab& last = slabs_[call.slab - 1];
    const bool are_apart =
        !forward_ && own.axes[0] == last.axes[0] && intersection(own.planes, last.planes).size() == 0;
    const int earlier = call.slab - (are_apart ? 3 : 1);
    if (earlier >= 0) call.dispatcher.wait(call.stream(), earlier % kSlabEvents);
  }

  void project(const Call& call, const Slab& slab) const {
    for (int first = slab.planes.begin; first < slab.planes.end; first += slab.packed_planes) {
      const Range planes = intersection({first, first + slab.packed_planes}, slab.planes);
      const Box<const float> volume = planes_of(call.operands.input, slab, planes);
      const auto [count, ny, nz] = volume.size;
      const Index blocks = Index{ceil_div(count, 8)} * ceil_div(ny, 32) * ceil_div(nz, 32);
      call.launch(pack_planes_kernel(window_.has_value()), blocks, kThreads, 0,
                  {volume, workspace_at(call, 0), call.surveys});
      for (const Chunk& chunk : slab.chunks) {
        overlap(call, slab, chunk, {{}, {count, ny, nz}, {}}, first, window_ ? 1 / kPackedSize : 1);
        await_output(call);
        resample_to_pixels(call.dispatcher, call.stream(), resampling(call, slab, chunk, 1), call.members());
      }
    }
  }

  void back_project(const Call& call, const Slab& slab) const {
    for (const Chunk& chunk : slab.chunks) {
      const auto cells = largest_cells_.begin();
      const double unit =
          window_ ? *std::max_element(cells + chunk.detectors.begin, cells + chunk.detectors.end) / kPackedSize : 1;
      resample_to_cells(call.dispatcher, call.stream(), resampling(call, slab, chunk, 1 / unit), call.members(),
                        window_ ? Storage::halves : Storage::floats);
      await_output(call);
      overlap(call, slab, chunk, planes_of(call.operands.output, slab, slab.planes), slab.planes.begin, unit);
    }
  }

  // Step 1 or its transpose. Its input is at the start of the workspace either way.
  void overlap(const Call& call, const Slab& slab, const Chunk& chunk, const Box<float>& volume, int first_plane,
               double unit) const {
    const OverlapArguments arguments{.packed = workspace_at(call, 0),
                                     .cells = workspace_at(call, slab.cells_at),
                                     .volume = volume,
                                     .first_plane = first_plane,
                                     .placements = placements_.in(call.operands) + chunk.detectors.begin,
                                     .detectors = chunk.detectors.size(),
                                     .groups = groups_.in(call.operands) + chunk.groups.begin,
                                     .group_count = chunk.groups.size(),
                                     .blocks = {chunk.blocks[0], chunk.blocks[1]},
                                     .window = chunk.suits_window ? *window_ : Window{},
                                     .size = {chunk.size[0], chunk.size[1]},
                                     .survey = call.surveys,
                                     .unit = static_cast<float>(unit),
                                     .zeros = zeros_.in(call.operands)};
    const Index turns = forward_ ? plain_turns(chunk.detectors.size(), chunk.size[0], chunk.size[1])
                                 : plain_turns(volume.size[0], volume.size[1], volume.size[2]);
    call.launch(plain_overlap_kernel(forward_, window_.has_value()),
                std::min(turns, ceil_div<Index>(kPlainBlocks, call.members())), kThreads, kPlainSharedBytes, arguments);
    if (!chunk.suits_window) return;
    const Index blocks = forward_ ? Index{chunk.groups.size()} * chunk.blocks[0] * chunk.blocks[1]
                                  : Index{ceil_div(volume.size[0], kWarps)} * ceil_div(volume.size[1], kSide) *
                                        ceil_div(volume.size[2], kSide);
    if (overlapper_ == Overlapper::hopper) {
      call.launch(hopper_overlap_kernel(forward_), blocks, kHopperThreads, kHopperSharedBytes, arguments);
    } else {
      call.launch(tensor_overlap_kernel(forward_), blocks, kThreads, 2 * window_->bytes() + kTableBytes, arguments);
    }
  }

  [[nodiscard]] ResampleArguments resampling(const Call& call, const Slab& slab, const Chunk& chunk,
                                             double gain) const {
    return {.detectors = detectors_.in(call.operands) + chunk.detectors.begin,
            .placements = placements_.in(call.operands) + chunk.detectors.begin,
            .count = chunk.detectors.size(),
            .size = {chunk.size[0], chunk.size[1]},
            .cells = workspace_at(call, slab.cells_at),
            .pixels = pixels_of(call.operands, forward_),
            .interpolates = interpolates_,
            .survey = call.surveys,
            .gain = gain};
  }

  bool forward_;
  bool interpolates_;
  Overlapper overlapper_;
  std::optional<Window> window_;
  Index piece_bytes_;
  Index stream_bytes_;  // of the workspace, for one member
  int streams_;
  std::vector<Slab> slabs_;
  std::vector<double> largest_cells_;  // of each virtual detector, where they are packed as halves
  TableArray<VirtualDetector> detectors_;
  TableArray<Placement> placements_;
  TableArray<Group> groups_;
  TableArray<float> zeros_;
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
