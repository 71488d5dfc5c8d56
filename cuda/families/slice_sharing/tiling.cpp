#include "cuda/families/slice_sharing/tiling.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <span>
#include <utility>

#include "cuda/families/common/ray_spacing.hpp"
#include "cuda/support/plan_parts.hpp"
#include "src/geometry/ray_axes.hpp"

namespace raysum::detail::gpu {
namespace {

constexpr int kMinBlockBundles = 2;

// Rays further apart than a voxel fill wider cells, but then the views must stay closer together.
constexpr double kPitches[] = {1, 1.125, 1.25, 1.375};

struct Member {
  int view;
  double slope, spacing;
};

struct Fit {
  int views = 0;
  double pitch = 0;
  int band = 0;
  double cost = std::numeric_limits<double>::infinity();  // per view
};

Range quad_of(std::span<const Member> members, int quad) {
  return part_of({0, static_cast<int>(members.size())}, quad, kBundleQuads);
}

// The longest band over which `members` stay within a tile's inputs and a block's window.
Fit fit(std::span<const Member> members, double pitch, int planes, SharingVariant variant) {
  double quad_spread = 0;
  for (int quad = 0; quad < kBundleQuads; ++quad) {
    const Range range = quad_of(members, quad);
    if (range.size() > 0)
      quad_spread = std::max(quad_spread, members[range.end - 1].slope - members[range.begin].slope);
  }
  const bool for_warpgroup = variant.product == Product::warpgroup;
  Room room({for_warpgroup ? Product::warp : variant.product}, pitch);
  if (for_warpgroup) {
    // Its tile holds all the views, and its window starts at their hindmost ray.
    const Room own(variant, pitch);
    room.window = own.window > 0 ? std::min(room.window, own.tile) : 0;
  }
  if (room.tile <= 0 || room.window <= 0) return {};
  const double spread = members.back().slope - members.front().slope;
  const double per_half_band = std::max({quad_spread / room.tile, spread / room.window, 2. / kMaxBand});
  const int longest = static_cast<int>(1 + 2 / per_half_band) / kMaxStageSteps * kMaxStageSteps;
  if (longest == 0) return {};
  const int bands = ceil_div(planes, longest);
  const auto views = static_cast<int>(members.size());
  const double overhead = for_warpgroup ? kWarpgroupBandOverhead : kBandOverhead;
  return {views, pitch, ceil_div(ceil_div(planes, bands), kMaxStageSteps) * kMaxStageSteps,
          (1 + overhead * bands / planes) / (views * pitch)};
}

// The cheapest bundle of the first few members. One view alone always fits.
Fit best_fit(std::span<const Member> members, int planes, SharingVariant variant) {
  Fit best;
  for (int views = std::min<int>(kBundleViews, static_cast<int>(members.size())); views > 0; --views) {
    const std::span<const Member> chosen = members.first(views);
    const double closest = std::ranges::min(chosen, {}, &Member::spacing).spacing;
    if (1 / (views * closest) >= best.cost) continue;
    for (const double pitch : kPitches) {
      const Fit candidate = fit(chosen, kPitchMargin * std::min(pitch, closest), planes, variant);
      if (candidate.cost < best.cost) best = candidate;
      if (pitch >= closest) break;
    }
  }
  return best;
}

Bundle make_bundle(const SliceStack& stack, std::span<const Member> members, const Fit& fit, int axis) {
  const int width = stack.size[1 - axis];
  Bundle bundle{};
  bundle.axis = axis;
  bundle.slope = 0.5 * (members.front().slope + members.back().slope);
  bundle.spread = static_cast<float>(members.back().slope - bundle.slope);
  bundle.pitch = fit.pitch;
  bundle.band = fit.band;
  const double drift = std::max(-members.front().slope, members.back().slope) * 0.5 * (fit.band - 1);
  bundle.first_position = -1 - drift;
  bundle.runs = static_cast<int>(std::min(std::ceil((width + 1 + 2 * drift) / (kRunRays * fit.pitch)), 0x1p31 - 1));
  for (Bundle::View& view : bundle.views) view = {0, 1, bundle.slope, -1};
  for (int quad = 0; quad < kBundleQuads; ++quad) {
    const Range range = quad_of(members, quad);
    if (range.size() == 0) continue;
    const double low = members[range.begin].slope;
    const double high = members[range.end - 1].slope;
    bundle.quad_slope[quad] = static_cast<float>(0.5 * (low + high) - bundle.slope);
    bundle.quad_spread[quad] = static_cast<float>(0.5 * (high - low));
    for (int i = range.begin; i < range.end; ++i) {
      const StackView& view = stack.views[members[i].view];
      bundle.views[4 * quad + i - range.begin] = {view.origin, view.spacing, view.slope, members[i].view};
    }
  }
  return bundle;
}

// Puts each view of one dominant axis in one bundle, where `line` is its index in `stack.views`.
std::vector<Bundle> make_bundles(const SliceStack& stack, int axis, Product product) {
  std::vector<Member> members;
  for (int index = 0; index < std::ssize(stack.views); ++index) {
    const StackView& view = stack.views[index];
    if (view.axis == axis) members.push_back({index, view.slope, std::abs(view.spacing)});
  }
  std::ranges::stable_sort(members, {}, &Member::slope);
  std::vector<Bundle> bundles;
  for (std::span<const Member> rest = members; !rest.empty();) {
    const Fit best = best_fit(rest, stack.size[axis], {product});
    bundles.push_back(make_bundle(stack, rest.first(best.views), best, axis));
    rest = rest.subspan(best.views);
  }
  return bundles;
}

// Those with the most bands come first, so each launch takes the first few.
AngleBlock<Bundle> block_of(std::span<const Bundle> bundles, int planes) {
  AngleBlock<Bundle> block{{}, {bundles.begin(), bundles.end()}, {}};
  const int runs = std::ranges::max(bundles, {}, &Bundle::runs).runs;
  for (int index = 0; index < std::ssize(bundles); ++index) {
    for (Bundle::View& view : block.items[index].views) {
      if (view.line < 0) continue;
      block.views.push_back(std::exchange(view.line, static_cast<int>(block.views.size())));
    }
    const int bands = ceil_div(planes, bundles[index].band);
    if (index == 0) block.launches.resize(bands);
    std::fill_n(block.launches.begin(), bands, AngleBlock<Bundle>::Launch{{0, index + 1}, runs});
  }
  return block;
}

// In rays: how far a step along x or y moves a voxel's hat, and its half-width.
struct HatOnRow {
  double per_x, per_y, reach;
};

HatOnRow hat_on_row(const StackView& view) {
  const double across = 1 / view.spacing;
  const double along = -view.slope * across;
  return {view.axis == 0 ? along : across, view.axis == 0 ? across : along, view.width * std::abs(across)};
}

}  // namespace

bool has_fitting_rays(const SliceStack& stack, const Geometry& geometry) {
  const auto fits = [](const StackView& view) { return is_near_one(view.spacing) && is_near_one(view.row_spacing); };
  const auto fan_fits = [&](const ConeRays& view) {
    const Interval depths = depths_of_grid(view, geometry);
    const double at_detector = std::hypot(view.u[0], view.u[1]);
    return is_near_one(at_detector * depths.low) && is_near_one(at_detector * depths.high) &&
           is_near_one(view.voxel[0] / view.voxel[1]);
  };
  return std::ranges::all_of(stack.views, fits) && std::ranges::all_of(stack.fans, fan_fits);
}

std::vector<Range> block_ranges(int bundles, int wanted, Index most_views) {
  const auto most = static_cast<int>(std::clamp<Index>(most_views / kBundleViews, 1, std::max(bundles, 1)));
  const int parts = std::max(std::min(wanted, ceil_div(bundles, kMinBlockBundles)), ceil_div(bundles, most));
  std::vector<Range> ranges(parts);
  for (int part = 0; part < parts; ++part) ranges[part] = part_of({0, bundles}, part, parts);
  return ranges;
}

std::vector<AngleBlock<Bundle>> bundle_blocks(const SliceStack& stack, Product product, int streams, Index most_views) {
  std::vector<AngleBlock<Bundle>> blocks;
  for (const int axis : {0, 1}) {
    std::vector<Bundle> bundles = make_bundles(stack, axis, product);
    std::ranges::stable_sort(bundles, {}, &Bundle::band);
    for (const Range range : block_ranges(static_cast<int>(bundles.size()), ceil_div(streams, 2), most_views))
      blocks.push_back(block_of(std::span(bundles).subspan(range.begin, range.size()), stack.size[axis]));
  }
  return blocks;
}

int comb_stride(const StackView& view, Product product) {
  const HatOnRow hat = hat_on_row(view);
  const auto least_stride = [&](SharingVariant variant) {
    const int side = variant.side();
    const double tile_span = (side - 1) * (std::abs(hat.per_x) + std::abs(hat.per_y)) + 2 * hat.reach;
    const double patch_span = (kPatchWidth - side) * std::abs(hat.per_x) + (kPatchHeight - side) * std::abs(hat.per_y);
    return std::max(tile_span / variant.usable_inputs(),
                    patch_span / (variant.window() - variant.inputs() - 3 * kWindowMargin));
  };
  double least = least_stride({product});
  // A warpgroup's hats reach one tooth at most.
  if (product == Product::warpgroup) least = std::max({least, least_stride({Product::warp}), kPitchMargin * hat.reach});
  return static_cast<int>(std::ceil(least));
}

std::vector<Comb> make_combs(const StackView& view, int rays, int line, Product product) {
  const auto [per_x, per_y, reach] = hat_on_row(view);
  const int stride = comb_stride(view, product);
  const int count = std::min(stride, rays);
  std::vector<Comb> combs;
  combs.reserve(count);
  for (int first = 0; first < count; ++first) {
    combs.push_back({.origin = (-view.origin / view.spacing - first) / stride,
                     .per_x = per_x / stride,
                     .per_y = per_y / stride,
                     .reach = static_cast<float>(reach / stride),
                     .teeth = ceil_div(rays - first, stride),
                     .stride = stride,
                     .line = line,
                     .first_element = first});
  }
  return combs;
}

}  // namespace raysum::detail::gpu
