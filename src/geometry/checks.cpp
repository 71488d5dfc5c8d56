#include "src/geometry/checks.hpp"

#include <cmath>
#include <functional>
#include <numeric>

#include "src/geometry/vec3.hpp"
#include "src/support/notation.hpp"

namespace raysum::detail {

void check_shape(const char* name, const Shape& shape) {
  Index elements = 1;
  for (const Index length : shape) {
    if (length < 1 || length > kMaxLength) {
      refuse_argument(name, "is ", shape_text(shape), ", but every size must be from 1 to 2^30.");
    }
    if (elements > kMaxElements / length) {
      refuse_argument(name, "is ", shape_text(shape), ", which overflows: an array holds at most 2^59 elements.");
    }
    elements *= length;
  }
}

void check_detector(const Shape& detector) {
  if (detector.size() != 1 && detector.size() != 2) {
    refuse_argument("detector", "is ", shape_text(detector), ", but must be ", axes_text({"rows", "cols"}),
                    ", or cols in 2D.");
  }
  check_shape("detector", detector);
}

std::string vector_text(Vec3 vector, bool flat) {
  return flat && vector.z == 0 ? tuple_text(std::vector{vector.x, vector.y}) : tuple_text(vector);
}

Index product(const Shape& shape) { return std::accumulate(shape.begin(), shape.end(), Index{1}, std::multiplies{}); }

std::vector<double> broadcast(const char* name, const Values& values, Index count, const char* each, double fallback) {
  std::vector<double> list = values.list();
  if (list.size() > 1 && std::ssize(list) != count) {
    refuse_argument(name, "has ", list.size(), " values, but needs one, or one per ", each, " (", count, ").");
  }
  for (Index i = 0; i < std::ssize(list); ++i) {
    if (std::isfinite(list[i])) continue;
    if (list.size() > 1)
      refuse_argument(name, "holds ", list[i], " at index ", shown_index(i), ", but must be finite.");
    refuse_argument(name, "is ", list[i], ", but must be finite.");
  }
  list.resize(count, list.empty() ? fallback : double{list.front()});
  return list;
}

std::vector<Vec3> per_view(const char* name, std::vector<Vec3> list, Index views, bool flat, bool is_direction) {
  if (list.size() != 1 && std::ssize(list) != views) {
    refuse_argument(name, "has ", list.size(), " vectors, but needs one, or one per view (", views, ").");
  }
  for (Index view = 0; view < std::ssize(list); ++view) {
    const Vec3 vector = list[view];
    const char* fault = nullptr;
    if (!is_finite(vector)) {
      fault = "must be finite";
    } else if (flat && vector.z != 0) {
      fault = "a 2D scan lies at z = 0";
    } else if (is_direction && vector == Vec3{}) {
      fault = "must not be zero";
    }
    if (fault != nullptr)
      refuse_argument(name, "of view ", shown_index(view), " is ", vector_text(vector, flat), ", but ", fault, ".");
  }
  list.resize(views, Vec3{list.front()});
  return list;
}

std::vector<double> spacings(const char* name, const Values& values, Index axes) {
  std::vector<double> list = broadcast(name, values, axes, "axis", 1.0);
  for (const double spacing : list) {
    if (spacing <= 0) refuse_argument(name, "is ", shape_text(list), ", but must be positive.");
  }
  return list;
}

}  // namespace raysum::detail
