// Whether the shadows of all bricks in all views fit a block's shared memory.
#include <algorithm>
#include <cmath>

#include "cuda/dispatch/families.hpp"
#include "cuda/kernels/shadow.hpp"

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

}  // namespace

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

}  // namespace raysum::detail::gpu
