// Views go through the kernels in groups that have the same planes, and whose cells are in memory together.
#pragma once

#include <array>
#include <functional>
#include <vector>

#include "src/cpu/footprint/image.hpp"
#include "src/geometry/geometry.hpp"

namespace raysum::detail::cpu::footprints {

struct Slab {
  VirtualDetector detector;
  Image cells;  ///< Not initialised.
};

struct ViewGroup {
  std::array<int, 3> axes;   ///< As in `SlabLayout`.
  std::array<int, 3> size;   ///< The grid's voxels along those.
  std::vector<Slab> slabs;   ///< View by view.
  std::vector<Range> views;  ///< The slabs of each view that has any.
  double cells = 0;          ///< In all slabs.
  double terms = 0;          ///< The same, but counted once for each plane.
};

/// Calls `use` for groups that together hold every view once. They depend on the geometry alone.
void for_each_group(const Geometry& geometry, const std::function<void(const ViewGroup&)>& use);

}  // namespace raysum::detail::cpu::footprints
