#pragma once

#include "raysum/projector.hpp"
#include "src/geometry/geometry.hpp"

namespace raysum::detail {

/// `lower`, under the model that the options ask for, or else Joseph's. Refuses a model that cannot serve.
Geometry lower_by_model(const Grid& grid, const Scan& scan, const ProjectorOptions& options);

}  // namespace raysum::detail
