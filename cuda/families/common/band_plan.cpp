// Views that want the volume in the same order form a group; one with rays of
// several dominant axes is in a group for each. Stream 0 packs a band of planes in a group's order, and every stream
// adds it to its own angle block of the group.
#include "cuda/families/common/band_plan.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <tuple>

#include "src/geometry/ray_axes.hpp"

namespace raysum::detail::gpu {
namespace {

constexpr int kMinBlockViews = 16;

// A ray in the middle of a view, and the size of a pixel at the grid's middle over that on the detector.
struct Middle {
  double direction[3];
  double scale;
};

Middle middle_of(const ParallelRays& view, const Geometry& /*geometry*/) {
  return {{view.slope[0], view.slope[1], view.slope[2]}, 1};
}

Middle middle_of(const ConeRays& view, const Geometry& geometry) {
  const auto direction = [&](int axis) {
    return view.direction(view.row.middle_across, 1, 0.5 * (geometry.rows * geometry.subrows - 1), axis);
  };
  const Interval depths = depths_of_grid(view, geometry);
  return {{direction(0), direction(1), direction(2)}, 0.5 * (std::abs(depths.low) + std::abs(depths.high))};
}

// The order in which a warp's loads touch the fewest cache lines for each ray.
template <class View>
BandOrder best_order(const Geometry& geometry, const View& view, const Middle& middle, int axis) {
  const double along_axis =
      std::copysign(std::abs(middle.direction[dominant_axis(middle.direction)]), middle.direction[axis]);
  BandOrder best{};
  double least = std::numeric_limits<double>::infinity();
  for (const bool along_rows : {false, true}) {
    const double(&pixel)[3] = along_rows ? view.v : view.u;
    const auto step = [&](int k) {
      return middle.scale * std::abs(pixel[k] - pixel[axis] * middle.direction[k] / along_axis);
    };
    const int pixels = along_rows ? geometry.rows : geometry.cols;
    const int rays_apart = along_rows ? geometry.subrows : geometry.subcols;
    for (const int turn : {1, 2}) {
      const BandOrder order{axis, (axis + turn) % 3, along_rows};
      const double per_lane = step(order.line_axis()) + step(order.element_axis) / 32;
      const double cost = 4. / std::min(pixels, 32) + std::min(1., per_lane * rays_apart);
      if (cost < least) std::tie(least, best) = std::pair{cost, order};
    }
  }
  return best;
}

// Views with the same orders, which are those of their dominant axes, lowest first.
struct Kind {
  std::vector<BandOrder> orders;
  std::vector<std::pair<double, int>> views;  // each with a key that neighbouring directions share
};

template <class View>
std::vector<Kind> kinds_of(const Geometry& geometry, const std::vector<View>& views, std::optional<int> upright) {
  std::vector<Kind> kinds;
  std::vector<BandOrder> orders;
  for (int index = 0; index < std::ssize(views); ++index) {
    const Middle middle = middle_of(views[index], geometry);
    const unsigned axes = dominant_axes(views[index], geometry);
    orders.clear();
    for (int axis = 0; axis < 3; ++axis) {
      if ((axes >> axis & 1) == 0) continue;
      orders.push_back(upright ? BandOrder{axis, *upright, true} : best_order(geometry, views[index], middle, axis));
    }
    auto kind = std::ranges::find(kinds, orders, &Kind::orders);
    if (kind == kinds.end()) kind = kinds.insert(kind, {orders, {}});
    kind->views.emplace_back(
        std::atan2(middle.direction[orders[0].line_axis()], middle.direction[orders[0].plane_axis]), index);
  }
  for (Kind& kind : kinds) std::ranges::sort(kind.views);
  return kinds;
}

struct Group {
  BandOrder order;
  std::vector<std::vector<BandView>> blocks;  // by stream
};

// A view has the same stream in all its groups, which orders their sums. Groups come by their plane axis.
std::vector<Group> groups_of(const std::vector<Kind>& kinds, int streams) {
  std::vector<Group> groups;
  for (const Kind& kind : kinds) {
    const Range all{0, static_cast<int>(kind.views.size())};
    const int blocks = std::min(streams, ceil_div(all.size(), kMinBlockViews));
    for (const BandOrder& order : kind.orders) {
      auto group = std::ranges::find(groups, order, &Group::order);
      if (group == groups.end()) group = groups.insert(group, {order, {}});
      if (std::ssize(group->blocks) < blocks) group->blocks.resize(blocks);
      for (int block = 0; block < blocks; ++block) {
        const Range part = part_of(all, block, blocks);
        for (int k = part.begin; k < part.end; ++k)
          group->blocks[block].push_back({kind.views[k].second, order == kind.orders[0] ? 0 : 1});
      }
    }
  }
  std::ranges::stable_sort(groups, {}, [](const Group& group) { return group.order.plane_axis; });
  return groups;
}

Input band_of(const Input& volume, BandOrder order, Range planes) {
  Input source =
      volume.permuted(array_axis(order.plane_axis), array_axis(order.line_axis()), array_axis(order.element_axis));
  source.data += planes.begin * source.stride[1];
  source.shape[1] = planes.size();
  return source;
}

void pack(Dispatcher& dispatcher, const Input& source, float* band) {
  const bool tile_planes = std::abs(source.stride[1]) < std::abs(source.stride[2]) || source.shape[2] == 1;
  const Index planes = source.shape[1];
  const Index lines = source.shape[2] + Index{2} * kBorder;
  const Index blocks = ceil_div<Index>(source.shape[3] + Index{2} * kBorder, kBandTile) *
                       ceil_div<Index>(tile_planes ? planes : lines, kBandTile) * (tile_planes ? lines : planes);
  dispatcher.launch(0, pack_band_kernel(), launch_shape(blocks * source.shape[0], kBandThreads, kBandSharedBytes),
                    {source, band, tile_planes});
}

}  // namespace

BandPlan::BandPlan(const Geometry& geometry, std::optional<int> upright, const PlanOptions& options)
    : piece_bytes_(options.piece_bytes) {
  const std::vector<Kind> kinds = geometry.visit([&](const auto& rays) { return kinds_of(geometry, rays, upright); });
  std::vector<BandView> views;
  for (const Group& group : groups_of(kinds, options.streams)) {
    std::vector<Range> blocks;
    for (const std::vector<BandView>& block : group.blocks) {
      blocks.push_back({static_cast<int>(views.size()), static_cast<int>(views.size() + block.size())});
      views.insert(views.end(), block.begin(), block.end());
    }
    const BandOrder order = group.order;
    const int planes = geometry.size[order.plane_axis];
    const Index plane_bytes =
        Index{4} * (geometry.size[order.line_axis()] + 2 * kBorder) * (geometry.size[order.element_axis] + 2 * kBorder);
    const int bands =
        ceil_div(planes, static_cast<int>(std::clamp<Index>(piece_bytes_ / plane_bytes, 1, kMaxBandPlanes)));
    for (int band = 0; band < bands; ++band) stages_.push_back({order, blocks, part_of({0, planes}, band, bands)});
    streams_ = std::max(streams_, static_cast<int>(blocks.size()));
    band_bytes_ = std::max(band_bytes_, ceil_div(planes, bands) * plane_bytes);
  }
  views_ = add_to_table(views);
}

Needs BandPlan::needs(Index batch) const {
  const MemberRuns runs(batch, band_bytes_, piece_bytes_);
  return {streams_,
          static_cast<std::size_t>(stage_buffers(streams_, runs.count() * std::ssize(stages_)) * runs.bytes())};
}

void BandPlan::enqueue(Dispatcher& dispatcher, const Operands& operands) const {
  const MemberRuns runs(operands.input.shape[0], band_bytes_, piece_bytes_);
  const Index count = std::ssize(stages_);
  const auto band = [&](int buffer) { return reinterpret_cast<float*>(operands.workspace + buffer * runs.bytes()); };
  const auto source = [&](Index index) {
    const Stage& stage = stages_[index % count];
    return band_of(runs.of(operands.input, index / count), stage.order, stage.planes);
  };
  run_stages(
      dispatcher, streams_, runs.count() * count,
      [&](Index index, int buffer) { pack(dispatcher, source(index), band(buffer)); },
      [&](Index index, int buffer, int stream) {
        const Stage& stage = stages_[index % count];
        if (stream >= std::ssize(stage.blocks)) return;
        const Range views = stage.blocks[stream];
        launch(dispatcher, operands,
               {stream, stage.order, stage.planes, band(buffer), source(index), runs.first(index / count),
                views_.in(operands) + views.begin, views.size()});
      });
}

}  // namespace raysum::detail::gpu
