// From the weights and the filter of FBP to the tables of a `RowFilter`, which the back ends apply.
#pragma once

#include <optional>
#include <vector>

#include "src/backend/row_filter.hpp"
#include "src/fbp/widening.hpp"
#include "src/geometry/geometry.hpp"

namespace raysum::detail {

/// Where the measured and the filtered pixels lie in a convolved row.
RowLayout row_layout(const Orbit& orbit, const DetectorLine& line, const Widening& widening, const FbpOptions& options);

/// `geometry` is that of the filtered projections. Without a `redundancy`, every ray has the weight pi / views.
/// The taps are divided by the length `unit` and the weights multiplied by it, so that both fit float32 in any unit.
RowFilter row_filter(const RowLayout& layout, const FbpOptions& options, const std::vector<DetectorLine>& lines,
                     const std::optional<Redundancy>& redundancy, const Widening& widening, const Geometry& geometry,
                     double unit);

}  // namespace raysum::detail
