// Scans made from other scans. Every result passes the checks of a new scan.
#include <cmath>
#include <utility>

#include "raysum/scan.hpp"
#include "src/geometry/checks.hpp"
#include "src/geometry/degrees.hpp"
#include "src/geometry/view.hpp"
#include "src/support/notation.hpp"

namespace raysum {

using namespace detail;

Scan detail::scan_of(const Shape& detector, const std::vector<View>& views) {
  ConeVectors all;
  std::vector<double> radius;
  for (const View& view : views) {
    all.source.push_back(view.beam);
    all.center.push_back(view.center);
    all.u.push_back(view.u);
    if (detector.size() == 2) all.v.push_back(view.v);
    if (view.radius != 0) radius.push_back(view.radius);
  }
  all.radius = std::move(radius);
  if (views.front().cone) return cone_vectors(detector, std::move(all));
  return parallel_vectors(detector, {std::move(all.source), std::move(all.center), std::move(all.u), std::move(all.v)});
}

namespace {

// Calls `change(view, index)` on every view.
template <class Change>
Scan changed(const Scan& scan, const Shape& detector, Change change) {
  std::vector<View> views;
  views.reserve(scan.views());
  for (Index index = 0; index < scan.views(); ++index) change(views.emplace_back(view_of(scan, index)), index);
  return scan_of(detector, views);
}

// Rodrigues' formula. `axis` has length 1.
Vec3 turned(Vec3 vector, Vec3 axis, double angle) {
  const Vec3 sideways = cross(axis, vector);
  return vector + std::sin(angle) * sideways + 2 * std::pow(std::sin(0.5 * angle), 2) * cross(axis, sideways);
}

// A curved detector with skewed pixels is a sheared cylinder, which no other centre and normal describe.
void slide(View& view, Index index, double columns, double rows) {
  if (view.radius != 0 && columns != 0 && std::abs(dot(unit(view.u), unit(view.v))) > kParallelSine) {
    refuse("u ", tuple_text(view.u), " and v ", tuple_text(view.v), " of view ", shown_index(index),
           " are not perpendicular, but must be for the centre of a curved detector to move along its rows.");
  }
  view.slide(columns, rows);
}

std::string kind_of(const Scan& scan) {
  const char* shape = scan.radius().empty() ? "flat" : "curved";
  return text(scan.beam() == Beam::cone ? "a cone" : "a parallel", " beam and a ", shape, " detector ",
              shape_text(scan.detector()));
}

}  // namespace

Scan Scan::shifted(const Vectors& offset) const {
  const std::vector<Vec3> offsets = per_view("offset", offset.list(), views(), ndim() == 2, /*is_direction=*/false);
  return changed(*this, detector(), [&](View& view, Index index) {
    view.center = view.center + offsets[index];
    if (view.cone) view.beam = view.beam + offsets[index];
  });
}

Scan Scan::rotated(const Values& angle, const Rotation& rotation) const {
  const bool flat = ndim() == 2;
  const std::vector<double> angles = broadcast("angle", angle, views(), "view", 0);
  if (rotation.check_angles) refuse_turn_in_degrees("angle", angles);
  const std::vector<Vec3> axes = per_view("axis", rotation.axis.list(), views(), false, /*is_direction=*/true);
  const std::vector<Vec3> pivots = per_view("center", rotation.center.list(), views(), flat, /*is_direction=*/false);
  return changed(*this, detector(), [&](View& view, Index index) {
    if (flat && (axes[index].x != 0 || axes[index].y != 0)) {
      refuse_argument("axis", "of view ", shown_index(index), " is ", tuple_text(axes[index]),
                      ", but a 2D scan can only turn around z.");
    }
    const auto direction = [&](Vec3 vector) { return turned(vector, unit(axes[index]), angles[index]); };
    const auto point = [&](Vec3 vector) { return pivots[index] + direction(vector - pivots[index]); };
    view.beam = view.cone ? point(view.beam) : direction(view.beam);
    view.center = point(view.center);
    view.u = direction(view.u);
    view.v = direction(view.v);
  });
}

// The detector moves the opposite way to the images.
Scan Scan::corrected(const Correction& correction) const {
  const std::vector<double> shift_u = broadcast("shift_u", correction.shift_u, views(), "view", 0);
  const std::vector<double> shift_v = broadcast("shift_v", correction.shift_v, views(), "view", 0);
  const std::vector<double> roll = broadcast("roll", correction.roll, views(), "view", 0);
  if (correction.check_angles && ndim() == 3) refuse_lean_in_degrees("roll", roll);
  return changed(*this, detector(), [&](View& view, Index index) {
    if (ndim() == 2 && (shift_v[index] != 0 || roll[index] != 0)) {
      refuse_argument("shift_v", "is ", shift_v[index], " and roll ", roll[index], " in view ", shown_index(index),
                      ", but a 2D scan has only shift_u.");
    }
    const Vec3 normal = unit(cross(unit(view.u), unit(view.v)));
    view.u = turned(view.u, normal, -roll[index]);
    view.v = turned(view.v, normal, -roll[index]);
    slide(view, index, -shift_u[index], -shift_v[index]);
  });
}

Scan Scan::binned(const Shape& factor) const {
  if (factor.size() != 1 && factor.size() != detector().size()) {
    refuse_argument("factor", "is ", shape_text(factor), ", but must be one number, or one per axis of the detector ",
                    shape_text(detector()), ".");
  }
  Shape each = factor;
  each.resize(detector().size(), factor.front());
  Shape bins;
  std::vector<double> offset;  // of the centre, in the old pixels
  for (std::size_t axis = 0; axis < each.size(); ++axis) {
    const Index pixels = detector()[axis];
    if (each[axis] < 1 || each[axis] > pixels) {
      refuse_argument("factor", "is ", shape_text(factor), ", but must be from 1 to the size of the detector, ",
                      shape_text(detector()), ".");
    }
    bins.push_back(pixels / each[axis]);
    offset.push_back(-0.5 * static_cast<double>(pixels % each[axis]));
  }
  return changed(*this, bins, [&](View& view, Index index) {
    slide(view, index, offset.back(), ndim() == 2 ? 0 : offset.front());
    view.u = static_cast<double>(each.back()) * view.u;
    view.v = static_cast<double>(each.front()) * view.v;
  });
}

Scan join_scans(const std::vector<Scan>& scans) {
  if (scans.empty()) refuse_argument("scans", "is empty, but needs at least one scan.");
  const Scan& first = scans.front();
  std::vector<View> views;
  for (Index place = 0; place < std::ssize(scans); ++place) {
    const Scan& scan = scans[place];
    if (scan.beam() != first.beam() || scan.detector() != first.detector() ||
        scan.radius().empty() != first.radius().empty()) {
      refuse_argument("scans", "has ", kind_of(scan), " at index ", shown_index(place),
                      ", but all must match the first, which has ", kind_of(first), ".");
    }
    for (Index index = 0; index < scan.views(); ++index) views.push_back(view_of(scan, index));
  }
  return scan_of(first.detector(), views);
}

}  // namespace raysum
