// Which kernels serve a geometry.
#pragma once

#include <string_view>

#include "cuda/families/families.hpp"

namespace raysum::detail::gpu {

Load load_of(const Geometry& geometry, Index batch);

/// Whether a batch has enough items to share their weights. A few 2D images are faster each on its own.
bool is_batched(const Geometry& geometry, Index batch);

/// `PlanOptions::piece_bytes` where memory is ample.
Index ample_piece_bytes(const Geometry& geometry);

/// `PlanOptions::forced` for a value of RAYSUM_KERNELS. The result outlives `value`. Refuses what no family knows.
std::string_view forced_by(std::string_view value);

/// The offer that `make_plan` would take. Its own `make_plan` is empty.
Offer chosen_offer(const Geometry& geometry, Operation operation, const PlanOptions& options);

std::unique_ptr<Plan> make_plan(const Geometry& geometry, Operation operation, const PlanOptions& options);

}  // namespace raysum::detail::gpu
