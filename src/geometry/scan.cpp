#include "raysum/scan.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <type_traits>
#include <utility>

#include "src/geometry/checks.hpp"
#include "src/geometry/subset.hpp"
#include "src/geometry/vec3.hpp"
#include "src/support/notation.hpp"

namespace raysum {

using namespace detail;

namespace {

Vec3 v_of(const std::vector<Vec3>& list, Index view) { return list.empty() ? Vec3{0, 0, 1} : list[view]; }

// Returns the detector's unit normal.
Vec3 checked_normal(Index view, Vec3 u, Vec3 v) {
  const Vec3 normal = cross(unit(u), unit(v));
  if (length(normal) < kParallelSine) {
    refuse("u ", tuple_text(u), " and v ", tuple_text(v), " of view ", shown_index(view),
           " are parallel, so they span no detector.");
  }
  return unit(normal);
}

// Completes the lists that both beams have, and `beam`, which is the rays or the sources. Returns the number of views.
template <class Lists>
Index complete_all(const Shape& detector, const char* name, std::vector<Vec3>& beam, Lists& vectors) {
  check_detector(detector);
  const bool flat = detector.size() == 1;
  if (flat && !vectors.v.empty())
    refuse_argument("v", "was given, but a 2D scan has none. For 3D, pass ", axes_text({"rows", "cols"}),
                    " as detector.");
  const Index views =
      std::max({std::ssize(beam), std::ssize(vectors.center), std::ssize(vectors.u), std::ssize(vectors.v)});
  if (views == 0) refuse(name, ", center and u are empty, but a scan needs at least one view.");
  beam = per_view(name, std::move(beam), views, flat, std::is_same_v<Lists, ParallelVectors>);
  vectors.center = per_view("center", std::move(vectors.center), views, flat, false);
  vectors.u = per_view("u", std::move(vectors.u), views, flat, true);
  if (!flat) vectors.v = per_view("v", std::move(vectors.v), views, flat, true);
  Shape shape = detector;
  shape.insert(shape.begin(), views);
  check_shape("scan.shape", shape);
  return views;
}

// Every ray, out to a pixel beyond either end, must head for the detector and meet it from its hollow side.
void check_cylinder(Index view, Vec3 to_center, Vec3 normal, Vec3 u, Vec3 v, double radius, Index cols) {
  if (radius <= 0) refuse_argument("radius", "of view ", shown_index(view), " is ", radius, ", but must be positive.");
  const double half_arc = 0.5 * static_cast<double>(cols + 1) * length(u) / radius;
  const double depth = std::abs(dot(to_center, normal));
  const Vec3 sideways = cross(normal, unit(v));
  const double aside = std::abs(dot(to_center, sideways) / dot(unit(u), sideways));
  const double sag = 2 * radius * std::pow(std::sin(0.5 * half_arc), 2);
  const double facing = depth * std::cos(half_arc) + sag - aside * std::sin(half_arc);
  if (half_arc >= 0.5 * std::numbers::pi || std::min(depth - sag, facing) <= kParallelSine * depth) {
    refuse("The detector of view ", shown_index(view), " bends through ", 360 / std::numbers::pi * half_arc,
           " degrees at radius ", radius,
           ", so its ends turn away from the source. Is the radius in the unit of the pixels?");
  }
}

}  // namespace

struct Scan::Data {
  Shape detector;
  std::vector<Vec3> ray, source, center, u, v;
  std::vector<double> radius;

  bool operator==(const Data&) const = default;
};

Scan::Scan(std::shared_ptr<const Data> data) : data_(std::move(data)) {}

Beam Scan::beam() const { return source().empty() ? Beam::parallel : Beam::cone; }
int Scan::ndim() const { return static_cast<int>(data_->detector.size()) + 1; }
Index Scan::views() const { return std::ssize(center()); }
const Shape& Scan::detector() const { return data_->detector; }
Index Scan::size() const { return views() * product(detector()); }
const std::vector<Vec3>& Scan::ray() const { return data_->ray; }
const std::vector<Vec3>& Scan::source() const { return data_->source; }
const std::vector<double>& Scan::radius() const { return data_->radius; }
const std::vector<Vec3>& Scan::center() const { return data_->center; }
const std::vector<Vec3>& Scan::u() const { return data_->u; }
const std::vector<Vec3>& Scan::v() const { return data_->v; }

Shape Scan::shape() const {
  Shape shape = detector();
  shape.insert(shape.begin(), views());
  return shape;
}

Scan Scan::subset(const std::vector<Index>& views) const {
  if (views.empty()) refuse_argument("views", "selects nothing, but a scan needs at least one view.");
  for (const Index view : views) {
    if (view < 0 || view >= this->views()) {
      refuse_argument("views", "holds ", view, ", but this scan's views are 0 to ", this->views() - 1, ".");
    }
  }
  Shape result = shape();
  result.front() = std::ssize(views);
  check_shape("scan.shape", result);
  return Scan(
      std::make_shared<Data>(Data{detector(), picked(ray(), views), picked(source(), views), picked(center(), views),
                                  picked(u(), views), picked(v(), views), picked(radius(), views)}));
}

bool Scan::operator==(const Scan& other) const { return data_ == other.data_ || *data_ == *other.data_; }

Scan parallel_vectors(const Shape& detector, ParallelVectors vectors) {
  const Index views = complete_all(detector, "ray", vectors.ray, vectors);
  for (Index view = 0; view < views; ++view) {
    const Vec3 ray = vectors.ray[view];
    if (std::abs(dot(unit(ray), checked_normal(view, vectors.u[view], v_of(vectors.v, view)))) < kParallelSine) {
      refuse_argument("ray", vector_text(ray, vectors.v.empty()), " of view ", shown_index(view),
                      " lies in the detector plane, but must cross it.");
    }
  }
  return Scan(std::make_shared<Scan::Data>(Scan::Data{detector,
                                                      std::move(vectors.ray),
                                                      {},
                                                      std::move(vectors.center),
                                                      std::move(vectors.u),
                                                      std::move(vectors.v),
                                                      {}}));
}

Scan cone_vectors(const Shape& detector, ConeVectors vectors) {
  const Index views = complete_all(detector, "source", vectors.source, vectors);
  std::vector<double> radius;
  if (!vectors.radius.list().empty()) radius = broadcast("radius", vectors.radius, views, "view", 0);
  for (Index view = 0; view < views; ++view) {
    const Vec3 normal = checked_normal(view, vectors.u[view], v_of(vectors.v, view));
    const Vec3 to_center = vectors.center[view] - vectors.source[view];
    if (!(std::abs(dot(to_center, normal)) > kParallelSine * std::max(length(to_center), length(vectors.u[view])))) {
      refuse_argument("source", vector_text(vectors.source[view], vectors.v.empty()), " of view ", shown_index(view),
                      " lies in the detector plane, through ", vector_text(vectors.center[view], vectors.v.empty()),
                      ", so no ray crosses the detector.");
    }
    if (!radius.empty())
      check_cylinder(view, to_center, normal, vectors.u[view], v_of(vectors.v, view), radius[view], detector.back());
  }
  return Scan(std::make_shared<Scan::Data>(Scan::Data{detector,
                                                      {},
                                                      std::move(vectors.source),
                                                      std::move(vectors.center),
                                                      std::move(vectors.u),
                                                      std::move(vectors.v),
                                                      std::move(radius)}));
}

}  // namespace raysum
