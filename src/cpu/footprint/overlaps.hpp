// Step 1 of the footprint model: from a plane to a virtual detector, or back. Both are a scale and a shift.
#pragma once

#include "src/cpu/footprint/image.hpp"
#include "src/cpu/footprint/prefetching.hpp"
#include "src/cpu/instruction_set.hpp"
#include "src/geometry/virtual_detector.hpp"

namespace raysum::detail::cpu::footprints {

/// Along y (k = 0) or z (k = 1), element i of a target covers the source from `start[k] + i step` to the next one.
struct Cover {
  double start[2];
  double step;
  double weight;  ///< Multiplies the area of each overlap.
};

inline Cover cells_over_voxels(const VirtualDetector& detector, double plane) {
  const double width = detector.width_at(plane);
  return {{detector.start[0] + plane * detector.drift[0], detector.start[1] + plane * detector.drift[1]},
          width,
          1 / (width * width)};
}

inline Cover voxels_over_cells(const VirtualDetector& detector, double plane) {
  const Cover cells = cells_over_voxels(detector, plane);
  const double step = 1 / cells.step;
  return {{-cells.start[0] * step, -cells.start[1] * step}, step, 1};
}

/// A rectangle of a target. Along z it starts on a cache line, and may be written up to the end of its last one.
struct Target {
  float* first;  ///< Element (y.begin, z.begin).
  Index pitch;
  Range y, z;
};

/// Adds to each element of `target` the elements of `source` that it overlaps. Returns false if none does.
/// Meanwhile it prefetches as many cache lines of `ahead` as the target has lines.
bool add_overlaps(InstructionSet instructions, const Image& source, const Cover& cover, const Target& target,
                  PrefetchRun ahead);

}  // namespace raysum::detail::cpu::footprints
