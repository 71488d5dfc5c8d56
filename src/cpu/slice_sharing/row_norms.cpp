// The diagonal of A A' for slices that share their weights.
#include <algorithm>
#include <cmath>
#include <vector>

#include "src/cpu/slice_sharing/slice_sharing.hpp"
#include "src/geometry/row_norm.hpp"

namespace raysum::detail::cpu {
namespace {

// The rays along one axis of the detector, in 2D: ray j crosses plane p at `origin + j spacing + p slope`.
struct RayRow {
  double origin, spacing, slope;
  int planes, size;
  int pixels, rays_per_pixel;
};

// For each pixel, the sum of the squared weights. Rays of one pixel share voxels, so every pair counts.
std::vector<double> squared_norms(InstructionSet instructions, const RayRow& rays) {
  std::vector<double> norms(rays.pixels);
  vectorised(instructions, [&](auto /*width*/) {
    for (int ray = 0; ray < rays.pixels * rays.rays_per_pixel; ++ray) {
      const double start = rays.origin + ray * rays.spacing;
      const Range planes = steps_between(start, rays.slope, -1, rays.size, {0, rays.planes});
      for (int back = 0; back <= ray % rays.rays_per_pixel && std::abs(back * rays.spacing) < 2; ++back) {
        double pair = 0;
        for (int plane = planes.begin; plane < planes.end; ++plane) {
          const double position = start + plane * rays.slope;
          pair += overlap(position, position - back * rays.spacing, rays.size);
        }
        norms[ray / rays.rays_per_pixel] += back == 0 ? pair : 2 * pair;
      }
    }
  });
  return norms;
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
        const auto norm = static_cast<float>(factor * within[col]);
        for (Index member = 0; member < output.shape[0]; ++member) output(member, index, row, col) += norm;
      }
    }
  });
}

}  // namespace raysum::detail::cpu
