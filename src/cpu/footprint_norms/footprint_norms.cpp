// This family serves the row norms of the footprint model. A task is one row of one view.
#include <algorithm>
#include <vector>

#include "src/cpu/common/simd.hpp"
#include "src/cpu/families.hpp"
#include "src/geometry/footprint_model.hpp"
#include "src/geometry/pixel_footprint.hpp"

namespace raysum::detail::cpu {
namespace {

// The largest pixels take about a tenth of a second for this many planes.
constexpr int kPlanesPerCheckpoint = 32;

// A pixel of one voxel sums about this many terms in a plane.
constexpr double kTermsPerPlane = 200;

double squared_norm(const Machine& machine, const PixelFootprint& pixel) {
  const Range planes = pixel.planes();
  double sum = 0;
  for (int first = planes.begin; first < planes.end; first += kPlanesPerCheckpoint) {
    machine.checkpoint();
    vectorised(machine.instructions, [&](auto /*width*/) {
      sum += pixel.squared_norm(intersection(planes, {first, first + kPlanesPerCheckpoint}));
    });
  }
  return sum;
}

void add_row_norms(const Machine& machine, const Geometry& geometry, const Output& projections) {
  const Index rows = Index{geometry.views()} * geometry.rows;
  const double steps = static_cast<double>(rows) * geometry.cols * std::ranges::max(geometry.size);
  machine.for_each(rows, kTermsPerPlane * steps, [&](Index task) {
    const auto view = static_cast<int>(task / geometry.rows);
    const auto row = static_cast<int>(task % geometry.rows);
    const std::vector<VirtualDetector> detectors = virtual_detectors(geometry, view);
    for (int col = 0; col < geometry.cols; ++col) {
      double sum = 0;
      for (const VirtualDetector& detector : detectors)
        sum += squared_norm(machine, PixelFootprint(detector, geometry.size, row, col));
      for (Index member = 0; member < projections.shape[0]; ++member)
        projections(member, view, row, col) += static_cast<float>(sum);
    }
  });
}

Plan plan(const Geometry& geometry, Operation operation) {
  if (geometry.model() != Model::footprint || operation != Operation::squared_row_norms) return {};
  return [&geometry](const Machine& machine, const Input& /*input*/, const Output& projections) {
    add_row_norms(machine, geometry, projections);
  };
}

}  // namespace

const Family kFootprintNorms{.name = "footprint norms", .plan = plan};

}  // namespace raysum::detail::cpu
