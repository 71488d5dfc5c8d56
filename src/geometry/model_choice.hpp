#pragma once

#include "raysum/projector.hpp"
#include "src/geometry/geometry.hpp"

namespace raysum::detail {

/// `lower`, under the model that the options ask for. Refuses a model that cannot serve. Without one it takes the
/// footprint model where that serves and slices cannot share Joseph's weights, unless an option needs Joseph's.
Geometry lower_by_model(const Grid& grid, const Scan& scan, const ProjectorOptions& options);

}  // namespace raysum::detail
