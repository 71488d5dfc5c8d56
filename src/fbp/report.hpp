#pragma once

#include <optional>
#include <vector>

#include "src/fbp/redundancy.hpp"

namespace raysum::detail {

/// The reasons why FBP of this scan is only approximate in this grid. Without a `redundancy` the caller has chosen
/// uniform weights, and is not told of missing rays.
FbpReport report_on(const Grid& grid, const Scan& scan, const Orbit& orbit, const std::vector<DetectorLine>& lines,
                    const std::optional<Redundancy>& redundancy);

}  // namespace raysum::detail
