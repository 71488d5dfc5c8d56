// A task owns a brick of voxels. It sums the views in a copy whose lines run along z, and adds that to the volume.
// One slab at a time goes through all its planes, so that its cells stay in the first-level cache, while those of the
// next are prefetched. Each voxel takes its views in order.
#include <algorithm>
#include <vector>

#include "src/cpu/buffer.hpp"
#include "src/cpu/common/blocks.hpp"
#include "src/cpu/footprint/overlaps.hpp"
#include "src/cpu/footprint/planes.hpp"

namespace raysum::detail::cpu::footprints {
namespace {

constexpr int kBrick[3] = {32, 64, 64};  // planes, and voxels along y and z

// The cells that a brick reads in one slab.
Prefetcher cells_under(const Slab& slab, Range planes, Range y, Range z) {
  planes = intersection(planes, slab.detector.planes);
  const Cover first = voxels_over_cells(slab.detector, planes.begin);
  const Cover last = voxels_over_cells(slab.detector, planes.end - 1);
  const auto under = [&](int k, Range voxels) {
    const auto cell = [&](const Cover& cover, int voxel) {
      return static_cast<int>(clamped<double>(cover.start[k] + voxel * cover.step, 0, slab.cells.size[k] - 1));
    };
    return Range{lesser(cell(first, voxels.begin), cell(last, voxels.begin)),
                 greater(cell(first, voxels.end), cell(last, voxels.end)) + 1};
  };
  return {slab.cells, under(0, y), under(1, z), y.size()};
}

void add_cells_to_brick(const Machine& machine, const ViewGroup& group, Range planes, Range y, Range z,
                        Voxels<float> volume) {
  const Index pitch = whole_lanes(z.size());
  const Index plane_pitch = (y.size() * pitch) | kLanes;
  const Buffer brick(planes.size() * plane_pitch);
  std::fill_n(brick.data(), planes.size() * plane_pitch, 0.F);
  std::vector<const Slab*> slabs;
  for (const Slab& slab : group.slabs) {
    if (intersection(slab.detector.planes, planes).size() > 0) slabs.push_back(&slab);
  }
  bool is_seen = false;
  for (Index index = 0; index < std::ssize(slabs); ++index) {
    machine.checkpoint();
    const auto& [detector, cells] = *slabs[index];
    Prefetcher next;
    if (index + 1 < std::ssize(slabs)) next = cells_under(*slabs[index + 1], planes, y, z);
    const Range reached = intersection(detector.planes, planes);
    for (int plane = reached.begin; plane < reached.end; ++plane) {
      const Target target{brick.data() + (plane - planes.begin) * plane_pitch, pitch, y, z};
      is_seen |= add_overlaps(machine.instructions, cells, voxels_over_cells(detector, plane), target, next.next_run());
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
