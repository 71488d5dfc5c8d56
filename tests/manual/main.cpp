// The C++ examples of docs/, with the variables that they take for granted. .ci/check_install writes example N of a
// page to PAGE.N.cpp, and builds this file against an installed Raysum.
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <numbers>
#include <stdexcept>
#include <string>
#include <vector>

#include "raysum/raysum.hpp"
#if __has_include("raysum/cuda.hpp")
#include <cuda_runtime.h>

#include "raysum/cuda.hpp"
#endif

namespace {

void require(bool holds, const char* what) {
  if (!holds) throw std::runtime_error(what);
}

// A cube of ones and its projections.
struct Example {
  static constexpr int nz = 4, ny = 16, nx = 16, rows = 4, cols = 24, kViews = 30;

  static std::vector<double> half_turn() {
    std::vector<double> turn(kViews);
    for (int view = 0; view < kViews; ++view) turn[view] = std::numbers::pi * view / kViews;
    return turn;
  }

  const std::vector<double> angles = half_turn();
  const raysum::Grid grid{{nz, ny, nx}};
  const raysum::Scan scan = raysum::parallel_beam(angles, {rows, cols});
  const raysum::Projector projector{grid, scan};
  std::vector<float> voxels = std::vector<float>(grid.size(), 1.F);
  std::vector<float> pixels = std::vector<float>(scan.size());
  const raysum::OutputView volume{voxels.data(), grid.shape()};
  const raysum::OutputView projections{pixels.data(), scan.shape()};
  const raysum::Stream stream = nullptr;

  void project_and_forget() {
    projector.forward_project(volume, projections);
    voxels.assign(voxels.size(), 0.F);
  }

  [[nodiscard]] bool is_recovered() const { return std::abs(voxels[(ny + ny / 2) * nx + nx / 2] - 1) < 0.1; }

  void fbp() {
    project_and_forget();
    const raysum::OutputView &x = volume, &y = projections;
#include "fbp.1.cpp"
    require(is_recovered() && report.warnings.empty(), "fbp recovers the cube");
  }

  void solvers() {
    project_and_forget();
#include "solvers.1.cpp"
#include "solvers.2.cpp"
    require(is_recovered(), "the solvers recover the cube");
  }

  void geometry_gradients() {
    const std::vector<double> shifts(kViews, 0.25);
    const raysum::OutputView& residual = projections;
#include "geometry-gradients.1.cpp"
    require(gradient.size() == kViews && gradient[1] != raysum::ViewGradient{}, "each view has its gradient");
  }

  void preparing() {
    std::vector<std::uint16_t> counts(scan.size(), 500);
    const std::vector<std::uint16_t> flat(std::size_t{rows} * cols, 1000);
    counts[cols + 9] = 3000;
    const raysum::OutputView& y = projections;
#include "preparing.1.cpp"
    require(std::abs(pixels[cols + 9] - std::numbers::ln2) < 1e-6, "the zinger is gone");
  }

  void prepared_form() {
    const raysum::OutputView &volume_view = volume, &projections_view = projections;
#include "streams.2.cpp"
    require(std::abs(pixels[cols / 2] - ny) < 0.01, "a ray gives its length in the cube");
  }

  void pitched_memory() const {
#if __has_include("raysum/cuda.hpp")
    if (raysum::gpus().empty()) return;
#include "streams.1.cpp"
    require(*raysum::cuda::last_error() == 0, "the pitched call succeeds");
#endif
  }
};

}  // namespace

int main() {
  Example().fbp();
  Example().solvers();
  Example().geometry_gradients();
  Example().preparing();
  Example().prepared_form();
  Example().pitched_memory();
}
