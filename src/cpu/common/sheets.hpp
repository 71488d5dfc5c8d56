// What the upright and the fan family share: their packed arrays, their schedule and their walks through a 2D problem.
//
// Both need the detector's columns to crossings along a grid axis, called "up". Then:
// - a "sheet" is all the rays of one detector column. It crosses each plane of voxels in a straight line along up;
// - a "pillar" is a line of voxels along up.
// Seen from above, sheets are rays and pillars are pixels of a 2D problem, each of whose weights serves a whole pillar.
// For a 2D fan beam, the members of the batch take the place of the slices and of the detector's rows.
#pragma once

#include <cstdint>

#include "src/cpu/common/bricks.hpp"
#include "src/cpu/common/fixed_point.hpp"
#include "src/cpu/common/landings.hpp"
#include "src/support/strided.hpp"

namespace raysum::detail::cpu {

/// A packed copy of a brick, in which each pillar is contiguous. Two pillars of zeros lie beyond each side.
struct Pillars {
  Box box;
  int up;
  Index stride[3];  ///< In floats, along x, y and z.
  float* first;     ///< The brick's first voxel.
};

/// A packed copy of a window of one view, in which each column is contiguous. Two columns of zeros lie beyond each
/// side.
struct Strip {
  int view;
  Window window;
  Index pitch;  ///< In floats, from one column to the next.
  float* first;

  [[nodiscard]] float* column(int col) const { return first + (col - window.cols.begin) * pitch; }
};

struct SheetKernel {
  /// The floats that the kernel wants for a pillar or a column of this length.
  Index (*pitch)(Index length);

  /// The forward projection adds to the strip, and the back projections add to the pillars.
  void (*project)(InstructionSet, const Geometry&, Operation, const Pillars&, const Strip&);
};

/// Cuts the grid into bricks of `shape`, packs them and their windows, and adds what the kernel makes of them to
/// `output`. `kernel_for(members)` gives the kernel for a task with that many members of the batch.
void project_sheets(const Machine& machine, const Geometry& geometry, int up, Operation operation,
                    const BrickShape& shape, SheetKernel (*kernel_for)(Index members), const Input& input,
                    const Output& output);

/// Calls `visit(plane, left, right, fraction)` for each plane in which the sheet of `ray` passes between two pillars.
/// `fraction` is the weight of the right one.
template <class Visit>
RAYSUM_HD void for_each_crossing(const Ray& ray, const Pillars& pillars, Visit visit) {
  const int side = 3 - pillars.up - ray.axis;
  const Range own = pillars.box[ray.axis];
  const FixedPointSteps crossings(component(ray.origin, side) - pillars.box[side].begin, component(ray.slope, side),
                                  intersection(ray.planes, own), pillars.box[side].size());
  const Index plane_stride = pillars.stride[ray.axis];
  const Index side_stride = pillars.stride[side];
  float* const first = pillars.first;
  std::int64_t position = crossings.start;
  for (int plane = crossings.points.begin; plane < crossings.points.end; ++plane, position += crossings.step) {
    float* left = first + (plane - own.begin) * plane_stride + FixedPointSteps::sample(position) * side_stride;
    visit(plane, left, left + side_stride, FixedPointSteps::fraction(position));
  }
}

/// Calls `visit(pillar, left, right, fraction, row, weight)` for each pillar that lands between two columns of the
/// strip. `row` is where the pillar's first voxel lands, counted from the start of the window.
template <class Visit>
RAYSUM_HD void for_each_landing(const LandingCalculator& calculator, const Pillars& pillars, const Strip& strip,
                                Visit visit) {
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
    calculator.land(first, inner, count, landings);
    for (int i = 0; i < count; ++i) {
      const double col = landings.col[i];
      if (edge_distance(col, cols) <= 0 || landings.weight[i] <= 0) continue;
      const auto position = static_cast<std::int64_t>((col + 1) * FixedPointSteps::kOne);
      const float* left = before + (position >> FixedPointSteps::kBits) * pitch;
      visit(pillar + i * stride, left, left + pitch, FixedPointSteps::fraction(position), landings.row[i],
            landings.weight[i]);
    }
  }
}

}  // namespace raysum::detail::cpu
