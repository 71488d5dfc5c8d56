// The planes are copied into images, a stack of them at a time. A task is a tile of the stack's middle plane. In every
// view it owns the cells that lie over that tile, so its views read much the same voxels, which stay in the cache.
// A few planes at a time go through all views, while the next few are prefetched. Each cell takes its planes in order.
#include <algorithm>
#include <cmath>
#include <vector>

#include "src/cpu/buffer.hpp"
#include "src/cpu/common/blocks.hpp"
#include "src/cpu/footprint/overlaps.hpp"
#include "src/cpu/footprint/planes.hpp"

namespace raysum::detail::cpu::footprints {
namespace {

constexpr int kTile[2] = {32, 64};  // voxels along y and z
constexpr int kPlanesAtOnce = 8;
constexpr int kMargin = 4;               // the lines that are prefetched on either side of a tile
constexpr int kCopyTile[2] = {256, 16};  // along y and z

// A thick stack gives the threads more to do between their starts, but takes memory.
constexpr Index kMostPlanes = 64;
constexpr Index kLeastStacks = 5;
constexpr Index kLeastStackFloats = 1 << 19;

struct Stack {
  Range planes;
  Image first;

  // An odd number of cache lines, as between the lines of an image.
  [[nodiscard]] Index pitch() const { return first.floats() | kLanes; }

