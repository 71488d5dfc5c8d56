#pragma once

#include "cuda/families/slice_sharing/kernels.hpp"
#include "cuda/support/plan.hpp"
#include "src/geometry/slice_stack.hpp"

namespace raysum::detail::gpu {

std::unique_ptr<Plan> make_sharing_forward_plan(SliceStack stack, Product product, const PlanOptions& options);
std::unique_ptr<Plan> make_sharing_back_plan(SliceStack stack, Operation operation, Product product,
                                             const PlanOptions& options);

}  // namespace raysum::detail::gpu
