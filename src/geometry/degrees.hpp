// Telling degrees from radians by the numbers alone. Only what plainly looks like degrees is refused.
#pragma once

#include <vector>

namespace raysum::detail {

/// Refuses the angles of a turn around an axis if they look like degrees. They must be finite, and may come in any
/// order. Those of a helix look like degrees only if they would then cover a turn.
void refuse_turn_in_degrees(const char* name, const std::vector<double>& angles, bool is_helix = false);

/// Refuses tilts or rolls that look like degrees: those beyond 2 pi, and round numbers beyond pi / 2. They must be
/// finite.
void refuse_lean_in_degrees(const char* name, const std::vector<double>& angles);

}  // namespace raysum::detail
