#include "src/geometry/model_choice.hpp"

#include "src/geometry/footprint_model.hpp"
#include "src/support/message.hpp"

namespace raysum::detail {

Geometry lower_by_model(const Grid& grid, const Scan& scan, const ProjectorOptions& options) {
  if (options.model != Model::footprint) return lower(grid, scan, options.supersampling, options.voxel_supersampling);
  if (options.supersampling.value_or(1) != Supersampling(1))
    refuse_argument("supersampling", "is set, but the footprint model already averages over each pixel.");
  if (options.voxel_supersampling != 1)
    refuse_argument("voxel_supersampling", "is set, but the footprint model already averages over each voxel.");
  Geometry geometry = lower(grid, scan, 1);
  if (const auto obstacle = adopt_footprints(geometry))
    refuse_argument("model", "is the footprint model, which cannot serve here: ", *obstacle, ". Joseph's can.");
  return geometry;
}

}  // namespace raysum::detail
