// Which outputs can share a window of each input.
#pragma once

#include <span>
#include <vector>

#include "cuda/families/footprint/kernels.hpp"

namespace raysum::detail::gpu::footprints {

/// For the forward projection of these planes: reorders the virtual detectors so that each group's lie together.
std::vector<Group> form_groups(std::span<VirtualDetector> detectors, Range planes, Window window);

/// For the back projection: whether any tile of eight neighbouring planes sees no more of it than a window holds.
bool suits_window(const VirtualDetector& detector, Window window);

}  // namespace raysum::detail::gpu::footprints
