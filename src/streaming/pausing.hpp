#pragma once

#include "src/streaming/mapping.hpp"

namespace raysum::detail {

/// A mapping without a filter, as steps of `job`. It takes some views at a time and pauses after each part of about
/// `updates_at_once`, so that a caller can interrupt it.
Apply with_pauses(Job& job, const Mapping& mapping, double updates_at_once);

}  // namespace raysum::detail
