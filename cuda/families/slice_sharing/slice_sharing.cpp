// The slice-sharing family serves slice stacks, and batches of 2D images under a parallel or a fan beam.
#include <utility>

#include "cuda/families/families.hpp"
#include "cuda/families/slice_sharing/chunks.hpp"
#include "cuda/families/slice_sharing/fan_tiling.hpp"
#include "cuda/families/slice_sharing/plans.hpp"

namespace raysum::detail::gpu {
namespace {

// A few slices fill a whole group; past this size of a slice, that costs gigabytes.
constexpr Index kMaxPaddedSlice = Index{1} << 25;

bool sharing_pays(const SliceStack& stack, bool batched) {
  const int slices = stack.size[2];
  return slices >= kNarrowGroup / 2 ||
         ((slices > 1 || batched) && Index{stack.size[0]} * stack.size[1] <= kMaxPaddedSlice);
}

// Pixels finer than the voxels can take more combs of a warpgroup than of a warp, whose steps take a third longer.
bool warpgroup_pays(const SliceStack& stack, Operation operation) {
  if (operation == Operation::forward) return true;
  double saved = 0;
  for (const StackView& view : stack.views)
    saved += 1.33 * comb_stride(view, Product::warp) - comb_stride(view, Product::warpgroup);
  return saved > 0;
}

Product product_for(const SliceStack& stack, Operation operation, const PlanOptions& options) {
  const bool wanted = options.precision == Precision::fast || !options.forced.empty();
  if (!options.device.tensor_cores || options.forced == "float32" || !wanted) return Product::float32;
  const bool can =
      options.device.warpgroups && SharingVariant{Product::warpgroup}.shared_bytes() <= options.device.shared_bytes;
  if (!can || options.forced == "tensor" || !stack.fans.empty()) return Product::warp;
  const bool may_be_wide = options.batched || suits_groups_of(kWideGroup, stack.size[2]);
  return (may_be_wide && warpgroup_pays(stack, operation)) || options.forced == "warpgroup" ? Product::warpgroup
                                                                                            : Product::warp;
}

std::optional<Offer> offer(const Geometry& geometry, Operation operation, const PlanOptions& options) {
  std::optional<SliceStack> stack =
      geometry.cone.empty() ? as_slice_stack(geometry, operation) : as_fan_stack(geometry, operation);
  if (!stack || (options.forced.empty() && !sharing_pays(*stack, options.batched))) return std::nullopt;
  if (!has_fitting_rays(*stack, geometry)) return std::nullopt;
  const Product product = product_for(*stack, operation, options);
  auto make_plan = [stack = std::move(*stack), operation, product, &options]() mutable {
    return operation == Operation::forward ? make_sharing_forward_plan(std::move(stack), product, options)
                                           : make_sharing_back_plan(std::move(stack), operation, product, options);
  };
  if (product == Product::warpgroup) return Offer{"slice-sharing warpgroup", std::move(make_plan), 9e12, kWideGroup};
  if (product == Product::warp) return Offer{"slice-sharing tensor-core", std::move(make_plan), 7e12, kWideGroup};
  return Offer{"slice-sharing float32", std::move(make_plan), 4e12, kWideGroup};
}

std::vector<KernelInfo> kernels(const DeviceLimits& device) {
  std::vector<KernelInfo> all{pack_slices_kernel(kWideGroup), pack_slices_kernel(kNarrowGroup), unpack_slices_kernel()};
  for (const StageSize stage : kStageSizes) {
    for (const Product product : {Product::warp, Product::float32}) {
      const SharingVariant variant{product, stage};
      all.insert(all.end(),
                 {sharing_forward_kernel<Bundle>(variant), sharing_forward_kernel<Sweep>(variant),
                  sharing_back_kernel(variant), fan_back_kernel(variant, false), fan_back_kernel(variant, true)});
    }
  }
  if (device.warpgroups) all.insert(all.end(), {warpgroup_forward_kernel(), warpgroup_back_kernel()});
  return all;
}

}  // namespace

const Family kSliceSharing{.offer = offer, .kernels = kernels, .switches = {"float32", "tensor", "warpgroup"}};

}  // namespace raysum::detail::gpu
