#pragma once

#include <string>

#include "raysum/types.hpp"

namespace raysum::detail {

inline constexpr const char* kControlGroups = "/sys/fs/cgroup";

/// The machine's RAM, or its container's limit if that is less.
Index host_memory_bytes(const std::string& groups = kControlGroups);

}  // namespace raysum::detail
