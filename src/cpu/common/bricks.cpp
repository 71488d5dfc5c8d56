#include "src/cpu/common/bricks.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "src/cpu/common/blocks.hpp"
#include "src/geometry/shadow.hpp"

namespace raysum::detail::cpu {
namespace {

constexpr int kViewsPerPacking = 16;  // enough to pay for packing a brick
constexpr int kViewsPerTask = 128;    // few enough for float32 to sum

// Those of `size` samples that interpolation at these positions uses.
Range samples_near(Interval positions, int size) {
  return {static_cast<int>(clamped<double>(std::floor(positions.low), 0, size)),
          static_cast<int>(clamped<double>(std::floor(positions.high) + 2, 0, size))};
}

// The shadow of a brick, after it is widened by a voxel on every side.
Window window_behind(const Box& box, const Perspective& view, int rows, int cols) {
  Bounds widened{};
  for (int axis = 0; axis < 3; ++axis) {
    widened.first[axis] = box[axis].begin - 1;
    widened.last[axis] = box[axis].end;
  }
  const std::optional<Shadow> shadow = shadow_of(view, widened);
  return shadow ? Window{samples_near(shadow->rows, rows), samples_near(shadow->cols, cols)} : Window{};
}

}  // namespace

void for_each_task(const Machine& machine, const Geometry& geometry, Operation operation, Index batch,
                   const BrickShape& shape, const std::function<void(const BrickTask&)>& project) {
  const Blocks xs{geometry.size[0], shape.sides[0]};
  const Blocks ys{geometry.size[1], shape.sides[1]};
  const Blocks zs{geometry.size[2], shape.sides[2]};
  const Blocks members{batch, shape.members};
  const Index bricks = xs.count() * ys.count() * zs.count();
  const auto run = [&](Index group, Index brick, Range views, Range pixels) {
    project({members.first(group),
             members.size_of(group),
             {xs.range(brick % xs.count()), ys.range(brick / xs.count() % ys.count()),
              zs.range(brick / xs.count() / ys.count())},
             views,
             {pixels.begin * geometry.subcols, pixels.end * geometry.subcols}});
  };
  const auto voxels = static_cast<double>(geometry.voxels());
  const double rays = static_cast<double>(geometry.rows) * geometry.cols * geometry.subrows * geometry.subcols;
  const double work = static_cast<double>(members.count()) * geometry.views() *
                      std::max(voxels, rays * std::ranges::max(geometry.size));
  if (batch == 0) return;

  if (operation != Operation::forward) {  // a thread owns a brick
    const Blocks views{geometry.views(), kViewsPerTask};
    machine.for_each(members.count() * bricks, work, [&](Index task) {
      for (Index block = 0; block < views.count(); ++block) {
        machine.checkpoint();
        run(task / bricks, task % bricks, views.range(block), {0, geometry.cols});
      }
    });
    return;
  }

  // A thread owns some views or, where those are too few, some of their columns. Every such part packs the bricks
  // anew, so a thread gets several only if they keep enough views to pay for that.
  const Index threads = machine.threads_for(work);
  const Index rounds = clamped<Index>(members.count() * geometry.views() / (threads * kViewsPerPacking), 1, 4);
  const Index parts = ceil_div(threads == 1 ? 1 : rounds * threads, members.count());
  const Blocks views{geometry.views(),
                     static_cast<int>(std::min<Index>(ceil_div<Index>(geometry.views(), parts), kViewsPerTask))};
  const Index band_count = ceil_div<Index>(parts, geometry.views());
  const Index strips = ceil_div(ceil_div<Index>(geometry.cols, kStripCols), band_count);
  const Blocks bands{geometry.cols, static_cast<int>(strips * kStripCols)};
  machine.for_each(members.count() * views.count() * bands.count(), work, [&](Index task) {
    const Index rest = task / bands.count();
    for (Index brick = 0; brick < bricks; ++brick) {
      machine.checkpoint();
      run(rest / views.count(), brick, views.range(rest % views.count()), bands.range(task % bands.count()));
    }
  });
}

Window window_of(const Geometry& geometry, int view, const BrickTask& task) {
  const Window whole = window_behind(task.box, perspective_of(geometry, view), geometry.rows * geometry.subrows,
                                     geometry.cols * geometry.subcols);
  return {whole.rows, intersection(whole.cols, task.cols)};
}

bool may_dominate(const Geometry& geometry, int view, const Box& box, int axis) {
  if (geometry.cone.empty()) return geometry.parallel[view].axis == axis;
  const double(&source)[3] = geometry.cone[view].source;
  const double furthest = std::max(box[axis].end - source[axis], source[axis] - (box[axis].begin - 1));
  for (int other = 0; other < 3; ++other) {
    const double nearest = std::max(box[other].begin - 1 - source[other], source[other] - box[other].end);
    if (furthest < (1 - 1e-6) * nearest) return false;
  }
  return true;
}

}  // namespace raysum::detail::cpu
