#pragma once

#include "src/streaming/mapping.hpp"

namespace raysum::detail {

/// Prepares a mapping without a filter for the arrays of `queue`. It runs a few views at a time, and pauses after each
/// part of about `updates_at_once` voxel updates, so that the caller can interrupt it.
Apply with_pauses(WorkQueue& queue, const Mapping& mapping, double updates_at_once);

}  // namespace raysum::detail
