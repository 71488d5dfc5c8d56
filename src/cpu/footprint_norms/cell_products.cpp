#include "src/cpu/footprint_norms/cell_products.hpp"

#include <cmath>
#include <cstring>

#include "src/cpu/common/simd.hpp"
#include "src/cpu/footprint/load_once.hpp"
#include "src/geometry/footprint_model.hpp"

namespace raysum::detail::cpu::footprint_norms {
namespace {

static_assert(kNarrowestCell > 0.5 && kWidestCell < 2);

constexpr int kWidestRegister = 16;

// The planes that are summed in float, before the sum goes on in double.
constexpr int kPlanesInFloat = 32;

// The factors of `count` cells, from `start` on in a line of `voxels`. Each distance takes `count` floats.
void find_factors(double start, double width, int voxels, int count, float* factors) {
  const auto length = static_cast<float>(width);
  const auto scale = static_cast<float>(1 / (width * width));
#pragma omp simd
  for (int cell = 0; cell < count; ++cell) {
    // Cells lie outside the grid from 4 voxels before it on. The shift lets a conversion round down.
    const double end = clamped(start + (cell + 1) * width, -4., voxels + 4.) + 4;
    const auto shifted = static_cast<int>(end);
    const auto past = static_cast<float>(end - shifted);
    const auto if_inside = [&](int before_last, float part) {
      const int voxel = shifted - 4 - before_last;
      return if_below(-1, voxel, if_below(voxel, voxels, part));
    };
    // The cell's parts in the voxel in which it ends, and in the two before that.
    const float last = if_inside(0, lesser(past, length));
    const float second = if_inside(1, clamped(length - past, 0.F, 1.F));
    const float third = if_inside(2, greater(length - past - 1, 0.F));
    factors[cell] = scale * (last * last + second * second + third * third);
    factors[count + cell] = scale * last * lesser(1 - past, length);
    factors[2 * count + cell] = scale * last * greater(1 - past - length, 0.F);
  }
}

}  // namespace

CellProducts::CellProducts(InstructionSet instructions, const VirtualDetector& detector, const int (&size)[3],
                           Range planes, Range y)
    : instructions_(instructions),
      planes_(planes.size()),
      first_(y.begin),
      pitch_{y.size() + kWidestRegister, detector.size[1]},
      sums_(kDistances * kDistances * pitch_[0]) {
  for (int k = 0; k < 2; ++k) {
    factors_[k].resize(planes_ * kDistances * pitch_[k]);
    vectorised(instructions, [&](auto /*width*/) {
      for (int plane = planes.begin; plane < planes.end; ++plane) {
        const double width = detector.width_at(plane);
        const double start = detector.start[k] + plane * detector.drift[k] + (k == 0 ? first_ : 0) * width;
        find_factors(start, width, size[detector.axes[k + 1]], static_cast<int>(pitch_[k]),
                     &factors_[k][(plane - planes.begin) * kDistances * pitch_[k]]);
      }
    });
  }
}

void CellProducts::sum_line(int line, Range y) {
  vectorised(instructions_, [&](auto width) {
    constexpr int kWidth = width();
    using Floats = typename Register<kWidth>::Type;
    for (int cell = y.begin - first_; cell < y.end - first_; cell += kWidth) {
      for (int first = 0; first < planes_; first += kPlanesInFloat) {
        Floats sums[kDistances * kDistances] = {};
        for (int plane = first; plane < lesser(first + kPlanesInFloat, planes_); ++plane) {
          for (int dy = 0; dy < kDistances; ++dy) {
            Floats along_y;
            footprints::load_once(&factors_[0][(plane * kDistances + dy) * pitch_[0] + cell], along_y);
            for (int dz = 0; dz < kDistances; ++dz)
              sums[dy * kDistances + dz] += along_y * factors_[1][(plane * kDistances + dz) * pitch_[1] + line];
          }
        }
        float parts[kDistances * kDistances][kWidth];
        std::memcpy(parts, sums, sizeof parts);
        for (int k = 0; k < kDistances * kDistances; ++k) {
          double* const totals = &sums_[k * pitch_[0] + cell];
#pragma omp simd
          for (int lane = 0; lane < kWidth; ++lane) totals[lane] = (first == 0 ? 0 : totals[lane]) + parts[k][lane];
        }
      }
    }
  });
}

}  // namespace raysum::detail::cpu::footprint_norms
