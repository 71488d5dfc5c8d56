// One view of a scan, in world coordinates.
#pragma once

#include <cmath>
#include <vector>

#include "raysum/scan.hpp"
#include "src/geometry/vec3.hpp"

namespace raysum::detail {

struct View {
  bool cone;
  Vec3 beam;  ///< The source of a cone beam, or the direction of a parallel one.
  Vec3 center, u;
  Vec3 v;         ///< Along z in 2D, and as long as `u`.
  double radius;  ///< 0 for a flat detector.

  /// The direction of the ray that meets the detector's centre.
  [[nodiscard]] Vec3 middle_ray() const { return unit(cone ? center - beam : beam); }

  /// The unit normal at the detector's centre, against the rays.
  [[nodiscard]] Vec3 facing() const {
    const Vec3 normal = unit(cross(unit(u), unit(v)));
    return dot(normal, middle_ray()) < 0 ? normal : -1 * normal;
  }

  /// Slides the detector along its own surface, until its centre is where this offset in pixels was.
  void slide(double columns, double rows) {
    if (radius == 0 || columns == 0) {
      center = center + columns * u + rows * v;
      return;
    }
    const Vec3 inwards = facing();
    const double turn = length(u) / radius;
    const double angle = columns * turn;
    center = center + std::sin(angle) / turn * u + 2 * radius * std::pow(std::sin(0.5 * angle), 2) * inwards + rows * v;
    u = std::cos(angle) * u + std::sin(angle) * length(u) * inwards;
  }
};

inline View view_of(const Scan& scan, Index view) {
  const bool cone = scan.beam() == Beam::cone;
  return {.cone = cone,
          .beam = (cone ? scan.source() : scan.ray())[view],
          .center = scan.center()[view],
          .u = scan.u()[view],
          .v = scan.ndim() == 2 ? Vec3{0, 0, length(scan.u()[view])} : scan.v()[view],
          .radius = scan.radius().empty() ? 0 : scan.radius()[view]};
}

/// The scan of these views, of which there is at least one. It passes the checks of a new scan.
Scan scan_of(const Shape& detector, const std::vector<View>& views);

}  // namespace raysum::detail
