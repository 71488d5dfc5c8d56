// What the oracles share: points in world coordinates, and where a scan's pixels lie.
#pragma once

#include <array>
#include <cmath>

#include "raysum/scan.hpp"

namespace raysum::oracle {

using Point = std::array<double, 3>;  // (x, y, z)

inline Point point(Vec3 v) { return {v.x, v.y, v.z}; }
inline double inner(const Point& a, const Point& b) { return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]; }
inline double norm(const Point& a) { return std::sqrt(inner(a, a)); }
inline double middle(Index count) { return 0.5 * static_cast<double>(count - 1); }

inline Point outer(const Point& a, const Point& b) {
  return {a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]};
}

// a + factor b
inline Point moved(const Point& a, double factor, const Point& b) {
  return {a[0] + factor * b[0], a[1] + factor * b[1], a[2] + factor * b[2]};
}

inline Point unit(const Point& a) { return moved({}, 1 / norm(a), a); }

// The detector of each view. Rows and columns count from the middle, and a 2D scan has one row of unit height.
class Detectors {
 public:
  explicit Detectors(const Scan& scan) : scan_(scan) {}

  [[nodiscard]] Point center(Index view) const { return point(scan_.center()[view]); }
  [[nodiscard]] Point u(Index view) const { return point(scan_.u()[view]); }
  [[nodiscard]] Point v(Index view) const { return scan_.ndim() == 2 ? Point{0, 0, 1} : point(scan_.v()[view]); }

  // The detector's unit normal that points away from the source.
  [[nodiscard]] Point away(Index view) const {
    const Point normal = unit(outer(u(view), v(view)));
    return moved({}, inner(normal, moved(center(view), -1, point(scan_.source()[view]))) > 0 ? 1 : -1, normal);
  }

  [[nodiscard]] Point on_detector(Index view, double row, double col) const {
    const Point in_row = moved(center(view), row, v(view));
    if (scan_.radius().empty()) return moved(in_row, col, u(view));
    const double radius = scan_.radius()[view];
    const double angle = col * norm(u(view)) / radius;
    return moved(moved(in_row, radius * std::sin(angle), unit(u(view))), radius * (std::cos(angle) - 1), away(view));
  }

 private:
  Scan scan_;
};

}  // namespace raysum::oracle
