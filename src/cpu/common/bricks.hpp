// How the fan, upright and general families share their work among threads.
//
// The grid is cut into bricks: boxes of voxels that fit the cache. Projection is linear, so each is projected as a grid
// of its own, with zeros around it. Bricks do not depend on the number of threads, and every output takes its terms in
// one order, so neither do the bits of a result.
#pragma once

#include <array>
#include <functional>

#include "src/cpu/machine.hpp"
#include "src/geometry/geometry.hpp"

namespace raysum::detail::cpu {

/// Voxels along x, y and z.
using Box = std::array<Range, 3>;

struct BrickShape {
  std::array<int, 3> sides;  ///< Voxels along x, y and z.
  int members;               ///< The members of the batch that a task takes together.
};

/// The columns of a task start at a multiple of this.
inline constexpr int kStripCols = 16;

/// One brick and some rays. Tasks that run at the same time have no output in common.
struct BrickTask {
  Index first_member;
  int members;
  Box box;
  Range views;
  Range cols;  ///< Columns of the supersampled detector.
};

/// Calls `project` on the machine's threads, for tasks that together cover every brick, ray and member once.
void for_each_task(const Machine& machine, const Geometry& geometry, Operation operation, Index batch,
                   const BrickShape& shape, const std::function<void(const BrickTask&)>& project);

inline Perspective perspective_of(const Geometry& geometry, int view) {
  return geometry.visit([&](const auto& views) { return detail::perspective_of(views[view], geometry); });
}

/// A rectangle of the supersampled detector.
struct Window {
  Range rows, cols;

  [[nodiscard]] bool empty() const { return rows.size() == 0 || cols.size() == 0; }
};

/// The shadow of the task's brick in one view. It holds every ray of the task that passes within a voxel of the brick,
/// or next to the projection of one of its voxels.
Window window_of(const Geometry& geometry, int view, const BrickTask& task);

/// False only if no ray that passes within a voxel of `box` has this dominant axis.
bool may_dominate(const Geometry& geometry, int view, const Box& box, int axis);

/// A view with a flat detector and the same rays in column j. With it, loops over that column's rows vectorise.
RAYSUM_HD ConeRays straightened(ConeRays view, int j) {
  const double depth = view.row.depth_of(j);
  for (double& part : view.normal) part *= depth;
  view.row.middle_across = view.row.across_of(j);
  view.row.middle = j;
  view.row.turn = 0;
  return view;
}

RAYSUM_HD ParallelRays straightened(const ParallelRays& view, int /*j*/) { return view; }

}  // namespace raysum::detail::cpu
