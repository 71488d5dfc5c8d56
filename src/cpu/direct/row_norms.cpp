#include <algorithm>

#include "src/cpu/common/simd.hpp"
#include "src/cpu/direct/direct.hpp"
#include "src/geometry/row_norm.hpp"

namespace raysum::detail::cpu {
namespace {

// `squared_row_norm` of a pixel with one ray, in a loop that vectorises.
float squared_norm(const Ray& ray, const int (&size)[3]) {
  const Range planes = planes_hit(ray, size);
  const auto squares_along = [&](int axis) {
    return [origin = component(ray.origin, axis), slope = component(ray.slope, axis), length = size[axis]](int plane) {
      const double position = origin + plane * slope;
      const int first = first_sample(position, 1, length);
      const auto distance = static_cast<float>(first - position);
      const float near = if_below(first, length, hat(distance));
      const float far = if_below(first + 1, length, hat(distance + 1));
      return near * near + far * far;
    };
  };
  const auto along_q = squares_along((ray.axis + 1) % 3);
  const auto along_r = squares_along((ray.axis + 2) % 3);
  double sum = 0;
#pragma omp simd reduction(+ : sum)
  for (int plane = planes.begin; plane < planes.end; ++plane) sum += along_q(plane) * along_r(plane);
  return static_cast<float>(ray.weight * ray.weight * sum);
}

void add_to_batch(const Output& projections, Index view, int row, int col, float norm) {
  for (Index member = 0; member < projections.shape[0]; ++member) projections(member, view, row, col) += norm;
}

}  // namespace

void squared_row_norms(const Machine& machine, const Geometry& geometry, const Output& projections) {
  const Index rows = Index{geometry.views()} * geometry.rows;
  const double rays = static_cast<double>(rows) * geometry.cols * geometry.subrows * geometry.subcols;
  machine.for_each(rows, rays * std::ranges::max(geometry.size), [&](Index task) {
    const Index view = task / geometry.rows;
    const auto row = static_cast<int>(task % geometry.rows);
    vectorised(machine.instructions, [&](auto /*width*/) {
      for (int col = 0; col < geometry.cols; ++col) {
        add_to_batch(projections, view, row, col, geometry.visit([&](const auto& views) {
          if (geometry.subrows * geometry.subcols == 1)
            return squared_norm(ray_at(views[view], row, col), geometry.size);
          return squared_row_norm(views[view], geometry.size, row, col, geometry.subrows, geometry.subcols);
        }));
      }
    });
  });
}

}  // namespace raysum::detail::cpu
