#include "src/geometry/supersampling.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numbers>
#include <optional>
#include <vector>

#include "src/geometry/ray_axes.hpp"
#include "src/geometry/ray_spacing.hpp"
#include "src/support/message.hpp"

namespace raysum::detail {
namespace {

// Joseph's weight ends one voxel from a ray, so rays that are further apart than this leave a gap.
constexpr double kWidestSpacing = 2 + 1e-6;

// A ray that passes further than this from a voxel gives it under a tenth of a full weight, which counts as a miss.
constexpr double kFurthestMiss = 0.9;

// A voxel that fewer views contain lies on the beam's rim, where no reconstruction holds anyway.
constexpr int kRimViews = 8;

constexpr int kProbesOnALine = 48;
constexpr int kScatteredProbes = 768;

// Whether the rays lie so close that they hit every voxel in the beam. This spares ordinary scans the probes.
bool has_close_rays(const ParallelRays& view, const Geometry& /*geometry*/) {
  return std::ranges::all_of(std::array{0, 1, 2}, [&](int axis) {
    return std::abs(view.u[axis]) + std::abs(view.v[axis]) <= 2 * kFurthestMiss;
  });
}

// A cone's rays are furthest apart at the far side of the grid. Oblique ones cross a plane of voxels further apart
// still, but the gaps that this opens are in other places from view to view, so they count only among few views.
bool has_close_rays(const ConeRays& view, const Geometry& geometry) {
  const double obliquity = geometry.views() < 2 * kRimViews ? std::numbers::sqrt2 : 1;
  const double pixel = std::max(length(to_vector(view.u)), geometry.planar ? 0 : length(to_vector(view.v)));
  return obliquity * pixel * depths_of_grid(view, geometry).high <= 2 * kFurthestMiss * view.row.depth_of(0);
}

// Whether one of the four rays around the place where a voxel lands gives it a weight.
template <class View>
bool is_hit(const View& view, const Geometry& geometry, Supersampling rays, const Landing& landing, Vec3 voxel) {
  const auto beside = [](double pixel, int per_pixel, int pixels, int side) {
    const double ray = std::floor((pixel + 0.5) * per_pixel - 0.5) + side;
    return (std::clamp(ray, 0., static_cast<double>(pixels) * per_pixel - 1) + 0.5) / per_pixel - 0.5;
  };
  const double center[3] = {voxel.x, voxel.y, voxel.z};
  return std::ranges::any_of(std::array{0, 1, 2, 3}, [&](int corner) {
    const Ray ray = ray_at(view, beside(landing.row, rays.rows, geometry.rows, corner / 2),
                           beside(landing.col, rays.cols, geometry.cols, corner % 2));
    const Vec3 miss = to_vector(ray.origin) + center[ray.axis] * to_vector(ray.slope) - voxel;
    return std::max({std::abs(miss.x), std::abs(miss.y), std::abs(miss.z)}) <= kFurthestMiss;
  });
}

// If `voxel` lies inside the beam and no ray reaches it, the spacing of the pixels there.
template <class View>
std::optional<Spacing> gap_at(const std::vector<View>& views, const std::vector<Perspective>& perspectives,
                              const Geometry& geometry, Supersampling rays, Vec3 voxel) {
  Spacing spacing;
  int containing = 0;
  for (std::size_t view = 0; view < views.size(); ++view) {
    const Landing landing = landing_of(perspectives[view], voxel.x, voxel.y, voxel.z);
    const double rows_inside = 0.5 * geometry.rows - std::abs(landing.row - 0.5 * (geometry.rows - 1));
    const double cols_inside = 0.5 * geometry.cols - std::abs(landing.col - 0.5 * (geometry.cols - 1));
    if (!(landing.weight > 0 && rows_inside > 0 && cols_inside > 0)) continue;
    if (is_hit(views[view], geometry, rays, landing, voxel)) return std::nullopt;
    const Spacing here = spacing_at(views[view], landing.row, landing.col, voxel);
    const bool is_cut_by_the_edge =
        cols_inside * here.cols < 0.49 || (!geometry.planar && rows_inside * here.rows < 0.49);
    if (is_cut_by_the_edge) continue;
    spacing = {geometry.planar ? 0 : here.rows, here.cols};
    ++containing;
  }
  if (containing < std::min(kRimViews, (geometry.views() + 1) / 2)) return std::nullopt;
  return spacing;
}

// Runs of voxels through the middle, where the gaps of a turning beam line up, and voxels scattered over the grid.
std::vector<Vec3> probes_of(const int (&size)[3]) {
  std::vector<Vec3> probes;
  for (int axis = 0; axis < 3; ++axis) {
    int voxel[3] = {size[0] / 2, size[1] / 2, size[2] / 2};
    const int count = std::min(size[axis], kProbesOnALine);
    for (int step = 0; step < count; ++step) {
      voxel[axis] = (size[axis] - count) / 2 + step;
      probes.push_back({1. * voxel[0], 1. * voxel[1], 1. * voxel[2]});
    }
  }
  // The powers of the root of x^4 = x + 1 step evenly through a cube.
  constexpr double kStep = 1 / 1.2207440846057595;
  for (int probe = 0; probe < kScatteredProbes; ++probe) {
    const auto along = [&](double step, int axis) {
      return std::floor((probe * step - std::floor(probe * step)) * size[axis]);
    };
    probes.push_back({along(kStep, 0), along(kStep * kStep, 1), along(kStep * kStep * kStep, 2)});
  }
  return probes;
}

// Rays up to a quarter more than a voxel apart weigh the voxels about evenly.
int rays_across(double voxels) {
  return static_cast<int>(std::clamp(std::ceil(voxels - 0.25), 1., 1. * kMaxSupersampling));
}

[[noreturn]] void refuse_coarse_pixels(Spacing spacing) {
  refuse("The pixels measure ", std::max(spacing.rows, spacing.cols), " voxels, so voxels would go unseen even with ",
         kMaxSupersampling, " rays across each. Are voxel_size and pixel_size in the same unit? ",
         "If so, take larger voxels, or set supersampling to accept the gaps.");
}

template <class View>
Supersampling supersampling_of(const std::vector<View>& views, const Geometry& geometry) {
  if (std::ranges::all_of(views, [&](const View& view) { return has_close_rays(view, geometry); })) return 1;
  const auto& size = geometry.size;
  // No voxel can be skipped along an axis on which the grid has only one.
  const Vec3 axes{size[0] > 1 ? 1. : 0., size[1] > 1 ? 1. : 0., size[2] > 1 ? 1. : 0.};
  Spacing widest;
  double finest = std::numeric_limits<double>::infinity();
  std::vector<Perspective> perspectives;
  perspectives.reserve(views.size());
  for (const View& view : views) {
    const Spacing spacing =
        spacing_at(view, 0.5 * (geometry.rows - 1), 0.5 * (geometry.cols - 1), middle_of_grid(geometry), axes);
    widest = {std::max(widest.rows, spacing.rows), std::max(widest.cols, spacing.cols)};
    finest = std::min(finest, std::max(spacing.rows, spacing.cols));
    perspectives.push_back(perspective_of(view, geometry));
  }

  // The gap around an axis can be too small for any probe to find, so pixels that leave gaps in every view need none.
  // Those that no supersampling mends are left to the probes, since the grid may lie outside the beam altogether.
  const Supersampling even{rays_across(widest.rows), rays_across(widest.cols)};
  const bool has_gaps = finest > kWidestSpacing && finest <= kWidestSpacing * kMaxSupersampling;
  Supersampling rays = has_gaps ? even : Supersampling{1};
  for (const Vec3 voxel : probes_of(size)) {
    while (const std::optional<Spacing> gap = gap_at(views, perspectives, geometry, rays, voxel)) {
      if (finest > kWidestSpacing * kMaxSupersampling) refuse_coarse_pixels(*gap);
      if (rays == Supersampling{1} && rays != even) {
        rays = even;
        continue;
      }
      int& count = gap->rows / rays.rows > gap->cols / rays.cols ? rays.rows : rays.cols;
      if (count == kMaxSupersampling) refuse_coarse_pixels(*gap);
      ++count;
    }
  }
  return rays;
}

}  // namespace

Supersampling supersampling_for(const Geometry& pixels) {
  return pixels.visit([&](const auto& views) { return supersampling_of(views, pixels); });
}

}  // namespace raysum::detail
