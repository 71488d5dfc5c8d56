// The footprint family projects every geometry under the footprint model. The row norms have their own family.
#include "cuda/families/families.hpp"
#include "cuda/families/footprint/kernels.hpp"
#include "cuda/families/footprint/plan.hpp"
#include "cuda/families/footprint/sharing_plan.hpp"

namespace raysum::detail::gpu {
namespace {

using namespace footprints;

bool has_hopper_kernels(const DeviceLimits& device) {
  return device.warpgroups && device.shared_bytes >= kHopperSharedBytes;
}

Overlapper overlapper_for(const PlanOptions& options) {
  const bool is_asked_for = options.forced == "tensor" || options.forced == "warpgroup";
  const bool pays = options.forced.empty() && options.precision == Precision::fast && options.load == Load::large;
  if (!is_asked_for && !pays) return Overlapper::plain;
  return options.forced != "tensor" && has_hopper_kernels(options.device) ? Overlapper::hopper : Overlapper::tensor;
}

// The sharing plan takes one member at a time, and its launches alone take as long as this many updates.
bool is_batch_of_small_members(const Geometry& geometry, const PlanOptions& options) {
  return options.batched && static_cast<double>(geometry.voxels()) * geometry.views() < 5e8;
}

std::optional<Offer> offer(const Geometry& geometry, Operation operation, const PlanOptions& options) {
  if (geometry.model() != Model::footprint) return std::nullopt;
  const Overlapper overlapper = overlapper_for(options);
  const bool shares = options.load == Load::large && options.forced != "general" &&
                      !is_batch_of_small_members(geometry, options) && runs_within_slices(geometry);
  const auto named = [&](const char* name, double updates_per_second) {
    const auto make_plan = [&geometry, operation, overlapper, shares, &options] {
      std::unique_ptr<Plan> plan = shares ? make_sharing_plan(geometry, operation, options) : nullptr;
      return plan ? std::move(plan) : make_footprint_plan(geometry, operation, overlapper, options);
    };
    return Offer{name, make_plan, updates_per_second, kSide, raise_least_bytes};
  };
  if (shares) return named("footprint slice-sharing", 5e12);
  if (overlapper == Overlapper::hopper) return named("footprint warpgroup", 3e12);
  return overlapper == Overlapper::tensor ? named("footprint tensor-core", 1.5e12) : named("footprint float32", 1.5e11);
}

std::vector<KernelInfo> kernels(const DeviceLimits& device) {
  std::vector<KernelInfo> all{survey_kernel(), clear_kernel(), cells_to_pixels_kernel()};
  for (const Storage storage : {Storage::halves, Storage::floats, Storage::rows})
    all.push_back(pixels_to_cells_kernel(storage));
  for (const bool either : {false, true}) {
    all.insert(all.end(), {pack_planes_kernel(either), plain_overlap_kernel(either, false),
                           plain_overlap_kernel(either, true), tensor_overlap_kernel(either)});
    if (has_hopper_kernels(device)) all.push_back(hopper_overlap_kernel(either));
  }
  return all;
}

}  // namespace

const Family kFootprint{.offer = offer, .kernels = kernels, .is_tuned = false};

}  // namespace raysum::detail::gpu
