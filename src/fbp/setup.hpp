#pragma once

#include "raysum/fbp.hpp"
#include "src/operators/operator.hpp"
#include "src/streaming/mapping.hpp"

namespace raysum::detail {

/// All that filtered back projection works out before it sees data.
///
/// It finds the `Orbit`, reduces each view to a `DetectorLine`, weighs the rays (`Redundancy`), and puts the weights
/// and the filter's taps into a `RowFilter`. The back ends apply that, and then the interpolating back projection.
struct FbpSetup {
  /// The options have been checked.
  FbpSetup(const Operator& a, FbpOptions checked);

  FbpOptions options;

  /// FBP and its transpose. Their geometry is that of the filtered projections, whose detector may be larger than the
  /// scan's.
  Mapping back{};
  Mapping adjoint{};

  FbpReport report;
};

}  // namespace raysum::detail
