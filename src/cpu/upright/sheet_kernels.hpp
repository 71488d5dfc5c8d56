// What the kernels for upright cones and for fans share: their arrays, and the walks through the 2D problem.
#pragma once

#include <cstdint>

#include "src/cpu/bricks.hpp"
#include "src/cpu/landings.hpp"
#include "src/cpu/run.hpp"

namespace raysum::detail::cpu {

/// The lines of zeros on either side of an array of upright lines.
inline constexpr int kMarginLines = 2;

/// A brick with `up` innermost.
struct Pillars {
  Box box;
  int up;
  Index stride[3];
  float* first;  ///< The brick's first voxel.
};

/// A window of one view with the rows innermost.
struct Strip {
  int view;
  Window window;
  Index pitch;
  float* first;

  [[nodiscard]] float* column(int col) const { return first + (col - window.cols.begin) * pitch; }
};

/// The forward projection adds to the strip, and the other two to the pillars.
using SheetKernel = void (*)(InstructionSet, const Geometry&, Operation, const Pillars&, const Strip&);

void upright_kernel(InstructionSet instructions, const Geometry& geometry, Operation operation, const Pillars& pillars,
                    const Strip& strip);

/// Lines hold `lanes` members, and have no zeros at their ends.
struct FanKernel {
  int lanes;
  SheetKernel kernel;
};

/// The narrowest that holds `members`, or else the widest.
FanKernel fan_kernel(Index members);

/// Calls `visit(plane, left, right, fraction)` for each plane in which the sheet of `ray` passes between two pillars.
template <class Visit>
RAYSUM_HD void for_each_crossing(const Ray& ray, const Pillars& pillars, Visit visit) {
  const int side = 3 - pillars.up - ray.axis;
  const Range own = pillars.box[ray.axis];
  const Run run(component(ray.origin, side) - pillars.box[side].begin, component(ray.slope, side),
                intersection(ray.planes, own), pillars.box[side].size());
  const Index plane_stride = pillars.stride[ray.axis];
  const Index side_stride = pillars.stride[side];
  float* const first = pillars.first;
  std::int64_t position = run.start;
  for (int plane = run.points.begin; plane < run.points.end; ++plane, position += run.step) {
    float* left = first + (plane - own.begin) * plane_stride + Run::sample(position) * side_stride;
    visit(plane, left, left + side_stride, Run::fraction(position));
  }
}

/// Calls `visit(pillar, left, right, fraction, row, weight)` for each pillar that lands between two columns of the
/// strip. `row` is that of its first voxel, in the window.
template <class Visit>
RAYSUM_HD void for_each_landing(const Lander& lander, const Pillars& pillars, const Strip& strip, Visit visit) {
  const int inner = pillars.up == 0 ? 1 : 0;
  const int outer = 3 - pillars.up - inner;
  const int count = pillars.box[inner].size();
  const double cols = strip.window.cols.size();
  const Index stride = pillars.stride[inner];
  const Index pitch = strip.pitch;
  const float* const before = strip.first - pitch;
  std::array first{pillars.box[0].begin, pillars.box[1].begin, pillars.box[2].begin};
  for (float* pillar = pillars.first; first[outer] < pillars.box[outer].end;
       ++first[outer], pillar += pillars.stride[outer]) {
    Landings landings;
    lander.land(first, inner, count, landings);
    for (int i = 0; i < count; ++i) {
      const double col = landings.col[i];
      if (edge_distance(col, cols) <= 0 || landings.weight[i] <= 0) continue;
      const auto position = static_cast<std::int64_t>((col + 1) * Run::kOne);
      const float* left = before + (position >> Run::kBits) * pitch;
      visit(pillar + i * stride, left, left + pitch, Run::fraction(position), landings.row[i], landings.weight[i]);
    }
  }
}

}  // namespace raysum::detail::cpu
