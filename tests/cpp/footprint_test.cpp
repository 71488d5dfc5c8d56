// The footprint model against its oracle, and what it promises whatever the oracle says.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "tests/cpp/footprint_cases.hpp"

namespace raysum::testing {
namespace {

class Footprints : public UnderFootprints {
 protected:
  static void expect_like_oracle(const FootprintCase& c, Index batch = 1) {
    const Projector a = projector(c.grid, c.scan);
    const Floats x = noise(batch * c.grid.size(), 1);
    const Floats y = noise(batch * c.scan.size(), 2);
    const CallOptions interpolate{.interpolate = true};
    EXPECT_LE(relative_error(forward(a, x), oracle::footprint::forward(c.grid, c.scan, x)), tolerance());
    EXPECT_LE(relative_error(back(a, y), oracle::footprint::adjoint(c.grid, c.scan, y)), tolerance());
    EXPECT_LE(relative_error(back(a, y, interpolate), oracle::footprint::interpolating(c.grid, c.scan, y)),
              tolerance());
    EXPECT_LE(relative_error(forward(a, x, interpolate), oracle::footprint::spreading(c.grid, c.scan, x)), tolerance());
  }
};

INSTANTIATE_TEST_SUITE_P(Cpu, Footprints, ::testing::ValuesIn(kCpuTargets), ::testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Gpu, Footprints, ::testing::ValuesIn(kGpuTargets), ::testing::PrintToStringParamName());

Scan rolled_cone(const std::vector<double>& angles, const Shape& detector, bool curved = false) {
  const Scan scan = cone_beam(angles, detector,
                              {.pixel_size = 2., .source_distance = 90., .detector_distance = 90., .curved = curved});
  return scan.rotated(0.05, {.axis = scan.center()});
}

double inner(const Floats& a, const Floats& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0., std::plus(), std::multiplies<double>());
}

Floats scaled(Floats values, double factor) {
  for (float& value : values) value = static_cast<float>(value * factor);
  return values;
}

// A Gaussian around the middle of a (depth, height, width) array, the same in all layers if `is_flat`.
Floats blob(const Shape& shape, double width, bool is_flat) {
  Floats values;
  const auto square = [&](Index index, int axis) {
    return std::pow(static_cast<double>(2 * index - shape[axis]) / 2, 2);
  };
  for (Index k = 0; k < shape[0] * shape[1] * shape[2]; ++k) {
    const double squares = (is_flat ? 0 : square(k / shape[2] / shape[1], 0)) + square(k / shape[2] % shape[1], 1) +
                           square(k % shape[2], 2);
    values.push_back(static_cast<float>(std::exp(-squares / (2 * width * width))));
  }
  return values;
}

// The most that a voxel of a cube differs from the mean of its two neighbours along an axis, as a share of its value.
double ripple_of(const Floats& cube, Index side) {
  if (!std::ranges::all_of(cube, [](float value) { return value > 0; })) return INFINITY;
  double ripple = 0;
  for (const Index step : {Index{1}, side, side * side}) {
    for (Index k = 0; k < std::ssize(cube); ++k) {
      if (const Index place = k / step % side; place > 0 && place < side - 1)
        ripple = std::max(ripple, std::abs((cube[k - step] + cube[k + step]) / 2. / cube[k] - 1));
    }
  }
  return ripple;
}

TEST_P(Footprints, NamedScansMatchTheOracle) {
  for (const FootprintCase& c : named_footprint_cases()) {
    SCOPED_TRACE(c.name);
    expect_like_oracle(c, c.grid.size() < 100 ? 50 : 1);
  }
}

TEST_P(Footprints, RandomScansMatchTheOracle) {
  for (unsigned seed = 0; seed < 60; ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    Draw draw(seed);
    const FootprintCase c = random_footprint_case(draw);
    // A handful of sums of noise can all be small by chance, and say nothing of a relative error.
    expect_like_oracle(c, 1 + seed % 3 + 60 / std::min(c.grid.size(), c.scan.size()));
  }
}

// Both models, and so both oracles, stand for the same integrals.
TEST_P(Footprints, SmoothDataGiveWhatJosephsModelGives) {
  const Grid grid({24, 28, 30}, {1.1, 1, 0.9});
  const std::vector<double> angles{0.2, 0.8, 4};
  for (const Scan& scan : {rolled_cone(angles, {36, 40}), rolled_cone(angles, {36, 40}, true),
                           parallel_beam(angles, {36, 40}, {.tilt = 1})}) {
    const Projector a = projector(grid, scan);
    const Floats x = blob(grid.shape(), 4, false);
    const Floats y = blob(scan.shape(), 6, true);
    EXPECT_LT(relative_error(forward(a, x), oracle::forward(grid, scan, x)), 0.01);
    EXPECT_LT(relative_error(back(a, y, {.interpolate = true}), oracle::interpolating(grid, scan, y)), 0.01);
  }
}

TEST_P(Footprints, BackProjectionsAreTransposes) {
  for (const FootprintCase& c : named_footprint_cases()) {
    const Projector a = projector(c.grid, c.scan);
    const Floats x = noise(c.grid.size(), 3);
    for (const bool interpolate : {false, true}) {
      const Floats y = forward(a, x, {.interpolate = interpolate});
      EXPECT_NEAR(inner(x, back(a, y, {.interpolate = interpolate})) / inner(y, y), 1, is_fast() ? tolerance() : 1e-5)
          << c.name;
    }
  }
}

TEST_P(Footprints, OneViewsTransposeOfOnesIsSmooth) {
  const Grid grid({20, 20, 20});
  const auto ripple = [&](const Scan& scan) {
    return ripple_of(back(projector(grid, scan), Floats(scan.size(), 1)), 20);
  };
  for (const double pixel : {0.7, 1., 1.6}) {
    for (const double angle : {0., 0.4, kPi / 4}) {
      SCOPED_TRACE("pixels of " + std::to_string(pixel) + " at angle " + std::to_string(angle));
      const auto cone = [&](double source) {
        return cone_beam({angle}, {70, 70}, {.pixel_size = pixel, .source_distance = source, .detector_distance = 0.})
            .corrected({.roll = 0.05});
      };
      EXPECT_LT(ripple(parallel_beam({angle}, {70, 70}, {.pixel_size = pixel}).corrected({.roll = 0.05})),
                is_fast() ? tolerance() : 1e-4);
      EXPECT_LT(ripple(cone(250)), 0.01);
      // A pixel weighs its cells alike, which leaves steps in proportion to the angle that it spans.
      EXPECT_LT(ripple(cone(90)), 1.5 * pixel / 90);
    }
  }
}

TEST_P(Footprints, ValuesOfAnyScaleHold) {
  const Projector a = projector(Grid({14, 15, 16}), rolled_cone(arc(4), {17, 19}));
  const Floats x = noise(a.grid().size(), 4);
  const Floats y = noise(a.scan().size(), 5);
  for (const double scale : {1e-20, 1e20}) {
    EXPECT_LE(difference(forward(a, scaled(x, scale)), scaled(forward(a, x), scale)), tolerance());
    EXPECT_LE(difference(back(a, scaled(y, scale)), scaled(back(a, y), scale)), tolerance());
  }
}

TEST_P(Footprints, LengthsOfAnyScaleHold) {
  for (const double unit : {1e-20, 1e20}) {
    const Grid grid({14, 15, 16}, unit);
    const std::vector<double> angles{0.2, 2};
    expect_like_oracle({"", grid, parallel_beam(angles, {17, 19}, {.pixel_size = unit, .tilt = 0.3})});
    for (const bool curved : {false, true}) {
      expect_like_oracle({"", grid,
                          cone_beam(angles, {17, 19},
                                    {.pixel_size = 2 * unit,
                                     .source_distance = 40 * unit,
                                     .detector_distance = 40 * unit,
                                     .curved = curved})});
    }
  }
}

// "Near" is where Joseph's model carries a block of 13 elements a side around the NaN.
TEST_P(Footprints, ANanStaysNearItsRays) {
  const Grid grid({40, 40, 40});
  const Scan scan = rolled_cone({0.3, 2.2}, {48, 48});
  const Projector a = projector(grid, scan);
  for (const bool is_back : {false, true}) {
    const Shape shape = is_back ? scan.shape() : grid.shape();
    const Index layer = is_back ? 1 : 15;
    Floats input = noise(is_back ? scan.size() : grid.size(), 6);
    Floats block;
    for (Index k = 0; k < std::ssize(input); ++k) {
      const Index distance = std::max({std::abs(k / shape[2] / shape[1] - layer) * (is_back ? 7 : 1),
                                       std::abs(k / shape[2] % shape[1] - 14), std::abs(k % shape[2] - 17)});
      block.push_back(distance <= 6 ? 1 : 0);
    }
    const Floats clean = is_back ? back(a, input) : forward(a, input);
    input[(layer * shape[1] + 14) * shape[2] + 17] = NAN;
    Floats output = is_back ? back(a, input) : forward(a, input);
    EXPECT_TRUE(std::ranges::any_of(output, [](float value) { return std::isnan(value); }));
    const std::vector<double> near =
        is_back ? oracle::adjoint(grid, scan, block, 2) : oracle::forward(grid, scan, block);
    for (std::size_t k = 0; k < output.size(); ++k) {
      if (near[k] > 0) output[k] = clean[k];
    }
    EXPECT_LE(difference(output, clean), tolerance()) << (is_back ? "back" : "forward");
  }
}

}  // namespace
}  // namespace raysum::testing
