#include "cuda/families/slice_sharing/fan_tiling.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "cuda/support/plan_parts.hpp"
#include "src/geometry/ray_axes.hpp"

namespace raysum::detail::gpu {
namespace {

// In voxels. From further away, rounding in the slopes exceeds `kPitchMargin`, and `kFarPlane` hides a ray's heading.
constexpr double kMaxFanDistance = 1e8;

bool is_flat_or_around_source(const ConeRays& view) {
  const double shift = std::abs(view.row.radius - 1) * std::hypot(view.normal[0], view.normal[1]) +
                       std::abs(view.row.middle_across) * std::hypot(view.u[0], view.u[1]);
  return view.row.turn == 0 || shift <= kMaxRayShift;
}

// Then depths within a patch are at least a third of that in its middle, which bounds the patch's shadow.
bool is_clear_of_patches(const ConeRays& view, const Geometry& geometry) {
  const auto last = [&](int axis, int side) { return ceil_div(geometry.size[axis], side) * side - 0.5 * (side + 1); };
  const Interval depths = values_in_box(view.depth, {0.5 * (kPatchWidth - 1), 0.5 * (kPatchHeight - 1), 0},
                                        {last(0, kPatchWidth), last(1, kPatchHeight), 0});
  const auto length = [&](double x, double y) { return std::hypot(x * view.voxel[0], y * view.voxel[1]); };
  return depths.low * length(view.normal[0], view.normal[1]) >=
         1.5 * length(0.5 * (kPatchWidth + 1), 0.5 * (kPatchHeight + 1));
}

// In steps.
double cost_of(const std::vector<std::vector<Sweep>>& chains) {
  double cost = 0;
  for (const std::vector<Sweep>& chain : chains) {
    for (const Sweep& sweep : chain) cost += sweep.runs * (sweep.planes.size() + kBandOverhead);
  }
  return cost;
}

}  // namespace

std::optional<SliceStack> as_fan_stack(const Geometry& geometry, Operation operation) {
  const auto fits = [&](const ConeRays& view) {
    return is_flat_or_around_source(view) && is_clear_of_patches(view, geometry) &&
           std::hypot(view.source[0], view.source[1]) <= kMaxFanDistance;
  };
  if (!geometry.planar || !std::ranges::all_of(geometry.cone, fits)) return std::nullopt;
  SliceStack stack{.world_axis = {0, 1, 2},
                   .size = {geometry.size[0], geometry.size[1], 1},
                   .rows = 1,
                   .cols = geometry.cols,
                   .subcols = geometry.subcols,
                   .views = {},
                   .fans = geometry.cone};
  for (ConeRays& view : stack.fans) {
    view.least_depth = depths_of_grid(view, geometry).low;
    double weight = operation == Operation::adjoint ? kFanWeight * view.weight : view.weight;
    if (operation == Operation::interpolating)
      weight = view.interpolating_weight / view.least_depth / (view.linear_weight ? 1 : view.least_depth);
    stack.views.push_back({.origin = 0,
                           .spacing = 1,
                           .slope = 0,
                           .width = 1,
                           .row_origin = 0,
                           .row_spacing = 1,
                           .row_width = 1,
                           .weight = weight,
                           .axis = 0});
  }
  return stack;
}

FanTiling::FanTiling(const SliceStack& stack, Product product)
    : stack_(stack), variant_{product}, order_(stack.fans.size()) {
  std::vector<double> angles;
  for (const ConeRays& view : stack.fans) {
    wedges_.push_back(wedges_of(view));
    angles.push_back(std::atan2(view.source[1] - 0.5 * stack.size[1], view.source[0] - 0.5 * stack.size[0]));
  }
  std::iota(order_.begin(), order_.end(), 0);
  std::ranges::stable_sort(order_, {}, [&](int view) { return angles[view]; });
}

std::array<FanTiling::Wedge, kHeadings> FanTiling::wedges_of(const ConeRays& view) const {
  std::array<Wedge, kHeadings> wedges{};
  double previous = 0;
  for (int column = 0; column < stack_.cols * stack_.subcols; ++column) {
    const Ray ray = ray_at(view, 0, column);
    const double slope = ray.slope[1 - ray.axis];
    Wedge& wedge = wedges[2 * ray.axis + (ray.planes.end == kFarPlane ? 1 : 0)];
    if (wedge.columns.size() == 0) {
      wedge = {{column, column + 1}, intersection(ray.planes, {0, stack_.size[ray.axis]}), slope, slope, INFINITY};
    } else {
      wedge = {{wedge.columns.begin, column + 1},
               wedge.planes,
               std::min(wedge.low, slope),
               std::max(wedge.high, slope),
               std::min(wedge.gap, std::abs(slope - previous))};
    }
    previous = slope;
  }
  for (int heading = 0; heading < kHeadings; ++heading) {
    Wedge& wedge = wedges[heading];
    const int axis = heading / 2;
    const auto keep = [&](double slope, double low, double high) {
      if (wedge.planes.size() > 0)
        wedge.planes = steps_between(view.source[1 - axis] - view.source[axis] * slope, slope, low, high, wedge.planes);
    };
    keep(heading % 2 == 1 ? wedge.high : wedge.low, -1, 1e300);
    keep(heading % 2 == 1 ? wedge.low : wedge.high, -1e300, stack_.size[1 - axis]);
  }
  return wedges;
}

// Empty if the rays drift too far apart.
std::optional<Sweep> FanTiling::sweep_of(Range group, int heading, Range planes) const {
  const int axis = heading / 2;
  const double middle = 0.5 * (planes.begin + planes.end - 1);
  const double half_band = middle - planes.begin;
  struct Member {
    int place;
    double source, distance;
  };
  std::vector<Member> members;
  double pitch = 1;
  Interval positions{INFINITY, -INFINITY};
  for (int place = group.begin; place < group.end; ++place) {
    const ConeRays& view = stack_.fans[order_[place]];
    const Wedge& wedge = wedges_[order_[place]][heading];
    if (intersection(wedge.planes, planes).size() == 0) continue;
    const Member member = members.emplace_back(Member{place, view.source[1 - axis], middle - view.source[axis]});
    if ((heading % 2 == 1 ? member.distance : -member.distance) < 1) return std::nullopt;
    pitch = std::min(pitch, wedge.gap * std::abs(member.distance));
    const auto [low, high] = std::minmax({wedge.low * member.distance, wedge.high * member.distance});
    const double drift = std::max(-wedge.low, wedge.high) * half_band;
    positions.low = std::min(positions.low, std::max(member.source + low - kWindowMargin, -1 - drift));
    positions.high =
        std::max(positions.high, std::min(member.source + high + kWindowMargin, stack_.size[1 - axis] + drift));
  }
  Sweep sweep{{}, kPitchMargin * pitch, positions.low, planes, 0, heading};
  if (!(positions.low < positions.high)) return sweep;
  const double run = kRunRays * sweep.pitch;
  sweep.runs = static_cast<int>(std::min(std::ceil((positions.high - positions.low) / run), 0x1p25));

  // A view's slope is linear in the position, so views differ the most at the ends.
  const auto drift = [&](Range some, double width) {
    double most = 0;
    for (const double position : {positions.low, positions.low + sweep.runs * run}) {
      Interval slopes{INFINITY, -INFINITY};
      for (const Member& member : std::span(members).subspan(some.begin, some.size())) {
        for (const double end : {position, position + width}) {
          const double slope = (end - member.source) / member.distance;
          slopes = {std::min(slopes.low, slope), std::max(slopes.high, slope)};
        }
      }
      most = std::max(most, slopes.high - slopes.low);
    }
    return most * half_band;
  };
  const Room room(variant_, sweep.pitch);
  const Range all{0, static_cast<int>(members.size())};
  if (drift(all, run) > room.window) return std::nullopt;
  std::ranges::fill(sweep.lines, -1);
  for (int quad = 0; quad < kBundleQuads; ++quad) {
    const Range range = part_of(all, quad, kBundleQuads);
    if (drift(range, variant_.cell_rays() * sweep.pitch) > room.tile) return std::nullopt;
    for (int k = range.begin; k < range.end; ++k) sweep.lines[4 * quad + k - range.begin] = members[k].place;
  }
  return sweep;
}

// One chain for the whole group, or those of its halves if that is cheaper.
std::vector<FanTiling::Chain> FanTiling::chains_of(Range group, int heading) const {
  Range rest{kFarPlane, 0};
  for (int place = group.begin; place < group.end; ++place) {
    const Range planes = wedges_[order_[place]][heading].planes;
    if (planes.size() > 0) rest = {std::min(rest.begin, planes.begin), std::max(rest.end, planes.end)};
  }
  std::vector<Chain> whole(1);
  bool has_short_bands = false;
  while (rest.size() > 0) {
    const auto first = [&](int planes) {
      return sweep_of(group, heading, intersection(rest, {0, rest.begin + planes}));
    };
    std::optional<Sweep> longest = first(1);
    for (Range stages{1, ceil_div(std::min(rest.size(), kMaxBand), kMaxStageSteps) + 1}; stages.size() > 0;) {
      const int middle = std::midpoint(stages.begin, stages.end);
      const std::optional<Sweep> sweep = first(middle * kMaxStageSteps);
      if (sweep) longest = sweep;
      stages = sweep ? Range{middle + 1, stages.end} : Range{stages.begin, middle};
    }
    // One plane always fits, as no wedge meets the grid within a plane of its source.
    const Sweep sweep = longest.value();
    if (sweep.runs > 0) whole[0].push_back(sweep);
    rest.begin = sweep.planes.end;
    has_short_bands |= rest.size() > 0 && sweep.planes.size() < kBandOverhead;
  }
  if (!has_short_bands || group.size() == 1) return whole;
  std::vector<Chain> halves = chains_of(part_of(group, 0, 2), heading);
  std::ranges::move(chains_of(part_of(group, 1, 2), heading), std::back_inserter(halves));
  return cost_of(halves) < cost_of(whole) ? halves : whole;
}

std::vector<AngleBlock<Sweep>> FanTiling::blocks(int streams, Index most_views) const {
  const Range all{0, static_cast<int>(order_.size())};
  std::vector<AngleBlock<Sweep>> blocks;
  for (const Range groups : block_ranges(ceil_div(all.size(), kBundleViews), streams, most_views)) {
    const Range places = intersection({groups.begin * kBundleViews, groups.end * kBundleViews}, all);
    std::vector<Chain> chains;
    for (int first = places.begin; first < places.end; first += kBundleViews) {
      for (int heading = 0; heading < kHeadings; ++heading)
        std::ranges::move(chains_of(intersection({first, first + kBundleViews}, places), heading),
                          std::back_inserter(chains));
    }
    AngleBlock<Sweep>& block = blocks.emplace_back();
    block.views.assign(order_.begin() + places.begin, order_.begin() + places.end);
    const std::size_t longest =
        std::ranges::max_element(chains, {}, [](const Chain& chain) { return chain.size(); })->size();
    for (std::size_t link = 0; link < longest; ++link) {
      AngleBlock<Sweep>::Launch launch{{static_cast<int>(block.items.size()), 0}, 0};
      for (const Chain& chain : chains) {
        if (link >= chain.size()) continue;
        for (int& line : block.items.emplace_back(chain[link]).lines) line -= line < 0 ? 0 : places.begin;
        launch.runs = std::max(launch.runs, chain[link].runs);
      }
      launch.items.end = static_cast<int>(block.items.size());
      block.launches.push_back(launch);
    }
  }
  return blocks;
}

std::vector<Fan> FanTiling::fans(const std::vector<int>& views) const {
  std::vector<Fan> fans;
  for (const int view : views) {
    Fan& fan = fans.emplace_back(Fan{stack_.fans[view], {}});
    std::ranges::transform(wedges_[view], fan.columns, &Wedge::columns);
  }
  return fans;
}

}  // namespace raysum::detail::gpu
