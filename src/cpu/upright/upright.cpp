// Upright cone beams. In one plane, the rays of a sheet lie evenly spaced on a line between two pillars; so do the
// voxels of a pillar between two columns of the detector. Two lines are blended, and the blend is resampled.
#include <cmath>

#include "src/cpu/upright/resampler.hpp"
#include "src/cpu/upright/sheet_kernels.hpp"

namespace raysum::detail::cpu {
namespace {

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
void interpolate(const ConeRays& view, const Lander& lander, const Pillars& pillars, const Strip& strip) {
  const int rows = strip.window.rows.size();
  const int slices = pillars.box[pillars.up].size();
  const Resampler<kWidth> resampler(rows, slices);
  const double rows_per_slice = view.height.per_voxel[pillars.up];
  for_each_landing(
      lander, pillars, strip,
      [&](float* pillar, const float* left, const float* right, float fraction, double row, double weight) {
        const double magnification = std::sqrt(weight / view.interpolating_weight);
        const auto factor = static_cast<float>(weight);
        resampler.gather({row, rows_per_slice * magnification},
                         {left, right, factor * (1 - fraction), factor * fraction}, pillar);
      });
}

}  // namespace

void upright_kernel(InstructionSet instructions, const Geometry& geometry, Operation operation, const Pillars& pillars,
                    const Strip& strip) {
  const ConeRays& view = geometry.cone[strip.view];
  vectorised(instructions, [&](auto width) {
    if (operation == Operation::interpolating) {
      interpolate<width()>(view, Lander(instructions, geometry, strip.view, strip.window), pillars, strip);
    } else {
      trace<width()>(view, operation == Operation::forward, pillars, strip);
    }
  });
}

}  // namespace raysum::detail::cpu
