#include "src/geometry/slice_stack.hpp"

#include <algorithm>
#include <cmath>

namespace raysum::detail {
namespace {

// Rounding in the lowering must not leak one slice into the next, which may be 1e12 times larger or hold a NaN.
double snapped(double value) {
  const double whole = std::round(value);
  return std::abs(value - whole) < 1e-11 && whole != 0 ? whole : value;
}

double snapped_origin(double value) { return std::abs(value) < 1e-11 ? 0 : snapped(value); }

std::optional<SliceStack> stack_along(const Geometry& geometry, Operation operation, int across, bool transposed) {
  SliceStack stack{.world_axis = {across == 0 ? 1 : 0, across == 2 ? 1 : 2, across},
                   .transposed = transposed,
                   .rows = transposed ? geometry.cols : geometry.rows,
                   .cols = transposed ? geometry.rows : geometry.cols,
                   .subrows = transposed ? geometry.subcols : geometry.subrows,
                   .subcols = transposed ? geometry.subrows : geometry.subcols,
                   .views = {},
                   .fans = {}};
  for (int axis = 0; axis < 3; ++axis) stack.size[axis] = geometry.size[stack.world_axis[axis]];
  const bool interpolating = operation == Operation::interpolating;
  for (const ParallelRays& view : geometry.parallel) {
    if (view.axis == across) return std::nullopt;
    const int q = 3 - across - view.axis;
    const double(&column)[3] = transposed ? view.v : view.u;
    const double(&row)[3] = transposed ? view.u : view.v;
    const double shift = std::max({std::abs(view.slope[across]) * geometry.size[view.axis],
                                   std::abs(column[across]) * stack.cols * stack.subcols,
                                   std::abs(row[q]) * stack.rows * stack.subrows});
    if (shift > kMaxRayShift * std::min({1., std::abs(column[q]), std::abs(row[across])})) return std::nullopt;
    const double row_spacing = snapped(row[across]);
    stack.views.push_back({.origin = view.origin[q],
                           .spacing = column[q],
                           .slope = view.slope[q],
                           .width = interpolating ? std::abs(column[q]) : 1,
                           .row_origin = snapped_origin(view.origin[across]),
                           .row_spacing = row_spacing,
                           .row_width = interpolating ? std::abs(row_spacing) : 1,
                           .weight = interpolating ? view.interpolating_weight : view.weight,
                           .axis = view.axis == stack.world_axis[0] ? 0 : 1});
  }
  return stack;
}

}  // namespace

std::optional<SliceStack> as_slice_stack(const Geometry& geometry, Operation operation) {
  if (geometry.parallel.empty() || geometry.model() != Model::joseph) return std::nullopt;
  for (const int across : {2, 1, 0}) {
    for (const bool transposed : {false, true}) {
      if (auto stack = stack_along(geometry, operation, across, transposed)) return stack;
    }
  }
  return std::nullopt;
}

}  // namespace raysum::detail
