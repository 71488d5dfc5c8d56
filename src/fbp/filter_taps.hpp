#pragma once

#include <vector>

#include "raysum/fbp.hpp"

namespace raysum::detail {

/// The taps at the distances 0 to `count - 1`, for pixels of unit size: one list, or one for each list of the options'
/// response. They are those of the continuous filter, so they do not depend on `count`. The options have been checked.
std::vector<std::vector<double>> filter_taps(const FbpOptions& options, Index count);

}  // namespace raysum::detail
