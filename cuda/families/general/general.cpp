// The general family serves the forward and the two back projections of any geometry.
#include <algorithm>
#include <cmath>

#include "cuda/families/common/band_forward_plan.hpp"
#include "cuda/families/common/brick_plan.hpp"
#include "cuda/families/families.hpp"
#include "cuda/families/general/kernels.hpp"

namespace raysum::detail::gpu {
namespace {

// Whether float32 positions within a brick give every weight to a few millionths.
bool float_suffices(const Footprint<double>& f, BrickShape brick) {
  const auto extent = [&](const DetectorAxis<double>& axis) {
    return 1 + std::max({brick.x * std::abs(axis.per_voxel[0]), brick.y * std::abs(axis.per_voxel[1]),
                         brick.z * std::abs(axis.per_voxel[2])});
  };
  const double cols = extent(f.col);
  const double rows = extent(f.row);
  const double in_hats = std::max(cols * std::abs(f.a_col) + rows * std::abs(f.a_row),
                                  cols * std::abs(f.b_col) + rows * std::abs(f.b_row));
  return in_hats < 256 && std::max(cols, rows) < 4096;
}

ParallelVariant variant_for(const Geometry& geometry, const std::vector<Footprint<double>>& views) {
  const auto suffices = [&](ParallelVariant variant) {
    return std::ranges::all_of(views,
                               [&](const Footprint<double>& f) { return float_suffices(f, parallel_brick(variant)); });
  };
  const auto is_level = [](const Footprint<double>& f) {
    return f.row.per_voxel[0] == 0 && f.row.per_voxel[1] == 0 && f.a_row == 0 && f.b_col == 0;
  };
  if (geometry.size[2] == 1 && geometry.rows * geometry.subrows == 1 && std::ranges::all_of(views, is_level) &&
      suffices(ParallelVariant::one_row))
    return ParallelVariant::one_row;
  return suffices(ParallelVariant::usual) ? ParallelVariant::usual : ParallelVariant::in_double;
}

std::unique_ptr<Plan> make_forward_plan(const Geometry& geometry, const PlanOptions& options) {
  return geometry.visit([&]<class View>(const std::vector<View>& rays) -> std::unique_ptr<Plan> {
    const BandKernel<View> kernel{.with_offsets = general_forward_kernel<View>, .warp_rays = 32, .shared_bytes = 0};
    return std::make_unique<BandForwardPlan<View>>(geometry, rays, std::nullopt, kernel, options);
  });
}

std::unique_ptr<Plan> make_back_plan(const Geometry& geometry, Operation operation, const PlanOptions& options) {
  if (!geometry.cone.empty()) {
    return std::make_unique<BrickPlan<ConeRays>>(geometry, geometry.cone,
                                                 cone_back_kernel(operation == Operation::interpolating),
                                                 cone_brick(geometry.size[2]), kConeSharedBytes, options);
  }
  std::vector<Footprint<double>> views;
  views.reserve(geometry.parallel.size());
  for (const ParallelRays& view : geometry.parallel) views.push_back(footprint(view, operation));
  const ParallelVariant variant = options.load == Load::tiny ? ParallelVariant::tiny : variant_for(geometry, views);
  return std::make_unique<BrickPlan<Footprint<double>>>(geometry, views, parallel_back_kernel(variant),
                                                        parallel_brick(variant), kParallelSharedBytes, options);
}

std::optional<Offer> offer(const Geometry& geometry, Operation operation, const PlanOptions& options) {
  const auto make_plan = [&geometry, operation, &options] {
    return operation == Operation::forward ? make_forward_plan(geometry, options)
                                           : make_back_plan(geometry, operation, options);
  };
  Offer offer{.name = "general", .make_plan = make_plan};
  if (operation == Operation::adjoint && !geometry.cone.empty()) offer.updates_per_second = 4e10;
  return offer;
}

std::vector<KernelInfo> kernels(const DeviceLimits& /*device*/) {
  std::vector<KernelInfo> all{cone_back_kernel(false), cone_back_kernel(true)};
  for (const bool wide : {false, true})
    all.insert(all.end(), {general_forward_kernel<ParallelRays>(wide), general_forward_kernel<ConeRays>(wide)});
  for (const ParallelVariant variant :
       {ParallelVariant::usual, ParallelVariant::tiny, ParallelVariant::one_row, ParallelVariant::in_double})
    all.push_back(parallel_back_kernel(variant));
  return all;
}

}  // namespace

const Family kGeneral{.offer = offer, .kernels = kernels, .switches = {"general"}, .is_tuned = false};

}  // namespace raysum::detail::gpu
