// The slice-sharing back projection. The detector's rows are resampled to the slices as they are packed.
// A task then owns a square of voxels, in all slices of a group.
#include <algorithm>
#include <cmath>

#include "src/cpu/slice_sharing/line_sums.hpp"
#include "src/cpu/slice_sharing/slice_groups.hpp"
#include "src/cpu/slice_sharing/slice_sharing.hpp"

namespace raysum::detail::cpu {
namespace {

constexpr int kPackedBlock = 64;  // pixels of each row that are packed in one go

Index view_pitch(const SliceStack& stack) { return packed_pitch(Index{stack.cols} * stack.subcols); }

// With supersampling, every ray of a pixel gets the pixel's value.
void pack_view(const SliceStack& stack, const Input& projections, Index view, const SliceGroup& group) {
  const std::vector<RowShare> shares = row_shares(stack, stack.views[view], group);
  const Blocks blocks{stack.cols, kPackedBlock};
  const Index lanes = group.lanes;
  const Index pixel = lanes * stack.subcols;
  const Index step = projections.stride[3];
  for (Index block = 0; block < blocks.count(); ++block) {
    const Range columns = blocks.range(block);
    float* packed = group.packed + kFirstSample + view * view_pitch(stack) * lanes + columns.begin * pixel;
    std::fill_n(packed, columns.size() * pixel, 0.F);
    for (const RowShare& share : shares) {
      const float* from = &projections(group.slices[share.lane].member, view, share.row, columns.begin);
      for (int col = 0; col < columns.size(); ++col)
        packed[col * pixel + share.lane] += share.weight * from[col * step];
    }
    for (float* first = packed; first < packed + columns.size() * pixel; first += pixel) {
      for (float* ray = first + lanes; ray < first + pixel; ray += lanes) std::copy_n(first, lanes, ray);
    }
  }
}

// The voxel at position q of plane p lies on ray (q - origin - p slope) / spacing.
std::vector<Line> packed_views(const SliceStack& stack, const SliceGroup& group) {
  std::vector<Line> lines;
  lines.reserve(stack.views.size());
  for (const StackView& view : stack.views) {
    const double per_p = -view.slope / view.spacing;
    const double per_q = 1 / view.spacing;
    lines.push_back(
        {.start = static_cast<PackedOffset>(kFirstSample + std::ssize(lines) * view_pitch(stack) * group.lanes),
         .stride = static_cast<PackedOffset>(group.lanes),
         .size = stack.cols * stack.subcols,
         .at_origin = -view.origin / view.spacing,
         .per_a = view.axis == 0 ? per_p : per_q,
         .per_b = view.axis == 0 ? per_q : per_p,
         .reach = view.width / std::abs(view.spacing)});
  }
  return lines;
}

std::vector<Point> voxels_of(Range ys, Range xs) {
  std::vector<Point> voxels;
  voxels.reserve(Index{ys.size()} * xs.size());
  for (int y = ys.begin; y < ys.end; ++y) {
    for (int x = xs.begin; x < xs.end; ++x) voxels.push_back({static_cast<double>(x), static_cast<double>(y)});
  }
  return voxels;
}

void unpack(const SliceGroup& group, const Tile& tile, Range ys, Range xs, const Output& volume) {
  const Index lanes = group.lanes;
  const Index step = volume.stride[3];
  for (int y = ys.begin; y < ys.end; ++y) {
    const float* sums = tile.at(y - ys.begin, 0);
    for (const Slice& slice : group.slices) {
      float* to = &volume(slice.member, slice.index, y, xs.begin);
      for (int x = 0; x < xs.size(); ++x) to[x * step] += sums[x * lanes];
      ++sums;
    }
  }
}

void project_group(const Machine& machine, const SliceStack& stack, const SliceGroup& group, const Input& projections,
                   const Output& volume) {
  const Index views = std::ssize(stack.views);
  machine.for_each(views, static_cast<double>(views * view_pitch(stack) * group.lanes),
                   [&](Index view) { pack_view(stack, projections, view, group); });

  const std::vector<Line> lines = packed_views(stack, group);
  const int side = tile_side(machine, group, Index{stack.size[0]} * stack.size[1]);
  const Blocks x_blocks{stack.size[0], side};
  const Blocks y_blocks{stack.size[1], side};
  machine.for_each(x_blocks.count() * y_blocks.count(), group.work, [&](Index task) {
    const Range xs = x_blocks.range(task % x_blocks.count());
    const Range ys = y_blocks.range(task / x_blocks.count());
    Tile tile(ys.size(), xs.size(), group.lanes);
    sum_lines(machine.instructions, group.packed, lines, voxels_of(ys, xs), tile);
    unpack(group, tile, ys, xs, volume);
  });
}

}  // namespace

void back_project(const Machine& machine, const SliceStack& stack, const Input& projections, const Output& volume) {
  for_each_group(machine, stack, volume.shape[0], std::ssize(stack.views) * view_pitch(stack),
                 [&](const Machine& share, const SliceGroup& group) {
                   project_group(share, stack, group, stack.projections(projections), stack.volume(volume));
                 });
}

}  // namespace raysum::detail::cpu
