#include "cuda/families/footprint/schedule.hpp"

#include <algorithm>
#include <span>
#include <tuple>

#include "cuda/families/footprint/grouping.hpp"
#include "cuda/support/plan_parts.hpp"
#include "src/geometry/footprint_model.hpp"

namespace raysum::detail::gpu::footprints {
namespace {

constexpr Index kTableBytesEach = sizeof(VirtualDetector) + sizeof(Placement) + sizeof(Group);

// More gains no speed: a forward launch fills the device many times over, and back a pass over the volume costs little
// beside so many views.
constexpr Index kAmpleCellBytes = Index{1} << 30;
constexpr int kAmpleViews = 256;

auto slab_key(const VirtualDetector& detector) {
  return std::tuple{detector.axes[0], detector.axes[1], detector.planes.begin, detector.planes.end};
}

class Scheduler {
 public:
  Scheduler(const Geometry& geometry, bool forward, std::optional<Window> window, Index piece_bytes)
      : geometry_(geometry), forward_(forward), window_(window), piece_bytes_(piece_bytes) {
    std::vector<VirtualDetector>& all = schedule_.detectors;
    all = virtual_detectors(geometry);
    std::ranges::stable_sort(all, {}, slab_key);
    for (Range range; range.end < std::ssize(all);) {
      const auto past = std::ranges::upper_bound(all, slab_key(all[range.end]), {}, slab_key);
      range = {range.end, static_cast<int>(past - all.begin())};
      add_slab(range);
    }
  }

  Schedule take() { return std::move(schedule_); }

 private:
  [[nodiscard]] Index packed_bytes() const { return window_ ? kFloat / 2 : kFloat; }
  [[nodiscard]] Index cell_bytes() const { return forward_ ? kFloat : packed_bytes(); }

  [[nodiscard]] Index cells_of(Range detectors) const {
    Index cells = 0;
    for (int i = detectors.begin; i < detectors.end; ++i) {
      const auto [ny, nz] = schedule_.detectors[i].size;
      cells += image_size(ny, nz);
    }
    return cells;
  }

  void add_slab(Range detectors) {
    const VirtualDetector first = schedule_.detectors[detectors.begin];
    Slab slab{{first.axes[0], first.axes[1], first.axes[2]}, first.planes, first.planes.size(), 0, {}};
    if (forward_) {
      const Index plane = packed_bytes() * image_size(geometry_.size[slab.axes[1]], geometry_.size[slab.axes[2]]);
      slab.packed_planes = even_part(slab.planes.size(), 2 * piece_bytes_ / plane);
      slab.cells_at = aligned(slab.packed_planes * plane);
    }
    std::vector<Group> groups;
    if (forward_ && window_) {
      groups =
          form_groups(std::span(schedule_.detectors).subspan(detectors.begin, detectors.size()), slab.planes, *window_);
    } else {
      for (int i = 0; i < detectors.size(); ++i) groups.push_back({i, 1, {}, {}});
    }
    for (Group& group : groups) group.first += detectors.begin;
    cut_into_chunks(slab, groups, cell_bytes() * cells_of(detectors));
    schedule_.slabs.push_back(std::move(slab));
  }

  void cut_into_chunks(Slab& slab, std::span<const Group> groups, Index bytes) {
    const Index ample = std::max(kAmpleCellBytes, forward_ ? 0 : bytes / std::ssize(groups) * kAmpleViews);
    const Index table = std::ssize(schedule_.detectors) * kTableBytesEach;
    const Index most = std::min(std::max(usable_bytes(piece_bytes_) - slab.cells_at - table, piece_bytes_), ample);
    while (!groups.empty()) {
      const Index aim = bytes / ceil_div(bytes, most);  // so that the last chunk is no sliver
      std::size_t count = 0;
      Index taken = 0;
      for (; count < groups.size() && taken < aim; ++count) {
        const Index more = cell_bytes() * cells_of({groups[count].first, groups[count].first + groups[count].count});
        if (count > 0 && taken + more > most) break;
        taken += more;
      }
      slab.chunks.push_back(make_chunk(groups.first(count)));
      schedule_.workspace_bytes = std::max(schedule_.workspace_bytes, aligned(slab.cells_at + taken));
      groups = groups.subspan(count);
      bytes -= taken;
    }
  }

  Chunk make_chunk(std::span<const Group> groups) {
    Chunk chunk{.detectors = {groups.front().first, groups.back().first + groups.back().count}, .groups = {}};
    Index offset = 0;
    for (int i = chunk.detectors.begin; i < chunk.detectors.end; offset += cells_of({i, i + 1}), ++i) {
      const VirtualDetector& d = schedule_.detectors[i];
      schedule_.placements.push_back(placement_of(d, offset));
      for (int k = 0; k < 2; ++k) chunk.size[k] = std::max(chunk.size[k], d.size[k]);
      chunk.suits_window = chunk.suits_window && window_ && (forward_ || suits_window(d, *window_));
    }
    if (forward_ && window_) {
      const auto first = static_cast<int>(schedule_.groups.size());
      chunk.groups = {first, first + static_cast<int>(groups.size())};
      for (Group group : groups) {
        group.first -= chunk.detectors.begin;
        for (int k = 0; k < 2; ++k) chunk.blocks[k] = std::max(chunk.blocks[k], group.blocks[k]);
        schedule_.groups.push_back(group);
      }
    }
    return chunk;
  }

  const Geometry& geometry_;
  bool forward_;
  std::optional<Window> window_;
  Index piece_bytes_;
  Schedule schedule_;
};

}  // namespace

Schedule make_schedule(const Geometry& geometry, bool forward, std::optional<Window> window, Index piece_bytes) {
  return Scheduler(geometry, forward, window, piece_bytes).take();
}

Index least_workspace(const Geometry& geometry) {
  int ny = 0;
  int nz = 0;
  for (int view = 0; view < geometry.views(); ++view) {
    for (const VirtualDetector& detector : virtual_detectors(geometry, view)) {
      ny = std::max(ny, detector.size[0] + 2);  // A part may round its ends the other way.
      nz = std::max(nz, detector.size[1] + 2);
    }
  }
  const Index plane_padding = 8 * kFloat * std::ranges::max(geometry.size);
  return plane_padding + kFloat * image_size(ny, nz);
}

}  // namespace raysum::detail::gpu::footprints