  [[nodiscard]] Image image(int plane) const {
    return {first.memory + (plane - planes.begin) * pitch(), {first.size[0], first.size[1]}};
  }
};

void fill(const Machine& machine, const Stack& stack, Voxels<const float> volume) {
  const Image& first = stack.first;
  const Voxels<float> lines{first.line(0), {stack.pitch(), first.pitch(), 1}};
  const Blocks ys{first.size[0], kCopyTile[0]};
  const Blocks zs{first.size[1], kCopyTile[1]};
  machine.for_each(ys.count() * zs.count(), static_cast<double>(stack.pitch() * stack.planes.size()), [&](Index tile) {
    const Range y = ys.range(tile % ys.count());
    const Range z = zs.range(tile / ys.count());
    copy_box(machine.instructions, volume.from(stack.planes.begin, y.begin, z.begin), lines.from(0, y.begin, z.begin),
             {stack.planes.size(), y.size(), z.size()});
  });
}

int thickness_for(const ViewGroup& group, Index plane_floats) {
  const Index voxels = Index{group.size[0]} * group.size[1] * group.size[2];
  const Index planes =
      clamped<Index>(std::max(voxels / kLeastStacks, kLeastStackFloats) / plane_floats, 1, kMostPlanes);
  return static_cast<int>(std::min<Index>(planes < kLanes ? planes : planes / kLanes * kLanes, group.size[0]));
}

// The cells over a tile along y (k = 0) or z (k = 1). The outermost tiles also take those beyond the plane.
Range cells_over(const Cover& cover, int k, int cells, const Blocks& tiles, Index tile) {
  const auto first_of = [&](Index index) {
    if (index == 0) return 0;
    if (index == tiles.count()) return cells;
    const int unit = k == 0 ? 1 : kLanes;
    const double cell = (static_cast<double>(tiles.first(index)) - cover.start[k]) / cover.step;
    return static_cast<int>(clamped<double>(std::round(cell / unit) * unit, 0, cells));
  };
  return {first_of(tile), first_of(tile + 1)};
}

// The cells of one slab that a task owns.
struct OwnCells {
  const Slab* slab;
  Range y, z;
};

// The voxels that the cells over a tile mostly read in some planes.
Prefetcher voxels_under(const Stack& stack, Range planes, Range y, Range z) {
  const Image image = stack.image(planes.begin);
  y = intersection({y.begin - kMargin, y.end + kMargin}, {0, image.size[0]});
  z = intersection({z.begin - kLanes, z.end + kLanes}, {0, image.size[1]});
  return {image, y, z, y.size(), planes.size(), stack.pitch()};
}

// Meanwhile prefetches `voxels`, and with the stack's first planes the cells of each next slab.
void add_planes(InstructionSet instructions, const Stack& stack, Range planes, const std::vector<OwnCells>& slabs,
                Prefetcher voxels) {
  for (std::size_t index = 0; index < slabs.size(); ++index) {
    const auto& [slab, y, z] = slabs[index];
    const Target target{slab->cells.line(y.begin) + z.begin, slab->cells.pitch(), y, z};
    Prefetcher cells;
    if (planes.begin == stack.planes.begin && index + 1 < slabs.size()) {
      const OwnCells& next = slabs[index + 1];
      cells = {next.slab->cells, next.y, next.z, next.y.size()};
    }
    const Range reached = intersection(slab->detector.planes, planes);
    for (int plane = reached.begin; plane < reached.end; ++plane) {
      add_overlaps(instructions, stack.image(plane), cells_over_voxels(slab->detector, plane), target,
                   (cells.is_done() ? voxels : cells).next_run());
    }
  }
}

void add_stack_to_cells(const Machine& machine, const ViewGroup& group, const Stack& stack, double work) {
  const Blocks ys{group.size[1], kTile[0]};
  const Blocks zs{group.size[2], kTile[1]};
  const Index tiles = ys.count() * zs.count();
  // Where tiles are few, the threads share out the slabs too.
  const int threads = machine.threads_for(work);
  const Index shares = threads == 1 ? 1 : ceil_div<Index>(4 * threads, tiles);
  const Blocks slabs{std::ssize(group.slabs), static_cast<int>(ceil_div<Index>(std::ssize(group.slabs), shares))};
  machine.for_each(tiles * slabs.count(), work, [&](Index task) {
    const Range own = slabs.range(task / tiles);
    std::vector<OwnCells> own_cells;
    for (int index = own.begin; index < own.end; ++index) {
      const auto& [detector, cells] = group.slabs[index];
      const Range reached = intersection(detector.planes, stack.planes);
      if (reached.size() == 0) continue;
      const Cover middle = cells_over_voxels(detector, 0.5 * (reached.begin + reached.end - 1));
      const Range y = cells_over(middle, 0, cells.size[0], ys, task % tiles / zs.count());
      const Range z = cells_over(middle, 1, cells.size[1], zs, task % zs.count());
      if (y.size() > 0 && z.size() > 0) own_cells.push_back({&group.slabs[index], y, z});
    }
    const auto planes_from = [&](int first) { return intersection(stack.planes, {first, first + kPlanesAtOnce}); };
    for (int first = stack.planes.begin; first < stack.planes.end; first += kPlanesAtOnce) {
      machine.checkpoint();
      // After this tile's last planes come the first of the next tile.
      const bool is_last = first + kPlanesAtOnce >= stack.planes.end;
      const Index tile = (is_last ? task + 1 : task) % tiles;
      const Range next = planes_from(is_last ? stack.planes.begin : first + kPlanesAtOnce);
      add_planes(machine.instructions, stack, planes_from(first), own_cells,
                 voxels_under(stack, next, ys.range(tile / zs.count()), zs.range(tile % zs.count())));
    }
  });
}

}  // namespace

void add_planes_to_cells(const Machine& machine, const ViewGroup& group, Voxels<const float> volume) {
  const int planes = group.size[0];
  Stack stack{{}, {nullptr, {group.size[1], group.size[2]}}};
  const Blocks stacks{planes, thickness_for(group, stack.pitch())};
  const Buffer memory(stacks.size * stack.pitch());
  stack.first.memory = memory.data();
  machine.for_each(stacks.size, static_cast<double>(stacks.size * stack.pitch()),
                   [&](Index plane) { std::fill_n(memory.data() + plane * stack.pitch(), stack.pitch(), 0.F); });
  for (Index index = 0; index < stacks.count(); ++index) {
    stack.planes = stacks.range(index);
    fill(machine, stack, volume);
    add_stack_to_cells(machine, group, stack, group.terms / kTermsPerWork * stack.planes.size() / planes);
  }
}

}  // namespace raysum::detail::cpu::footprints
