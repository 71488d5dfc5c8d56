// Scans that turn around z, as vectors.
#include <cmath>
#include <numbers>
#include <utility>

#include "raysum/scan.hpp"
#include "src/geometry/checks.hpp"
#include "src/geometry/degrees.hpp"
#include "src/geometry/vec3.hpp"
#include "src/support/notation.hpp"

namespace raysum {

using namespace detail;

namespace {

// The options that both beams have, checked, with one value per view.
struct Turn {
  bool flat;
  double du, dv;
  std::vector<double> angles;
  std::vector<double> columns_aside, rows_aside;  // from the axis to the middle of the detector
};

void check_3d_only(const char* name, double value, const Shape& detector) {
  if (!std::isfinite(value)) refuse_argument(name, "is ", value, ", but must be finite.");
  if (detector.size() == 1 && value != 0)
    refuse_argument(name, "was given, but a 2D scan has none. For 3D, pass ", axes_text({"rows", "cols"}), ".");
}

template <class Options>
Turn checked_turn(const std::vector<double>& angles, const Shape& detector, const Options& options) {
  check_detector(detector);
  const bool flat = detector.size() == 1;
  const Index views = std::ssize(angles);
  if (views == 0) refuse_argument("angles", "is empty, but a scan needs at least one view.");
  check_3d_only("axis_row", options.axis_row.list().empty() ? 0 : 1, detector);
  const auto aside = [&](const char* name, const Values& axis, Index pixels) {
    const double middle = 0.5 * static_cast<double>(pixels - 1);
    std::vector<double> list = broadcast(name, axis, views, "view", middle);
    for (double& value : list) value = middle - value;
    return list;
  };
  const std::vector<double> pixel = spacings("pixel_size", options.pixel_size, std::ssize(detector));
  return {flat,
          pixel.back(),
          pixel.front(),
          broadcast("angles", angles, views, "view", 0),
          aside("axis_column", options.axis_column, detector.back()),
          aside("axis_row", options.axis_row, flat ? 1 : detector.front())};
}

std::vector<double> distances(const char* name, const Values& values, const Turn& turn) {
  if (values.list().empty()) refuse_argument(name, "is missing, but a cone beam needs it, measured from the axis.");
  return broadcast(name, values, std::ssize(turn.angles), "view", 0);
}

}  // namespace

Scan parallel_beam(const std::vector<double>& angles, const Shape& detector, const ParallelBeamOptions& options) {
  const Turn turn = checked_turn(angles, detector, options);
  check_3d_only("tilt", options.tilt, detector);
  if (options.check_angles) {
    refuse_turn_in_degrees("angles", angles);
    refuse_lean_in_degrees("tilt", {options.tilt});
  }
  const double sin_tilt = std::sin(options.tilt);
  const double cos_tilt = std::cos(options.tilt);
  ParallelVectors vectors;
  for (std::size_t view = 0; view < angles.size(); ++view) {
    const double s = std::sin(turn.angles[view]);
    const double c = std::cos(turn.angles[view]);
    const Vec3 u = turn.du * Vec3{c, s, 0};
    const Vec3 v = turn.dv * Vec3{-s * sin_tilt, c * sin_tilt, cos_tilt};
    vectors.ray.push_back({s * cos_tilt, -c * cos_tilt, sin_tilt});
    vectors.center.push_back(turn.columns_aside[view] * u + turn.rows_aside[view] * v);
    vectors.u.push_back(u);
    if (!turn.flat) vectors.v.push_back(v);
  }
  return parallel_vectors(detector, std::move(vectors));
}

Scan cone_beam(const std::vector<double>& angles, const Shape& detector, const ConeBeamOptions& options) {
  const Turn turn = checked_turn(angles, detector, options);
  check_3d_only("rise_per_turn", options.rise_per_turn, detector);
  if (options.check_angles) refuse_turn_in_degrees("angles", angles, /*is_helix=*/options.rise_per_turn != 0);
  const std::vector<double> to_source = distances("source_distance", options.source_distance, turn);
  const std::vector<double> to_detector = distances("detector_distance", options.detector_distance, turn);
  ConeVectors vectors;
  std::vector<double> radius;
  for (Index view = 0; view < std::ssize(angles); ++view) {
    const double reach = to_source[view] + to_detector[view];
    if (to_source[view] < 0 || reach <= 0) {
      refuse_argument("source_distance", "is ", to_source[view], " and detector_distance ", to_detector[view],
                      " in view ", shown_index(view), ", but the first must not be negative, and their sum, ",
                      "from the source to the detector, must be positive.");
    }
    const Vec3 across{std::cos(turn.angles[view]), std::sin(turn.angles[view]), 0};
    const Vec3 ahead{-across.y, across.x, 0};
    const Vec3 lift{0, 0, options.rise_per_turn * turn.angles[view] / (2 * std::numbers::pi)};
    const Vec3 v{0, 0, turn.dv};
    const double aside = turn.columns_aside[view] * turn.du;
    const Vec3 source = lift - to_source[view] * ahead;
    Vec3 u = turn.du * across;
    Vec3 center = lift + to_detector[view] * ahead + aside * across;
    if (options.curved) {  // the detector slides along its cylinder
      const double c = std::cos(aside / reach);
      const double s = std::sin(aside / reach);
      u = turn.du * (c * across - s * ahead);
      center = source + reach * (c * ahead + s * across);
      radius.push_back(reach);
    }
    vectors.source.push_back(source);
    vectors.center.push_back(center + turn.rows_aside[view] * v);
    vectors.u.push_back(u);
    if (!turn.flat) vectors.v.push_back(v);
  }
  vectors.radius = std::move(radius);
  return cone_vectors(detector, std::move(vectors));
}

}  // namespace raysum
