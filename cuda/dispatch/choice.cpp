// Which kernels serve a geometry.
#include <algorithm>
#include <cmath>
#include <optional>

#include "cuda/dispatch/families.hpp"
#include "cuda/dispatch/fan_tiling.hpp"
#include "cuda/dispatch/stack_chunks.hpp"
#include "cuda/dispatch/stack_tiling.hpp"
#include "cuda/kernels/band.hpp"
#include "cuda/kernels/stack.hpp"
#include "src/geometry/ray_axes.hpp"

namespace raysum::detail::gpu {
namespace {

// With rays further than this factor from one per voxel, tiles are mostly empty and float32 positions too coarse.
constexpr double kMaxRaySpacing = 16;

// A few slices fill a whole group; past this size of a slice, that costs gigabytes.
constexpr Index kMaxPaddedSlice = Index{1} << 25;

// So many images would leave three quarters of the narrowest group empty.
constexpr Index kMaxLoneImages = kNarrowGroup / 4;

bool is_near_one(double spacing) {
  return std::abs(spacing) <= kMaxRaySpacing && std::abs(spacing) * kMaxRaySpacing >= 1;
}

// The upright kernels put rows or slices on the lanes of a warp.
constexpr int kMinUprightRun = 32;

// They count the elements of a packed plane or view in 32 bits.
constexpr Index kMaxUprightElements = Index{1} << 30;

// In voxels times rays per pixel times views. By estimate, these take a GPU about as long as the host needs for the
// launches that the next family adds.
constexpr double kMaxTinyUpdates = 2e6;
constexpr double kMaxSmallUpdates = 2e7;

bool is_direct(Operation operation, const PlanOptions& options) {
  if (operation != Operation::forward)
    return operation == Operation::squared_row_norms || operation == Operation::spreading;
  return options.family == Family::direct || options.load == Load::tiny;
}

bool may_be_tuned(Operation operation, const PlanOptions& options) {
  const bool is_small = options.load == Load::tiny || (options.load == Load::small && operation == Operation::forward);
  return !is_direct(operation, options) && !is_small && options.family != Family::direct &&
         options.family != Family::general && options.family != Family::shadow;
}

bool sharing_pays(const SliceStack& stack, bool batched) {
  const int slices = stack.size[2];
  return slices >= kNarrowGroup / 2 ||
         ((slices > 1 || batched) && Index{stack.size[0]} * stack.size[1] <= kMaxPaddedSlice);
}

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

std::optional<SliceStack> stack_to_use(const Geometry& geometry, Operation operation, const PlanOptions& options) {
  if (!may_be_tuned(operation, options) || options.family == Family::upright) return std::nullopt;
  std::optional<SliceStack> stack =
      geometry.cone.empty() ? as_slice_stack(geometry, operation) : as_fan_stack(geometry, operation);
  if (!stack || (options.family == Family::automatic && !sharing_pays(*stack, options.batched))) return std::nullopt;
  return has_fitting_rays(*stack, geometry) ? stack : std::nullopt;
}

bool upright_forward_fits(const Geometry& geometry, int axis) {
  const int longest = std::max(geometry.size[(axis + 1) % 3], geometry.size[(axis + 2) % 3]);
  return Index{longest + 2 * kBorder} * (geometry.size[axis] + 2 * kBorder) <= kMaxUprightElements;
}

bool upright_back_fits(const Geometry& geometry, int axis, Operation operation) {
  const Index rows = Index{geometry.rows} * geometry.subrows;
  const Index cols = Index{geometry.cols} * geometry.subcols;
  const Interval spacing = rows_per_slice(geometry, axis);
  // The interpolating weights are as narrow as a row, so they want finer positions than the adjoint's.
  const double most = operation == Operation::interpolating ? kMaxRaySpacing / 4 : kMaxRaySpacing;
  return rows > 1 && cols > 1 && is_near_one(spacing.low) && spacing.high <= most &&
         (rows + 4 * static_cast<Index>(kMaxRaySpacing) + 6) * cols <= kMaxUprightElements;
}

std::optional<int> upright_to_use(const Geometry& geometry, Operation operation, const PlanOptions& options) {
  if (!may_be_tuned(operation, options) || geometry.planar) return std::nullopt;
  const std::optional<int> axis = upright_axis(geometry);
  if (!axis) return std::nullopt;
  const bool forward = operation == Operation::forward;
  if (options.family != Family::upright && (forward ? geometry.rows : geometry.size[*axis]) < kMinUprightRun)
    return std::nullopt;
  return (forward ? upright_forward_fits(geometry, *axis) : upright_back_fits(geometry, *axis, operation))
             ? axis
             : std::nullopt;
}

bool may_stage_shadows(const Geometry& geometry, Operation operation, const PlanOptions& options) {
  const bool is_back = operation == Operation::adjoint || operation == Operation::interpolating;
  return is_back && !geometry.cone.empty() && (options.family == Family::shadow || may_be_tuned(operation, options));
}

std::optional<ShadowRoom> shadows_to_use(const Geometry& geometry, Operation operation, const PlanOptions& options) {
  if (!may_stage_shadows(geometry, operation, options) || geometry.planar) return std::nullopt;
  // One slice would leave seven eighths of each brick empty.
  if (geometry.size[2] == 1 && options.family != Family::shadow) return std::nullopt;
  return shadow_room(geometry, options.device);
}

std::optional<SliceStack> fan_image_to_use(const Geometry& geometry, Operation operation, const PlanOptions& options) {
  if (!may_stage_shadows(geometry, operation, options)) return std::nullopt;
  std::optional<SliceStack> stack = as_fan_stack(geometry, operation);
  return stack && has_fitting_rays(*stack, geometry) ? stack : std::nullopt;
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
  const bool wanted = options.precision == Precision::fast || options.family >= Family::stack_tensor;
  if (!options.device.tensor_cores || options.family == Family::stack_float32 || !wanted) return Product::float32;
  const bool can =
      options.device.warpgroups && StackVariant{Product::warpgroup}.shared_bytes() <= options.device.shared_bytes;
  if (!can || options.family == Family::stack_tensor || !stack.fans.empty()) return Product::warp;
  const bool may_be_wide = options.batched || suits_groups_of(kWideGroup, stack.size[2]);
  return (may_be_wide && warpgroup_pays(stack, operation)) || options.family == Family::stack_warpgroup
             ? Product::warpgroup
             : Product::warp;
}

// A family, with what was found out on the way to it.
struct Choice {
  Family family;
  std::optional<SliceStack> stack{};
  Product product{};
  std::optional<int> upright{};
  ShadowRoom shadows{};
};

Choice choose(const Geometry& rays, Operation operation, const PlanOptions& options) {
  if (is_direct(operation, options)) return {Family::direct};
  if (std::optional<SliceStack> stack = stack_to_use(rays, operation, options)) {
    const Product product = product_for(*stack, operation, options);
    const Family on_tensor_cores = product == Product::warp ? Family::stack_tensor : Family::stack_warpgroup;
    return {product == Product::float32 ? Family::stack_float32 : on_tensor_cores, std::move(stack), product};
  }
  if (const std::optional<int> axis = upright_to_use(rays, operation, options))
    return {.family = Family::upright, .upright = axis};
  if (const std::optional<ShadowRoom> room = shadows_to_use(rays, operation, options))
    return {.family = Family::shadow, .shadows = *room};
  if (std::optional<SliceStack> fans = fan_image_to_use(rays, operation, options))
    return {Family::shadow, std::move(fans)};
  return {Family::general};
}

}  // namespace

Load load_of(const Geometry& geometry, Index batch) {
  const double voxels = static_cast<double>(geometry.size[0]) * geometry.size[1] * geometry.size[2];
  const double steps = static_cast<double>(geometry.rows) * geometry.cols * std::ranges::max(geometry.size);
  const double updates =
      std::max(voxels, steps) * geometry.subrows * geometry.subcols * geometry.views() * static_cast<double>(batch);
  if (updates > kMaxSmallUpdates) return Load::large;
  return updates > kMaxTinyUpdates || std::ranges::max(geometry.size) > kMaxBandPlanes ? Load::small : Load::tiny;
}

bool is_batched(const Geometry& geometry, Index batch) {
  return batch > (geometry.planar && geometry.subcols == 1 ? kMaxLoneImages : 1);
}

Family choose_family(const Geometry& geometry, Operation operation, const PlanOptions& options) {
  if (is_direct(operation, options)) return Family::direct;  // spares a tiny call the copy of its geometry
  return choose(geometry_for(operation, geometry), operation, options).family;
}

std::string family_name(Family family) {
  if (family == Family::stack_warpgroup) return "slice-sharing warpgroup";
  if (family == Family::stack_tensor) return "slice-sharing tensor-core";
  if (family == Family::stack_float32) return "slice-sharing float32";
  if (family == Family::direct) return "direct";
  if (family == Family::shadow) return "shadow";
  return family == Family::upright ? "upright" : "general";
}

std::unique_ptr<Plan> make_plan(const Geometry& geometry, Operation operation, const PlanOptions& options) {
  const Geometry rays = geometry_for(operation, geometry);
  const bool forward = operation == Operation::forward;
  Choice choice = choose(rays, operation, options);
  if (choice.family == Family::shadow) {
    return choice.stack ? make_fan_image_plan(rays, std::move(*choice.stack), operation, options)
                        : make_shadow_back_plan(rays, choice.shadows, operation, options);
  }
  if (choice.stack) {
    return forward ? make_stack_forward_plan(std::move(*choice.stack), choice.product, options)
                   : make_stack_back_plan(std::move(*choice.stack), operation, choice.product, options);
  }
  if (choice.family == Family::direct) return make_pixel_plan(rays, operation, options);
  if (forward) return make_band_plan(rays, choice.upright, options);
  if (choice.upright) return make_upright_back_plan(rays, *choice.upright, operation, options);
  return make_general_back_plan(rays, operation, options);
}

}  // namespace raysum::detail::gpu
