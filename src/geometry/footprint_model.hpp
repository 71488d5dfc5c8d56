// Which geometries the footprint model serves, and their virtual detectors.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "src/geometry/geometry.hpp"

namespace raysum::detail {

/// A cell is at least `kNarrowestCell` voxels wide in every plane, and at most `kWidestCell`.
inline constexpr double kNarrowestCell = 0.7;
inline constexpr double kWidestCell = 1.16;

/// The most voxels that a ray moves along y or z from one plane to the next.
inline constexpr double kSteepestRay = 5;

/// Puts a whole geometry, with one ray for each pixel, under the footprint model. Where that cannot serve, this leaves
/// the geometry as it is and returns the reason, as a clause.
std::optional<std::string> adopt_footprints(Geometry& geometry);

/// Whether the rays run within the slices across this axis of the grid. The view's cells are then one voxel wide, so
/// that each line of them sees one slice.
bool keeps_to_slices(const ParallelRays& view, const SlabLayout& layout, int axis);

/// Whether layouts that were made for another detector, one for each view, serve that of this geometry too.
bool layouts_serve(const std::vector<SlabLayout>& layouts, const Geometry& geometry);

/// Those of one view, in the order of their planes. Slabs that no ray meets are left out.
std::vector<VirtualDetector> virtual_detectors(const Geometry& geometry, int view);

/// Those of all views, view by view.
std::vector<VirtualDetector> virtual_detectors(const Geometry& geometry);

/// No view has more virtual detectors than this.
int most_slabs(const Geometry& geometry);

/// Along each axis of the grid, how far the centre of a voxel with a weight can lie from the rays through its pixel's
/// area, in voxels.
std::array<double, 3> footprint_reach(const Geometry& geometry, int view);

}  // namespace raysum::detail
