// A task owns a brick of voxels. It sums the views in a copy whose lines run along z, and adds that to the volume.
// A few views at a time go through all its planes, so that their cells stay in the cache. Each voxel takes its views in
// order.
#include <algorithm>

#include "src/cpu/buffer.hpp"
#include "src/cpu/common/blocks.hpp"
#include "src/cpu/footprint/overlaps.hpp"
#include "src/cpu/footprint/planes.hpp"

namespace raysum::detail::cpu::footprints {
namespace {

constexpr int kBrick[3] = {32, 32, 128};  // planes, and voxels along y and z
constexpr int kViewsAtOnce = 8;

void add_cells_to_brick(const Machine& machine, const ViewGroup& group, Range planes, Range y, Range z,
                        Voxels<float> volume) {
  const Index pitch = whole_lanes(z.size());
  const Index plane_pitch = (y.size() * pitch) | kLanes;
  const Buffer brick(planes.size() * plane_pitch);
  std::fill_n(brick.data(), planes.size() * plane_pitch, 0.F);
  bool is_seen = false;
  const Blocks views{std::ssize(group.views), kViewsAtOnce};
  for (Index block = 0; block < views.count(); ++block) {
    machine.checkpoint();
    const Range some = views.range(block);
    for (int plane = planes.begin; plane < planes.end; ++plane) {
      const Target target{brick.data() + (plane - planes.begin) * plane_pitch, pitch, y, z};
      for (int index = group.views[some.begin].begin; index < group.views[some.end - 1].end; ++index) {
        const auto& [detector, cells] = group.slabs[index];
        if (detector.planes.contains(plane))
          is_seen |= add_overlaps(machine.instructions, cells, voxels_over_cells(detector, plane), target);
      }
    }
  }
  if (!is_seen) return;
  add_box(machine.instructions, {brick.data(), {plane_pitch, pitch, 1}}, volume.from(planes.begin, y.begin, z.begin),
          {planes.size(), y.size(), z.size()});
}

}  // namespace

void add_cells_to_planes(const Machine& machine, const ViewGroup& group, Voxels<float> volume) {
  const Blocks planes{group.size[0], kBrick[0]};
  const Blocks ys{group.size[1], kBrick[1]};
  const Blocks zs{group.size[2], kBrick[2]};
  machine.for_each(planes.count() * ys.count() * zs.count(), group.terms / kTermsPerWork, [&](Index task) {
    const Index tile = task / planes.count();
    add_cells_to_brick(machine, group, planes.range(task % planes.count()), ys.range(tile % ys.count()),
                       zs.range(tile / ys.count()), volume);
  });
}

}  // namespace raysum::detail::cpu::footprints
