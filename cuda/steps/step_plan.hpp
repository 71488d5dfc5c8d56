#pragma once

#include "cuda/support/plan.hpp"

namespace raysum::detail::gpu {

/// Refers to its arguments, and takes no operands. It writes `step_blocks(step)` sums for each member, if any.
std::unique_ptr<Plan> make_step_plan(const VectorStep& step, std::span<const Factors> factors, Sums* sums);
int step_blocks(const VectorStep& step);

}  // namespace raysum::detail::gpu
