// Comparison of the four operations with the oracle, on given and on random problems.
#pragma once

#include <algorithm>
#include <cmath>
#include <random>

#include "tests/cpp/support.hpp"

namespace raysum::testing {

using oracle::noise;
using oracle::relative_error;

class Draw {
 public:
  explicit Draw(unsigned seed) : engine_(seed) {}

  int whole(int low, int high) { return std::uniform_int_distribution(low, high)(engine_); }
  double real(double low, double high) { return std::uniform_real_distribution(low, high)(engine_); }
  double length() { return whole(0, 2) == 0 ? 1 : std::exp(real(-1, 1)); }
  Vec3 vector() { return {real(-1, 1), real(-1, 1), real(-1, 1)}; }

  Grid grid(int ndim) {
    if (ndim == 2) return Grid({whole(4, 40), whole(4, 40)}, {length(), length()}, {real(-1, 1), real(-1, 1), 0});
    return Grid({whole(3, 20), whole(3, 20), whole(3, 20)}, {length(), length(), length()}, vector());
  }

  std::vector<double> angles() {
    std::vector<double> angles(whole(1, 12));
    for (double& angle : angles) angle = whole(0, 3) == 0 ? whole(0, 7) * kPi / 4 : real(-7, 7);
    return angles;
  }

 private:
  std::mt19937 engine_;
};

class LikeOracle : public OnTarget {
 protected:
  static void expect_like_oracle(const Grid& grid, const Scan& scan, Supersampling supersampling = 1, Index batch = 1) {
    const Projector a = projector(grid, scan, supersampling);
    const Floats x = noise(batch * grid.size(), 1);
    const Floats y = noise(batch * scan.size(), 2);
    // The promise is for 10,000 outputs; the errors of a few scatter more widely.
    const double bar = tolerance() * (std::min(x.size(), y.size()) < 1000 ? 2 : 1);
    EXPECT_LE(relative_error(forward(a, x), oracle::forward(grid, scan, x, supersampling)), bar);
    EXPECT_LE(relative_error(back(a, y), oracle::adjoint(grid, scan, y, supersampling)), bar);
    EXPECT_LE(relative_error(back(a, y, {.interpolate = true}), oracle::interpolating(grid, scan, y)), bar);
    EXPECT_LE(relative_error(row_norms(a), oracle::squared_row_norms(grid, scan, supersampling)), bar);
  }

  static void for_random(int ndim, const std::function<Scan(Draw&)>& scan) {
    for (unsigned seed = 0; seed < 25; ++seed) {
      SCOPED_TRACE("seed " + std::to_string(seed));
      Draw draw(seed);
      const Grid grid = draw.grid(ndim);
      const int supersampling = std::max(draw.whole(-1, 3), 1);
      const int batch = std::max(draw.whole(-2, 5), 1);
      const Scan drawn = scan(draw);
      expect_like_oracle(grid, drawn, supersampling, batch);
      if (seed < 6) expect_like_oracle(grid, drawn, seed % 2 == 0 ? Supersampling{3, 1} : Supersampling{1, 3}, batch);
    }
  }
};

}  // namespace raysum::testing
