#include "src/cpu/direct/row_norms.hpp"

#include "src/geometry/row_norm.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "src/cpu/taps.hpp"

namespace raysum::detail::cpu {
namespace {

// The rays along one axis of the detector, in 2D: ray j crosses plane p at `origin + j spacing + p slope`.
struct Comb {
  double origin, spacing, slope;
  int planes, size;
  int pixels, rays_per_pixel;
};

// For each pixel, the sum of the squared weights. Rays of one pixel share voxels, so every pair counts.
std::vector<double> squared_norms(InstructionSet instructions, const Comb& comb) {
  std::vector<double> norms(comb.pixels);
  vectorised(instructions, [&](auto /*width*/) {
    for (int ray = 0; ray < comb.pixels * comb.rays_per_pixel; ++ray) {
      const double start = comb.origin + ray * comb.spacing;
      const Range planes = steps_between(start, comb.slope, -1, comb.size, {0, comb.planes});
      for (int back = 0; back <= ray % comb.rays_per_pixel && std::abs(back * comb.spacing) < 2; ++back) {
        double pair = 0;
        for (int plane = planes.begin; plane < planes.end; ++plane) {
          const double position = start + plane * comb.slope;
          pair += overlap(position, position - back * comb.spacing, comb.size);
        }
        norms[ray / comb.rays_per_pixel] += back == 0 ? pair : 2 * pair;
      }
    }
  });
  return norms;
}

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

// A weight is a product of one within the slice and one across the slices, and so is the norm.
void squared_row_norms(const Machine& machine, const SliceStack& stack, const Output& projections) {
  const Output output = stack.projections(projections);
  const double rays = static_cast<double>(stack.views.size()) * stack.cols * stack.subcols;
  const double work = rays * std::max(stack.size[0], stack.size[1]) + static_cast<double>(output.size());
  machine.for_each(std::ssize(stack.views), work, [&](Index index) {
    const StackView& view = stack.views[index];
    const std::vector<double> within =
        squared_norms(machine.instructions, {view.origin, view.spacing, view.slope, stack.size[view.axis],
                                             stack.size[1 - view.axis], stack.cols, stack.subcols});
    const std::vector<double> across = squared_norms(
        machine.instructions, {view.row_origin, view.row_spacing, 0, 1, stack.size[2], stack.rows, stack.subrows});
    for (int row = 0; row < stack.rows; ++row) {
      const double factor = view.weight * view.weight * across[row];
      for (int col = 0; col < stack.cols; ++col) {
        add_to_batch(output, index, row, col, static_cast<float>(factor * within[col]));
      }
    }
  });
}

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
