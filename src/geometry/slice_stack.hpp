// Slice stacks: geometries in which every slice is projected by the same 2D matrix. The slice-sharing kernels serve
// them.
//
// That holds when the rays and one detector axis lie in the slices, and the other detector axis crosses them.
// Here the first is called "columns" and the second "rows", whichever they are on the real detector.
#pragma once

#include <optional>
#include <vector>

#include "src/geometry/geometry.hpp"
#include "src/support/strided.hpp"

namespace raysum::detail {

/// One view of a slice stack, on the supersampled detector. Within a slice, axis 0 is its "x" and axis 1 its "y".
///
/// Ray (i, j) has, for the voxel at position q of plane p of slice k, the weight
/// `weight * hat((origin + j spacing + p slope - q) / width) * hat((row_origin + i row_spacing - k) / row_width)`.
/// The widths are 1, except in the interpolating back projection, where they are those of a pixel.
struct StackView {
  double origin, spacing, slope, width;
  double row_origin, row_spacing, row_width;
  double weight;
  int axis;  ///< The dominant axis, along which p counts.
};

struct SliceStack {
  int world_axis[3] = {};   ///< Of the slices' x, their y, and the axis across them.
  int size[3] = {};         ///< Voxels along the same three.
  bool transposed = false;  ///< Whether the columns here are the detector's rows.
  int rows = 0;             ///< Pixels.
  int cols = 0;
  int subrows = 1;  ///< Rays per pixel.
  int subcols = 1;
  std::vector<StackView> views;
  std::vector<ConeRays> fans;  ///< The views of a 2D fan beam. `views` then has only rows and weights.

  /// The volume as (batch, slice, y, x).
  template <class T>
  [[nodiscard]] Strided<T> volume(const Strided<T>& array) const {
    return array.permuted(array_axis(world_axis[2]), array_axis(world_axis[1]), array_axis(world_axis[0]));
  }

  /// The projections as (batch, view, row, column).
  template <class T>
  [[nodiscard]] Strided<T> projections(const Strided<T>& array) const {
    return transposed ? array.permuted(1, 3, 2) : array;
  }
};

/// The stack that `geometry` is, if any, judged from its vectors. Pass `geometry_for(operation, ...)`.
/// Under the footprint model it is none, since a row then reaches several slices.
std::optional<SliceStack> as_slice_stack(const Geometry& geometry, Operation operation);

}  // namespace raysum::detail
