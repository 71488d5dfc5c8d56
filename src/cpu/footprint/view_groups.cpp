#include "src/cpu/footprint/view_groups.hpp"

#include <algorithm>
#include <optional>

#include "src/cpu/buffer.hpp"
#include "src/geometry/footprint_model.hpp"

namespace raysum::detail::cpu::footprints {
namespace {

// Each group costs a pass over the volume, which takes as long as about four views. A larger one takes more memory.
constexpr int kMostViews = 64;
constexpr double kShareOfVolume = 0.5;
constexpr double kLeastFloats = 1 << 19;

Image image_for(const VirtualDetector& detector) { return {nullptr, {detector.size[0], detector.size[1]}}; }

}  // namespace

void for_each_group(const Geometry& geometry, const std::function<void(const ViewGroup&)>& use) {
  const auto most_floats =
      static_cast<Index>(std::max(kShareOfVolume * static_cast<double>(geometry.voxels()), kLeastFloats));
  std::optional<Buffer> memory;
  Index capacity = 0;
  ViewGroup group{.axes = {0, 1, 2}, .size = {}, .slabs = {}, .views = {}};
  Index floats = 0;

  const auto finish_group = [&] {
    if (group.views.empty()) return;
    if (floats > capacity) {
      capacity = floats + floats / 4;  // the next group may be a little larger
      memory.emplace(capacity);
    }
    float* next = memory->data();
    for (Slab& slab : group.slabs) {
      slab.cells.memory = next;
      next += slab.cells.floats();
    }
    for (int k = 0; k < 3; ++k) group.size[k] = geometry.size[group.axes[k]];
    use(group);
    group = {.axes = group.axes, .size = {}, .slabs = {}, .views = {}};
    floats = 0;
  };

  do {
    for (int view = 0; view < geometry.views(); ++view) {
      if (!std::ranges::equal(geometry.slab_layouts[view].axes, group.axes)) continue;
      const std::vector<VirtualDetector> detectors = virtual_detectors(geometry, view);
      if (detectors.empty()) continue;
      Index wanted = 0;
      for (const VirtualDetector& detector : detectors) wanted += image_for(detector).floats();
      if (floats + wanted > most_floats || std::ssize(group.views) == kMostViews) finish_group();
      floats += wanted;
      const auto first = static_cast<int>(group.slabs.size());
      group.views.push_back({first, first + static_cast<int>(detectors.size())});
      for (const VirtualDetector& detector : detectors) {
        group.slabs.push_back({detector, image_for(detector)});
        const double cells = static_cast<double>(detector.size[0]) * detector.size[1];
        group.cells += cells;
        group.terms += cells * detector.planes.size();
      }
    }
    finish_group();
  } while (std::ranges::next_permutation(group.axes).found);
}

}  // namespace raysum::detail::cpu::footprints
