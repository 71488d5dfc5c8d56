// A grid and a scan "lowered": turned, in double, into rays in voxel coordinates. Back ends see nothing else of them.
//
// Axes are x = 0, y = 1, z = 2, and voxel centres lie at the integers. The detector here is the supersampled one:
// its ray (i, j) belongs to pixel (i / subrows, j / subcols).
#pragma once

#include <optional>
#include <vector>

#include "raysum/grid.hpp"
#include "raysum/scan.hpp"
#include "src/geometry/cone_rays.hpp"
#include "src/geometry/rays.hpp"
#include "src/geometry/virtual_detector.hpp"

namespace raysum::detail {

/// `forward` is A by the geometry's model, `adjoint` is A', and `squared_row_norms` is the diagonal of A A'.
/// `interpolating` is the back projection in which each voxel reads the detector where it lands, and `spreading` is its
/// transpose.
enum class Operation { forward, adjoint, interpolating, squared_row_norms, spreading };

/// Whether it leads from the projections to the volume.
constexpr bool is_back(Operation operation) {
  return operation == Operation::adjoint || operation == Operation::interpolating;
}

constexpr bool interpolates(Operation operation) {
  return operation == Operation::interpolating || operation == Operation::spreading;
}

inline constexpr int kMaxSupersampling = 64;

/// Treating a geometry as a simpler one may move a ray by this many voxels: far under the error of float32 positions.
inline constexpr double kMaxRayShift = 1e-7;

struct Geometry {
  int size[3] = {};  ///< Voxels along x, y and z.
  int rows = 0;      ///< Pixels.
  int cols = 0;
  int subrows = 1;  ///< Rays per pixel.
  int subcols = 1;
  bool planar = false;  ///< A 2D problem: one slice, met by one row.

  /// One entry per view in one of these, and none in the other.
  std::vector<ParallelRays> parallel;
  std::vector<ConeRays> cone;

  /// Points along each axis of a voxel, for the operations that interpolate. A back end always sees 1 here, since
  /// each point gets a projection of its own (`for_point`).
  int subvoxels = 1;

  /// One entry per view under the footprint model, and none under Joseph's.
  std::vector<SlabLayout> slab_layouts{};

  [[nodiscard]] Model model() const { return slab_layouts.empty() ? Model::joseph : Model::footprint; }

  [[nodiscard]] int views() const { return static_cast<int>(parallel.size() + cone.size()); }

  [[nodiscard]] Index voxels() const { return Index{size[0]} * size[1] * size[2]; }

  /// Of all views.
  [[nodiscard]] Index pixels() const { return Index{views()} * rows * cols; }

  [[nodiscard]] int points_per_voxel() const { return subvoxels * subvoxels * (planar ? 1 : subvoxels); }

  /// Calls `use` with whichever list has the views.
  template <class Use>
  [[nodiscard]] auto visit(Use use) const {
    if (cone.empty()) return use(parallel);
    return use(cone);
  }
};

/// Refuses a grid and scan that do not belong together, or whose ratio of lengths cannot be computed with.
/// Without `supersampling`, it takes that of `supersampling_for`.
Geometry lower(const Grid& grid, const Scan& scan, std::optional<Supersampling> supersampling,
               int voxel_supersampling = 1);

/// The geometry that `operation` works in: the interpolating back projection knows no supersampling.
Geometry geometry_for(Operation operation, Geometry geometry);

/// The geometry whose interpolating back projection weighs by the square of the magnification in 2D too, as FBP needs.
Geometry with_squared_magnification(Geometry geometry);

/// How the voxels gather from one view, for `Operation::adjoint` or `Operation::interpolating`.
Footprint<double> footprint(const ParallelRays& view, Operation operation);

/// A view of either beam in one form. In a parallel beam every point has depth 1.
Perspective perspective_of(const ParallelRays& view, const Geometry& geometry);
inline Perspective perspective_of(const ConeRays& view, const Geometry& /*geometry*/) {
  return static_cast<const Perspective&>(view);
}

}  // namespace raysum::detail
