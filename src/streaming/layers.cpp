#include "src/streaming/layers.hpp"

#include <cmath>

#include "src/geometry/slice_stack.hpp"

namespace raysum::detail {
namespace {

Layers layers_of(const SliceStack& stack) {
  Layers layers{array_axis(stack.world_axis[2]), stack.transposed ? 3 : 2, true, 0, 0};
  const auto count = static_cast<double>(stack.views.size() * stack.subrows);
  for (const StackView& view : stack.views) {
    layers.first_row += (0.5 - (0.5 + view.row_origin) / view.row_spacing) / count;
    layers.rows_per_slice += 1 / view.row_spacing / count;
  }
  return layers;
}

// The mean cosine between a world axis and the direction in which the rows, or the columns, are counted.
double mean_cosine(const Geometry& geometry, int detector_axis, int world_axis) {
  return geometry.visit([&](const auto& views) {
    double sum = 0;
    for (const auto& view : views) {
      const Perspective seen = perspective_of(view, geometry);
      const double(&rising)[3] = (detector_axis == 2 ? seen.height : seen.across).per_voxel;
      sum += rising[world_axis] / std::hypot(rising[0], rising[1], rising[2]);
    }
    return sum / geometry.views();
  });
}

}  // namespace

Layers layers_of(const Mapping& mapping) {
  const Geometry& geometry = *mapping.geometry;
  if (geometry.planar) return {.share_weights = true};
  const auto is_allowed = [&](int detector_axis) { return !mapping.filter || detector_axis != mapping.line_axis(); };
  if (const std::optional<SliceStack> stack = as_slice_stack(geometry, Operation::forward)) {
    if (const Layers layers = layers_of(*stack); is_allowed(layers.detector_axis)) return layers;
  }
  constexpr double kClearlyBetter = 1.05;  // so that rows and z win a draw
  Layers best;
  double most = -1;
  for (const int detector_axis : {2, 3}) {
    for (int axis = 2; axis >= 0 && is_allowed(detector_axis); --axis) {
      const double cosine = mean_cosine(geometry, detector_axis, axis);
      if (std::abs(cosine) <= kClearlyBetter * most) continue;
      most = std::abs(cosine);
      const double rows = detector_axis == 2 ? geometry.rows : geometry.cols;
      best = {array_axis(axis), detector_axis, false, cosine < 0 ? rows : 0,
              (cosine < 0 ? -rows : rows) / geometry.size[axis]};
    }
  }
  return best;
}

}  // namespace raysum::detail
