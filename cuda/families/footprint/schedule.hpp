// The order in which the virtual detectors of a call pass through its workspace.
#pragma once

#include <optional>
#include <vector>

#include "cuda/families/footprint/resampling.hpp"
#include "src/geometry/geometry.hpp"

namespace raysum::detail::gpu::footprints {

/// Virtual detectors that the workspace holds together. One launch does step 1 for all of them.
struct Chunk {
  Range detectors;
  Range groups;        ///< Forward, on the tensor cores.
  int size[2] = {};    ///< The most cells of any.
  int blocks[2] = {};  ///< The most of any group.
  bool suits_window = true;
};

/// The virtual detectors that have the same planes. Each is of another view.
struct Slab {
  int axes[3];
  Range planes;
  int packed_planes;  ///< Forward, so many at a time.
  Index cells_at;     ///< In the workspace, which begins with those planes.
  std::vector<Chunk> chunks;
};

struct Schedule {
  std::vector<VirtualDetector> detectors;
  std::vector<Placement> placements;
  std::vector<Group> groups;
  std::vector<Slab> slabs;
  Index workspace_bytes = 0;  ///< For one member.
};

/// With a window, packed values are halves. The workspace is under four pieces, unless one plane or detector is larger.
Schedule make_schedule(const Geometry& geometry, bool forward, std::optional<Window> window, Index piece_bytes);

/// The workspace of a schedule in floats with the least pieces, for any part of the geometry, less one plane.
Index least_workspace(const Geometry& geometry);

}  // namespace raysum::detail::gpu::footprints
