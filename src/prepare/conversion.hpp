// From a volume to the type that is stored.
#pragma once

#include <array>
#include <optional>
#include <utility>

#include "raysum/prepare.hpp"

namespace raysum::detail {

struct Conversion {
  /// For an integer type: the values that become 0 and its largest number. By default those numbers themselves.
  std::optional<std::pair<double, double>> range{};

  /// (y, x, radius), in voxels from the first one. In each slice, what lies outside it is taken as 0.
  std::optional<std::array<double, 3>> circle{};
};

/// Writes `out`, which is float32, float16, uint16 or uint8, and returns how many values that type could not hold.
/// It always waits for the GPU.
Index convert(const ImagesView& volume, const Conversion& conversion, const ImagesView& out, PrepareOptions options);

}  // namespace raysum::detail
