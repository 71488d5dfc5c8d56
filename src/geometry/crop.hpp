#pragma once

#include "src/geometry/geometry.hpp"
#include "src/geometry/region.hpp"

namespace raysum::detail {

/// A smaller grid and scan, with the same weights between their voxels and pixels. Neither region is empty.
Geometry cropped(const Geometry& whole, const Region& voxels, const Region& pixels);

/// For voxel supersampling: the geometry in which each voxel's point number `point` takes the place of its centre, with
/// that point's share of the interpolating weight.
Geometry for_point(Geometry geometry, int point);

}  // namespace raysum::detail
