// The slice-sharing forward projection. A task owns the rays of some columns in views of similar slope, for all slices
// of a group. Their sums are spread over the detector's rows as they leave the tile.
#include <algorithm>
#include <span>

#include "src/cpu/slice_sharing/line_sums.hpp"
#include "src/cpu/slice_sharing/slice_groups.hpp"
#include "src/cpu/slice_sharing/slice_sharing.hpp"

namespace raysum::detail::cpu {
namespace {

constexpr int kPackedBlock = 64;  // voxels of each slice that are packed in one go

void pack(const Machine& machine, const SliceStack& stack, const Input& volume, const SliceGroup& group) {
  const Blocks blocks{stack.size[0], kPackedBlock};
  const Index lanes = group.lanes;
  const Index step = volume.stride[3];
  machine.for_each(stack.size[1], static_cast<double>(lanes * stack.size[0] * stack.size[1]), [&](Index y) {
    for (Index block = 0; block < blocks.count(); ++block) {
      const Range xs = blocks.range(block);
      float* packed = group.packed + kFirstSample + (y * packed_pitch(stack.size[0]) + xs.begin) * lanes;
      std::fill_n(packed, xs.size() * lanes, 0.F);
      for (const Slice& slice : group.slices) {
        const float* from = &volume(slice.member, slice.index, y, xs.begin);
        for (int x = 0; x < xs.size(); ++x) packed[x * lanes] = from[x * step];
        ++packed;
      }
    }
  });
}

std::vector<Line> planes_across(int axis, const SliceStack& stack, const SliceGroup& group) {
  const Index stride[2] = {group.lanes, packed_pitch(stack.size[0]) * group.lanes};
  std::vector<Line> planes(stack.size[axis]);
  for (int plane = 0; plane < stack.size[axis]; ++plane) {
    planes[plane] = {.start = static_cast<PackedOffset>(kFirstSample + plane * stride[axis]),
                     .stride = static_cast<PackedOffset>(stride[1 - axis]),
                     .size = stack.size[1 - axis],
                     .at_origin = 0,
                     .per_a = 1,
                     .per_b = static_cast<double>(plane),
                     .reach = 1};
  }
  return planes;
}

std::vector<Index> views_by_slope(int axis, const SliceStack& stack) {
  std::vector<Index> views;
  for (Index view = 0; view < std::ssize(stack.views); ++view) {
    if (stack.views[view].axis == axis) views.push_back(view);
  }
  std::ranges::stable_sort(views, {}, [&](Index view) { return stack.views[view].slope; });
  return views;
}

// Opposite views count their columns in opposite directions. Mirrored, they cross the same voxels.
Range columns_of(const SliceStack& stack, const StackView& view, Range columns) {
  return view.spacing > 0 ? columns : Range{stack.cols - columns.end, stack.cols - columns.begin};
}

std::vector<Point> rays_of(const SliceStack& stack, std::span<const Index> views, Range columns) {
  std::vector<Point> rays;
  rays.reserve(views.size() * columns.size() * stack.subcols);
  for (const Index index : views) {
    const StackView& view = stack.views[index];
    const Range own = columns_of(stack, view, columns);
    for (int ray = 0; ray < own.size() * stack.subcols; ++ray) {
      const int j = view.spacing > 0 ? own.begin * stack.subcols + ray : own.end * stack.subcols - 1 - ray;
      rays.push_back({view.origin + j * view.spacing, view.slope});
    }
  }
  return rays;
}

// Adds one row of a tile to its view. The first ray of each pixel takes up the sums of the others.
void unpack(const SliceStack& stack, const SliceGroup& group, float* sums, Index index, Range columns,
            const Output& projections) {
  const Index lanes = group.lanes;
  const Index pixel = lanes * stack.subcols;
  for (float* first = sums; first < sums + columns.size() * pixel; first += pixel) {
    for (const float* ray = first + lanes; ray < first + pixel; ray += lanes) {
      for (Index lane = 0; lane < lanes; ++lane) first[lane] += ray[lane];
    }
  }
  const StackView& view = stack.views[index];
  const Range own = columns_of(stack, view, columns);
  const Index step = view.spacing > 0 ? projections.stride[3] : -projections.stride[3];
  for (const RowShare& share : row_shares(stack, view, group)) {
    float* to =
        &projections(group.slices[share.lane].member, index, share.row, view.spacing > 0 ? own.begin : own.end - 1);
    for (int col = 0; col < own.size(); ++col) to[col * step] += share.weight * sums[col * pixel + share.lane];
  }
}

void project_views(const Machine& machine, const SliceStack& stack, const SliceGroup& group,
                   std::span<const Line> planes, std::span<const Index> views, const Output& projections) {
  const int side = tile_side(machine, group, std::ssize(views) * stack.cols * stack.subcols);
  const Blocks view_blocks{std::ssize(views), side};
  const Blocks column_blocks{stack.cols, pixels_for(side, stack.subcols)};
  machine.for_each(view_blocks.count() * column_blocks.count(), group.work, [&](Index task) {
    const Index block = task / column_blocks.count();
    const std::span<const Index> own = views.subspan(view_blocks.first(block), view_blocks.size_of(block));
    const Range columns = column_blocks.range(task % column_blocks.count());
    Tile tile(view_blocks.size_of(block), columns.size() * stack.subcols, group.lanes);
    sum_lines(machine.instructions, group.packed, planes, rays_of(stack, own, columns), tile);
    for (int row = 0; row < tile.rows(); ++row) unpack(stack, group, tile.at(row, 0), own[row], columns, projections);
  });
}

}  // namespace

void forward_project(const Machine& machine, const SliceStack& stack, const Input& volume, const Output& projections) {
  const std::vector<Index> views[2] = {views_by_slope(0, stack), views_by_slope(1, stack)};
  for_each_group(machine, stack, volume.shape[0], packed_pitch(stack.size[0]) * stack.size[1],
                 [&](const Machine& share, const SliceGroup& group) {
                   pack(share, stack, stack.volume(volume), group);
                   for (const int axis : {0, 1}) {
                     project_views(share, stack, group, planes_across(axis, stack, group), views[axis],
                                   stack.projections(projections));
                   }
                 });
}

}  // namespace raysum::detail::cpu
