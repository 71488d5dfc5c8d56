// The plans that `make_plan` chooses from.
#pragma once

#include "cuda/dispatch/plan.hpp"
#include "cuda/kernels/general.hpp"
#include "cuda/kernels/stack.hpp"
#include "src/geometry/slice_stack.hpp"

namespace raysum::detail::gpu {

std::unique_ptr<Plan> make_stack_forward_plan(SliceStack stack, Product product, const PlanOptions& options);
std::unique_ptr<Plan> make_stack_back_plan(SliceStack stack, Operation operation, Product product,
                                           const PlanOptions& options);
/// The general forward projection, or with an `upright` axis the upright one.
std::unique_ptr<Plan> make_band_plan(const Geometry& geometry, std::optional<int> upright, const PlanOptions& options);
std::unique_ptr<Plan> make_upright_back_plan(const Geometry& geometry, int upright, Operation operation,
                                             const PlanOptions& options);
std::unique_ptr<Plan> make_general_back_plan(const Geometry& geometry, Operation operation, const PlanOptions& options);
/// Empty unless the cone beam suits the kernel that stages shadows.
std::optional<ShadowRoom> shadow_room(const Geometry& geometry, const DeviceLimits& device);
std::unique_ptr<Plan> make_shadow_back_plan(const Geometry& geometry, ShadowRoom room, Operation operation,
                                            const PlanOptions& options);
std::unique_ptr<Plan> make_fan_image_plan(const Geometry& geometry, SliceStack stack, Operation operation,
                                          const PlanOptions& options);
std::unique_ptr<Plan> make_pixel_plan(const Geometry& geometry, Operation operation, const PlanOptions& options);

std::unique_ptr<Plan> make_short_filter_plan(const RowFilter& filter);

}  // namespace raysum::detail::gpu
