#pragma once

#include <memory>

#include "cuda/support/plan.hpp"

namespace raysum::detail::gpu::footprints {

/// What does step 1.
enum class Overlapper { plain, tensor, hopper };

/// For a projection or a back projection of either kind.
std::unique_ptr<Plan> make_footprint_plan(const Geometry& geometry, Operation operation, Overlapper overlapper,
                                          const PlanOptions& options);

/// See `Offer::raise_least_bytes`.
void raise_least_bytes(const Geometry& geometry, Traits& traits);

}  // namespace raysum::detail::gpu::footprints
