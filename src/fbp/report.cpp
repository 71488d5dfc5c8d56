#include "src/fbp/report.hpp"

#include <algorithm>
#include <cmath>

#include "src/fbp/transitions.hpp"
#include "src/geometry/slabs.hpp"
#include "src/geometry/vec3.hpp"
#include "src/support/message.hpp"

namespace raysum::detail {
namespace {

// Up to these, a uniform body comes back within about 1%.
constexpr double kHarmlessRoll = 3 * kDegree;
constexpr double kHarmlessRollOfHalf = 0.3 * kDegree;  // in a half acquisition
constexpr double kHarmlessEccentricity = 0.05;

// The cylinder around the axis that holds a grid. Heights count from the orbit's centre.
struct Cylinder {
  double radius = 0;
  double bottom = INFINITY;
  double top = -bottom;
};

Cylinder cylinder_around(const Grid& grid, const Orbit& orbit) {
  const auto half = [&](int axis) {
    return axis < grid.ndim()
               ? 0.5 * static_cast<double>(grid.shape().rbegin()[axis]) * grid.voxel_size().rbegin()[axis]
               : 0;
  };
  Cylinder found;
  for (int corner = 0; corner < 8; ++corner) {
    const auto signed_half = [&](int axis) { return (corner >> axis) % 2 == 0 ? half(axis) : -half(axis); };
    const Vec3 point = grid.center() + Vec3{signed_half(0), signed_half(1), signed_half(2)};
    found.radius = std::max(found.radius, length(cross(point - orbit.center, orbit.axis)));
    found.bottom = std::min(found.bottom, dot(point - orbit.center, orbit.axis));
    found.top = std::max(found.top, dot(point - orbit.center, orbit.axis));
  }
  return found;
}

// Whether the grid reaches more than a line above or below what all views see. The weights take every view to see every
// slice.
bool leaves_common_heights(const std::vector<DetectorLine>& lines, const Cylinder& grid) {
  const auto [lowest, highest] = std::ranges::minmax(lines, {}, [](const auto& line) { return line.height(0, 0); });
  const double row = std::abs(lowest.height(0, 0.5) - lowest.height(0, -0.5));
  const double half = row * static_cast<double>(lowest.lines()) / 2;
  return grid.bottom < highest.height(0, 0) - half - row || grid.top > lowest.height(0, 0) + half + row;
}

}  // namespace

FbpReport report_on(const Grid& grid, const Scan& scan, const Orbit& orbit, const std::vector<DetectorLine>& lines,
                    const std::optional<Redundancy>& redundancy) {
  const Cylinder cylinder = cylinder_around(grid, orbit);
  FbpReport report = redundancy ? redundancy->report(cylinder.radius) : FbpReport{};
  if (redundancy && is_parallel_helix(scan, orbit.center, orbit.axis, orbit.lines_are_columns, /*least_lines=*/1) &&
      leaves_common_heights(lines, cylinder)) {
    report.needs_solver = report.needs_solver || report.warnings.empty();
    report.warnings.emplace_back(
        "The detector of this scan moves along the axis by over half its height, so the slices that only some views "
        "see are wrong. The solvers (sirt, cgls, tv) follow any scan.");
  }
  const char* const advice =
      ", so the result may be off by some per cent. The solvers (sirt, cgls, tv) follow any scan.";
  if (orbit.roll > (redundancy && redundancy->is_half_acquisition() ? kHarmlessRollOfHalf : kHarmlessRoll)) {
    report.warnings.push_back(text("The detector of this scan is rolled by up to ",
                                   std::round(10 * orbit.roll / kDegree) / 10, " degrees", advice));
  }
  if (orbit.eccentricity > kHarmlessEccentricity) {
    report.warnings.push_back(text("The sources of this scan leave their circle by up to ",
                                   std::round(100 * orbit.eccentricity), "% of its radius", advice));
  }
  return report;
}

}  // namespace raysum::detail
