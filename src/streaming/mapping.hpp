// What is split: a projection in either direction, with the filter of FBP on the side of the projections.
#pragma once

#include <array>
#include <functional>

#include "src/backend/backend.hpp"
#include "src/geometry/region.hpp"

namespace raysum::detail {

struct Mapping {
  SharedGeometry geometry;
  Operation operation;

  /// Between the caller's projections and those of the geometry, whose lines may be longer. It takes whole lines.
  SharedRowFilter filter{};

  /// With a filter, the geometry has this many copies of the first filtered line before it, and of the last after it.
  std::array<Index, 2> repeats{};

  [[nodiscard]] bool is_back() const {
    return operation == Operation::adjoint || operation == Operation::interpolating;
  }
  [[nodiscard]] bool has_input() const { return operation != Operation::squared_row_norms; }

  /// The axis of the projections along which the filter runs.
  [[nodiscard]] int line_axis() const { return filter->layout.transposed ? 2 : 3; }

  /// The axis of the projections that counts the lines.
  [[nodiscard]] int stack_axis() const { return filter->layout.transposed ? 3 : 2; }

  [[nodiscard]] Extents volume(Index members) const;
  [[nodiscard]] Extents projections(Index members) const;
  [[nodiscard]] Extents input(Index members) const { return is_back() ? projections(members) : volume(members); }
  [[nodiscard]] Extents output(Index members) const { return is_back() ? volume(members) : projections(members); }

  /// Voxels times views, times the rays of a pixel or the points of a voxel.
  [[nodiscard]] double updates(Index members) const;

  /// The pixels of the geometry that belong to these of the caller's.
  [[nodiscard]] Region filtered(const Region& pixels) const;

  /// The caller's pixels that these of the geometry are made from.
  [[nodiscard]] Region measured(const Region& lines) const;

  /// The elements that the filter needs for that many of the caller's, if they lie in so many images. 0 without a
  /// filter.
  [[nodiscard]] Index filtered_size(Index elements, Index images) const;

  /// Between two regions that are not empty. Whole ones keep the geometry, and so what a back end has prepared for it.
  [[nodiscard]] Mapping piece(const Region& voxels, const Region& pixels) const;
};

/// A mapping that is ready to run. One whose filter comes last cannot accumulate.
using Apply = std::function<void(const Input& input, const Output& output, bool accumulate)>;
using Prepare = std::function<Apply(const Mapping&)>;

/// Where a piece stands among those that add up to one output.
struct Turn {
  bool is_first = true;
  bool is_last = true;
};

/// As steps of a job, in whose memory the arrays lie. `filtered` has room for `filtered_size` of the projections.
/// Several points in a voxel take a projection each.
void apply_mapping(Job& job, const Mapping& mapping, const Input& input, const Output& output, bool accumulate,
                   float* filtered, Turn turn = {});

}  // namespace raysum::detail
