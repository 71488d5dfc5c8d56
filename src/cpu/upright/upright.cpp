// The upright family: cone beams whose detector columns run along a grid axis, as in circular and helical scans.
//
// common/sheets.hpp explains sheets, pillars and strips. In one plane, the rays of a sheet lie evenly spaced on a line
// between two pillars. Likewise, the voxels of a pillar land evenly spaced between two columns of the detector. So in
// either direction two lines are blended, and the blend is resampled.
#include <cmath>
#include <optional>

#include "src/cpu/common/sheets.hpp"
#include "src/cpu/families.hpp"
#include "src/cpu/upright/resampler.hpp"
#include "src/geometry/ray_axes.hpp"

namespace raysum::detail::cpu {
namespace {

// A wide brick meets fewer rays for each voxel. Back projection shares out bricks, so it needs many, and narrower ones.
constexpr int kWideSide = 64;
constexpr int kNarrowSide = 32;
constexpr int kBrickHeight = 128;
static_assert(kWideSide <= kMaxLandings);

void apply_ray_weights(const ConeRays& straight, Range rows, int col, float* values) {
  for (int i = 0; i < rows.size(); ++i) values[i] *= static_cast<float>(ray_at(straight, rows.begin + i, col).weight);
}

template <int kWidth>
void trace(const ConeRays& view, bool forward, const Pillars& pillars, const Strip& strip) {
  const Range rows = strip.window.rows;
  const Range slices = pillars.box[pillars.up];
  const Resampler<kWidth> resampler(slices.size(), rows.size());
  for (int col = strip.window.cols.begin; col < strip.window.cols.end; ++col) {
    const ConeRays straight = straightened(view, col);
    const Ray ray = ray_at(straight, rows.begin, col);
    const double slope = component(ray.slope, pillars.up);
    const double slope_per_row = view.v[pillars.up] / straight.direction(straight.row.middle_across, 1, 0, ray.axis);
    const auto points_in = [&](int plane) {
      const double ahead = plane - view.source[ray.axis];
      return Points{view.source[pillars.up] - slices.begin + ahead * slope, ahead * slope_per_row};
    };
    float* const values = strip.column(col);
    if (forward) {
      for_each_crossing(ray, pillars, [&](int plane, const float* left, const float* right, float fraction) {
        resampler.gather(points_in(plane), {left, right, 1 - fraction, fraction}, values);
      });
    }
    apply_ray_weights(straight, rows, col, values);
    if (!forward) {
      resampler.hold(values);
      for_each_crossing(ray, pillars, [&](int plane, float* left, float* right, float fraction) {
        resampler.scatter(points_in(plane), {left, right, 1 - fraction, fraction});
      });
    }
  }
}

template <int kWidth>
void interpolate(const ConeRays& view, const LandingCalculator& calculator, const Pillars& pillars,
                 const Strip& strip) {
  const int rows = strip.window.rows.size();
  const int slices = pillars.box[pillars.up].size();
  const Resampler<kWidth> resampler(rows, slices);
  const double rows_per_slice = view.height.per_voxel[pillars.up];
  for_each_landing(
      calculator, pillars, strip,
      [&](float* pillar, const float* left, const float* right, float fraction, double row, double weight) {
        const double magnification = std::sqrt(weight / view.interpolating_weight);
        const auto factor = static_cast<float>(weight);
        resampler.gather({row, rows_per_slice * magnification},
                         {left, right, factor * (1 - fraction), factor * fraction}, pillar);
      });
}

void kernel(InstructionSet instructions, const Geometry& geometry, Operation operation, const Pillars& pillars,
            const Strip& strip) {
  const ConeRays& view = geometry.cone[strip.view];
  vectorised(instructions, [&](auto width) {
    if (operation == Operation::interpolating) {
      interpolate<width()>(view, LandingCalculator(instructions, geometry, strip.view, strip.window), pillars, strip);
    } else {
      trace<width()>(view, operation == Operation::forward, pillars, strip);
    }
  });
}

SheetKernel kernel_for(Index /*members*/) { return {.pitch = line_pitch, .project = kernel}; }

Plan plan(const Geometry& geometry, Operation operation) {
  if (!is_projection(operation) || geometry.planar || geometry.cone.empty()) return {};
  const std::optional<int> up = upright_axis(geometry);
  if (!up) return {};
  const int side = operation == Operation::forward ? kWideSide : kNarrowSide;
  BrickShape shape{{side, side, side}, 1};
  shape.sides[*up] = kBrickHeight;
  return [&geometry, up = *up, operation, shape](const Machine& machine, const Input& input, const Output& output) {
    project_sheets(machine, geometry, up, operation, shape, kernel_for, input, output);
  };
}

}  // namespace

const Family kUpright{.name = "upright cone", .plan = plan};

}  // namespace raysum::detail::cpu
