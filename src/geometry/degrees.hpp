// Telling degrees from radians by the numbers alone. Only what plainly looks like degrees is refused.
#pragma once

#include <vector>

namespace raysum::detail {

/// Refuses angles of a turn around an axis. They are finite, and in any order. Those of a helix must cover a turn to
/// pass for degrees.
void refuse_turn_in_degrees(const char* name, const std::vector<double>& angles, bool is_helix = false);

/// Refuses finite tilts or rolls, which have no reason to go round more than once.
void refuse_lean_in_degrees(const char* name, const std::vector<double>& angles);

}  // namespace raysum::detail
