// The shadow family serves the back projections of flat cone beams in any pose, and of single fan-beam images.
#include <algorithm>
#include <cmath>

#include "cuda/families/common/brick_plan.hpp"
#include "cuda/families/families.hpp"
#include "cuda/families/shadow/kernels.hpp"
#include "cuda/families/slice_sharing/fan_tiling.hpp"

namespace raysum::detail::gpu {
namespace {

// Three blocks share a multiprocessor of Hopper.
constexpr int kMostBytes = 74 << 10;

// In voxels. With these, the rays that touch a brick have much the same direction, and float32 places them well.
constexpr double kLeastClearance = 64;
constexpr double kWidestSpacing = 16;

// In rays. Across a longer shadow, float32 positions are too coarse for the interpolating weights.
constexpr double kLongestShadow = 256;

double length(const double (&vector)[3]) { return std::hypot(vector[0], vector[1], vector[2]); }

// Returns nothing unless the shadows of all bricks in all views fit a block's shared memory.
std::optional<ShadowRoom> shadow_room(const Geometry& geometry, const DeviceLimits& device) {
  const int sides[3] = {kShadowBrick.x, kShadowBrick.y, kShadowBrick.z};
  double half[3];  // of the grid in whole bricks, and so also its middle
  for (int k = 0; k < 3; ++k)
    half[k] = 0.5 * (static_cast<double>(ceil_div(geometry.size[k], sides[k])) * sides[k] - 1);

  double cols = 0;
  double rows = 0;
  for (const ConeRays& view : geometry.cone) {
    const double nearest = nearest_depth(view.depth, half, half);
    const double farthest = 2 * view.depth.at(half[0], half[1], half[2]) - nearest;
    if (view.row.turn != 0 || nearest < kLeastClearance * length(view.depth.per_voxel) ||
        farthest * std::max(length(view.u), length(view.v)) > kWidestSpacing)
      return std::nullopt;
    // The voxels' centres, a voxel's reach on both sides, and the roundings to whole rays.
    const auto extent = [&](const DetectorAxis<double>& axis) {
      const Shade shade(axis, view.depth, half, half, nearest);
      double sum = 4;
      for (int k = 0; k < 3; ++k) sum += (sides[k] + 1) * shade.rate[k];
      return sum;
    };
    cols = std::max(cols, extent(view.across));
    rows = std::max(rows, extent(view.height));
  }

  const int words = (std::min(device.shared_bytes, kMostBytes) - kShadowViewBytes) / 4;
  if (!(cols <= kLongestShadow && rows <= kLongestShadow)) return std::nullopt;
  ShadowRoom room{static_cast<int>(cols), static_cast<int>(rows), kMaxShadows};
  while ((room.pitch + 9) % 32 < 19) ++room.pitch;  // A warp reads some ten banks in each of two rows.
  while (room.count * room.words() > words) room.count /= 2;
  return room.count > 0 ? std::optional(room) : std::nullopt;
}

std::optional<Offer> offer_for_cone(const Geometry& geometry, bool interpolating, const PlanOptions& options) {
  // One slice would leave seven eighths of each brick empty.
  if (geometry.size[2] == 1 && options.forced != "shadow") return std::nullopt;
  const std::optional<ShadowRoom> room = shadow_room(geometry, options.device);
  if (!room) return std::nullopt;
  const auto make_plan = [&geometry, interpolating, &options, room = *room] {
    return std::make_unique<BrickPlan<ConeRays>>(geometry, geometry.cone, shadow_back_kernel(interpolating),
                                                 kShadowBrick, kShadowViewBytes + 4 * room.count * room.words(),
                                                 options, room);
  };
  Offer offer{.name = "shadow", .make_plan = make_plan};
  if (!interpolating) offer.updates_per_second = 2.5e11;
  return offer;
}

// A single image goes through the patches and combs of the slice-sharing kernels, so it must meet their conditions.
std::optional<Offer> offer_for_fan(const Geometry& geometry, Operation operation, const PlanOptions& options) {
  std::optional<SliceStack> stack = as_fan_stack(geometry, operation);
  if (!stack || !has_fitting_rays(*stack, geometry)) return std::nullopt;
  auto make_plan = [&geometry, operation, &options, stack = std::move(*stack)]() mutable {
    for (std::size_t view = 0; view < stack.fans.size(); ++view) stack.fans[view].weight = stack.views[view].weight;
    return std::make_unique<BrickPlan<ConeRays>>(
        geometry, stack.fans, fan_image_back_kernel(operation == Operation::interpolating),
        BrickShape{kPatchWidth, kPatchHeight, 1}, kFanImageSharedBytes, options);
  };
  return Offer{.name = "shadow", .make_plan = std::move(make_plan)};
}

std::optional<Offer> offer(const Geometry& geometry, Operation operation, const PlanOptions& options) {
  if (operation == Operation::forward || geometry.cone.empty()) return std::nullopt;
  return geometry.planar ? offer_for_fan(geometry, operation, options)
                         : offer_for_cone(geometry, operation == Operation::interpolating, options);
}

std::vector<KernelInfo> kernels(const DeviceLimits& /*device*/) {
  return {shadow_back_kernel(false), shadow_back_kernel(true), fan_image_back_kernel(false),
          fan_image_back_kernel(true)};
}

}  // namespace

const Family kShadow{.offer = offer, .kernels = kernels, .switches = {"shadow"}};

}  // namespace raysum::detail::gpu
