#pragma once

#include "src/streaming/mapping.hpp"

namespace raysum::detail {

/// The axes of the volume and of the detector that follow the rotation axis, or come nearest to it. Cuts across them
/// cross the fewest rays. They are axes of a `Strided` array, whose elements are called slices and rows here.
struct Layers {
  int volume_axis = 1;
  int detector_axis = 2;
  bool share_weights = false;  ///< True for the slices of a `SliceStack`, and for the members of a 2D batch.

  /// Where the edge before slice k lands among the edges of the rows, as `first_row + k rows_per_slice`. Unless the
  /// layers share weights, that merely stretches the volume over the detector.
  double first_row = 0;
  double rows_per_slice = 1;
};

/// If the mapping has a filter, the layers are chosen so that no line of the filter is cut.
Layers layers_of(const Mapping& mapping);

}  // namespace raysum::detail
