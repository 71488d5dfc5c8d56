// The upright family serves detectors whose columns follow an axis of the grid, as in circular and helical cone beams.
#include <algorithm>

#include "cuda/families/common/band_forward_plan.hpp"
#include "cuda/families/common/ray_spacing.hpp"
#include "cuda/families/families.hpp"
#include "cuda/families/upright/back_plan.hpp"
#include "cuda/families/upright/kernels.hpp"
#include "src/geometry/ray_axes.hpp"

namespace raysum::detail::gpu {
namespace {

// The upright kernels put rows or slices on the lanes of a warp.
constexpr int kMinUprightRun = 32;

// They count the elements of a packed plane or view in 32 bits.
constexpr Index kMaxUprightElements = Index{1} << 30;

bool forward_fits(const Geometry& geometry, int axis) {
  const int longest = std::max(geometry.size[(axis + 1) % 3], geometry.size[(axis + 2) % 3]);
  return Index{longest + 2 * kBorder} * (geometry.size[axis] + 2 * kBorder) <= kMaxUprightElements;
}

bool back_fits(const Geometry& geometry, int axis, Operation operation) {
  const Index rows = Index{geometry.rows} * geometry.subrows;
  const Index cols = Index{geometry.cols} * geometry.subcols;
  const Interval spacing = rows_per_slice(geometry, axis);
  // The interpolating weights are as narrow as a row, so they want finer positions than the adjoint's.
  const double most = operation == Operation::interpolating ? kMaxRaySpacing / 4 : kMaxRaySpacing;
  return rows > 1 && cols > 1 && is_near_one(spacing.low) && spacing.high <= most &&
         (rows + 4 * static_cast<Index>(kMaxRaySpacing) + 6) * cols <= kMaxUprightElements;
}

std::unique_ptr<Plan> make_forward_plan(const Geometry& geometry, int axis, const PlanOptions& options) {
  return geometry.visit([&]<class View>(const std::vector<View>& rays) -> std::unique_ptr<Plan> {
    const BandKernel<View> kernel{.with_offsets = [](bool /*wide*/) { return upright_forward_kernel<View>(); },
                                  .warp_rays = kUprightRun,
                                  .shared_bytes = kUprightForwardSharedBytes};
    return std::make_unique<BandForwardPlan<View>>(geometry, rays, axis, kernel, options);
  });
}

std::optional<Offer> offer(const Geometry& geometry, Operation operation, const PlanOptions& options) {
  const std::optional<int> axis = geometry.planar ? std::nullopt : upright_axis(geometry);
  if (!axis) return std::nullopt;
  const bool forward = operation == Operation::forward;
  const bool fills_warps = (forward ? geometry.rows : geometry.size[*axis]) >= kMinUprightRun;
  if (!fills_warps && options.forced != "upright") return std::nullopt;
  if (!(forward ? forward_fits(geometry, *axis) : back_fits(geometry, *axis, operation))) return std::nullopt;
  const auto make_plan = [&geometry, operation, &options, forward, axis = *axis] {
    return forward ? make_forward_plan(geometry, axis, options)
                   : make_upright_back_plan(geometry, axis, operation, options);
  };
  return Offer{.name = "upright", .make_plan = make_plan, .slices_at_once = kUprightRun};
}

std::vector<KernelInfo> kernels(const DeviceLimits& /*device*/) {
  return {
      upright_forward_kernel<ParallelRays>(), upright_forward_kernel<ConeRays>(), pack_columns_kernel<ParallelRays>(),
      pack_columns_kernel<ConeRays>(),        upright_back_kernel(false),         upright_back_kernel(true)};
}

}  // namespace

const Family kUpright{.offer = offer, .kernels = kernels, .switches = {"upright"}};

}  // namespace raysum::detail::gpu
