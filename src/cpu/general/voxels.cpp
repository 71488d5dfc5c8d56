// The interpolating back projection in any geometry. In each view, the voxels of a brick read a copy of the pixels
// in its shadow (its `Window`).
#include <cstring>
#include <vector>

#include "src/cpu/common/landings.hpp"
#include "src/cpu/common/simd.hpp"
#include "src/cpu/general/general.hpp"

namespace raysum::detail::cpu {
namespace {

constexpr int kBrickSide = 32;
constexpr int kMargin = 2;  // of zeros around a window; voxels that land outside read its first corner

struct Image {
  int rows = 0;
  int cols = 0;
  std::vector<float> values;

  [[nodiscard]] Index pitch() const { return cols + 2 * kMargin; }

  void load(const Input& projections, Index member, int view, const Window& window) {
    rows = window.rows.size();
    cols = window.cols.size();
    values.assign((rows + 2 * kMargin) * pitch(), 0.F);
    for (int row = 0; row < rows; ++row) {
      const float* from = &projections(member, view, window.rows.begin + row, window.cols.begin);
      float* to = &values[(row + kMargin) * pitch() + kMargin];
      for (int col = 0; col < cols; ++col) to[col] = from[col * projections.stride[3]];
    }
  }
};

// Adds the weighted, bilinearly interpolated image to a row of `count` voxels.
void add_row(const Image& image, const Landings& landings, int count, float* sums) {
  const double rows = image.rows;
  const double cols = image.cols;
  const Index pitch = image.pitch();
  int row[kBrickSide];
  int col[kBrickSide];
  float down[kBrickSide];
  float right[kBrickSide];
  float weight[kBrickSide];
  for (int i = 0; i < count; ++i) {
    const double y = clamped<double>(landings.row[i], -kMargin, rows) + kMargin;
    const double x = clamped<double>(landings.col[i], -kMargin, cols) + kMargin;
    const auto whole_y = static_cast<int>(y);
    const auto whole_x = static_cast<int>(x);
    down[i] = static_cast<float>(y - whole_y);
    right[i] = static_cast<float>(x - whole_x);
    weight[i] = static_cast<float>(landings.weight[i]);
    const auto inside = static_cast<float>(edge_distance(x - kMargin, cols));
    const int lands = mask_if_below(0, std::bit_cast<int>(weight[i])) & ~(std::bit_cast<int>(inside) >> 31);
    row[i] = whole_y;
    col[i] = whole_x & lands;
  }
  float upper[2 * kBrickSide];
  float lower[2 * kBrickSide];
  for (Index i = 0; i < count; ++i) {
    const float* pixel = image.values.data() + row[i] * pitch + col[i];
    std::memcpy(upper + 2 * i, pixel, 2 * sizeof(float));
    std::memcpy(lower + 2 * i, pixel + pitch, 2 * sizeof(float));
  }
#pragma omp simd
  for (Index i = 0; i < count; ++i) {
    const float above = (1 - right[i]) * upper[2 * i] + right[i] * upper[2 * i + 1];
    const float below = (1 - right[i]) * lower[2 * i] + right[i] * lower[2 * i + 1];
    sums[i] += weight[i] * ((1 - down[i]) * above + down[i] * below);
  }
}

}  // namespace

void interpolate_views(const Machine& machine, const Geometry& geometry, const Input& projections,
                       const Output& volume) {
  const BrickShape shape{{kBrickSide, kBrickSide, kBrickSide}, 1};
  for_each_task(machine, geometry, Operation::interpolating, volume.shape[0], shape, [&](const BrickTask& task) {
    const Box& box = task.box;
    const int count = box[0].size();
    std::vector<float> sums(Index{count} * box[1].size() * box[2].size());
    const auto for_each_row = [&](auto visit) {
      float* row = sums.data();
      for (int z = box[2].begin; z < box[2].end; ++z) {
        for (int y = box[1].begin; y < box[1].end; ++y, row += count) visit(y, z, row);
      }
    };
    Image image;
    for (int view = task.views.begin; view < task.views.end; ++view) {
      const Window window = window_of(geometry, view, task);
      if (window.empty()) continue;
      image.load(projections, task.first_member, view, window);
      const LandingCalculator calculator(machine.instructions, geometry, view, window);
      for_each_row([&](int y, int z, float* row) {
        Landings landings;
        calculator.land({box[0].begin, y, z}, 0, count, landings);
        vectorised(machine.instructions, [&](auto /*width*/) { add_row(image, landings, count, row); });
      });
    }
    for_each_row([&](int y, int z, const float* row) {
      for (int x = 0; x < count; ++x) volume(task.first_member, z, y, box[0].begin + x) += row[x];
    });
  });
}

}  // namespace raysum::detail::cpu
