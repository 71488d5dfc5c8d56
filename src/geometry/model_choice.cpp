#include "src/geometry/model_choice.hpp"

#include <algorithm>
#include <utility>

#include "src/geometry/footprint_model.hpp"
#include "src/geometry/slice_stack.hpp"
#include "src/support/message.hpp"

namespace raysum::detail {
namespace {

// A thinner grid would fill next to nothing of the footprint kernels' tiles, and all of it lies in the blur of its
// rims.
constexpr int kLeastThickness = 4;

Geometry with_footprints(const Grid& grid, const Scan& scan, const ProjectorOptions& options) {
  if (options.supersampling.value_or(1) != Supersampling(1))
    refuse_argument("supersampling", "is set, but the footprint model already averages over each pixel.");
  if (options.voxel_supersampling != 1)
    refuse_argument("voxel_supersampling", "is set, but the footprint model already averages over each voxel.");
  Geometry geometry = lower(grid, scan, 1);
  if (const auto obstacle = adopt_footprints(geometry))
    refuse_argument("model", "is the footprint model, which cannot serve here: ", *obstacle, ". Joseph's can.");
  return geometry;
}

// A number of rays is a setting of Joseph's model, even if it is 1.
bool leaves_the_choice(const ProjectorOptions& options) {
  return !options.model && options.precision == Precision::fast && !options.supersampling &&
         options.voxel_supersampling == 1;
}

}  // namespace

Geometry lower_by_model(const Grid& grid, const Scan& scan, const ProjectorOptions& options) {
  if (options.model == Model::footprint) return with_footprints(grid, scan, options);
  Geometry rays = lower(grid, scan, options.supersampling, options.voxel_supersampling);
  const bool is_flat = std::ranges::min(rays.size) < kLeastThickness;
  if (!leaves_the_choice(options) || is_flat || as_slice_stack(rays, Operation::forward)) return rays;
  Geometry footprints = rays.subrows == 1 && rays.subcols == 1 ? rays : lower(grid, scan, 1);
  return adopt_footprints(footprints) ? std::move(rays) : std::move(footprints);
}

}  // namespace raysum::detail
