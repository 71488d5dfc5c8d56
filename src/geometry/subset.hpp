// Some views of a scan, before and after its lowering.
#pragma once

#include <vector>

#include "src/geometry/geometry.hpp"

namespace raysum::detail {

/// The entries of a list with one per view, or nothing of an empty list. `views` has been checked.
template <class T>
std::vector<T> picked(const std::vector<T>& list, const std::vector<Index>& views) {
  std::vector<T> result;
  if (list.empty()) return result;
  result.reserve(views.size());
  for (const Index view : views) result.push_back(list[view]);
  return result;
}

/// The geometry of these views. It copies no other view, so small subsets of a long scan are cheap.
inline Geometry picked(const Geometry& whole, const std::vector<Index>& views) {
  // This stops compiling when `Geometry` gains a member, so that none is forgotten below.
  const auto& [size, rows, cols, subrows, subcols, planar, parallel, cone, subvoxels, slab_layouts] = whole;
  return {{size[0], size[1], size[2]},
          rows,
          cols,
          subrows,
          subcols,
          planar,
          picked(parallel, views),
          picked(cone, views),
          subvoxels,
          picked(slab_layouts, views)};
}

}  // namespace raysum::detail
