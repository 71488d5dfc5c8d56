// Filtered back projection: its view weights, its filter, and analytic balls.
#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <optional>
#include <random>

#include "src/fbp/redundancy.hpp"
#include "src/fbp/transitions.hpp"
#include "src/geometry/vec3.hpp"
#include "src/support/fft.hpp"
#include "tests/cpp/support.hpp"

namespace raysum::testing {
namespace {

using namespace detail;

std::vector<double> joined(std::initializer_list<std::vector<double>> parts) {
  std::vector<double> all;
  for (const std::vector<double>& part : parts) all.insert(all.end(), part.begin(), part.end());
  return all;
}

// From degrees to degrees.
std::vector<double> weights_of(std::vector<double> angles, double tilt = 0) {
  for (double& angle : angles) angle *= kDegree;
  std::vector<double> weights = view_weights(orbit_of(parallel_beam(angles, {2, 2}, {.tilt = tilt})));
  for (double& weight : weights) weight /= kDegree;
  return weights;
}

double total_weight(const std::vector<double>& degrees) {
  const std::vector<double> weights = weights_of(degrees);
  return std::accumulate(weights.begin(), weights.end(), 0.);
}

void expect_weights(const std::vector<double>& degrees, const std::vector<double>& expected, double tilt = 0) {
  const std::vector<double> weights = weights_of(degrees, tilt);
  ASSERT_EQ(weights.size(), expected.size());
  for (std::size_t i = 0; i < weights.size(); ++i) EXPECT_NEAR(weights[i], expected[i], 1e-6) << degrees[i];
}

TEST(CosineTransform, EqualsItsSumAtAnyLength) {
  for (const Index half : {1, 2, 3, 16, 45, 53, 84}) {
    std::vector<double> values(half + 1);
    for (Index n = 0; n <= half; ++n) values[n] = std::sin(static_cast<double>(n * n + 1));
    const std::vector<double> spectrum = CosineTransform(half)(values);
    ASSERT_EQ(spectrum.size(), values.size());
    for (Index k = 0; k <= half; ++k) {
      double sum = 0;
      for (Index n = 1 - half; n <= half; ++n)
        sum +=
            values[std::abs(n)] * std::cos(std::numbers::pi * static_cast<double>(n * k) / static_cast<double>(half));
      EXPECT_NEAR(spectrum[k], sum, 1e-11) << half << ", " << k;
    }
  }
}

TEST(ViewWeights, HalfAndFullTurns) {
  for (const double tilt : {0.0, 0.5}) {
    expect_weights(arc(18, 180), std::vector(18, 10.0), tilt);
    expect_weights(arc(36, 360), std::vector(36, 5.0), tilt);
    expect_weights(arc(45, 360, -100), std::vector(45, 4.0), tilt);
    expect_weights(arc(108, 1080), std::vector(108, 10.0 / 6), tilt);
  }
  expect_weights({20}, {180});
}

TEST(ViewWeights, RepeatedViewsShare) {
  expect_weights({0, 60, 120, 180}, {30, 60, 60, 30});
  expect_weights({60, 0, 120, 60, 60}, {20, 60, 60, 20, 20});
}

TEST(ViewWeights, UnevenViewsReachHalfway) {
  expect_weights({100, 0, 20, 140, 60}, {40, 30, 30, 40, 40});
  expect_weights({0, 60, 180, 270}, {37.5, 45, 52.5, 45}, 0.5);  // opposite views differ in a tilted beam
}

TEST(ViewWeights, NoViewStretchesOverAGap) {
  expect_weights(arc(61, 122, -60), std::vector(61, 2.0));
  expect_weights(arc(13, 130, -60), std::vector(13, 10.0));
  expect_weights(joined({arc(60, 60), arc(60, 60, 90)}), std::vector(120, 1.0));
  expect_weights(arc(5, 15), std::vector(5, 3.0));
  expect_weights(arc(160, 160), std::vector(160, 1.0));
  expect_weights(joined({arc(60, 120), arc(60, 120, 180)}), std::vector(120, 1.0));
  expect_weights(joined({arc(60, 60), arc(20, 60, 60)}), joined({std::vector(60, 1.0), {2}, std::vector(19, 3.0)}));
}

TEST(ViewWeights, ACoarseStretchIsNoGap) {
  expect_weights(joined({arc(360, 90), arc(15, 90, 90)}),
                 joined({{3.125}, std::vector(359, 0.25), {3.125}, std::vector(14, 6.0)}));
  expect_weights(joined({arc(360, 90), arc(3, 90, 90)}), joined({{15.125}, std::vector(359, 0.25), {15.125, 30, 30}}));
}

TEST(ViewWeights, NeighboursTakeOverDroppedFrames) {
  for (const double step : {0.5, 1.0}) {
    const int rest = static_cast<int>(180 / step) - 50;
    expect_weights(joined({arc(40, 40 * step), arc(rest, rest * step, 50 * step)}),
                   joined({std::vector(39, step), {6 * step, 6 * step}, std::vector(rest - 1, step)}));
  }
}

TEST(ViewWeights, ScatterIsNoGap) {
  std::mt19937 engine(1);
  std::vector<double> turns = arc(120, 3600);  // 30 degrees apart, each met twenty times
  for (double& angle : turns) angle += std::uniform_real_distribution(-0.5, 0.5)(engine);
  EXPECT_NEAR(total_weight(turns), 180, 1e-6);
  std::vector<double> random(40);
  for (double& angle : random) angle = std::uniform_real_distribution(0., 180.)(engine);
  EXPECT_NEAR(total_weight(random), 180, 1e-6);
  expect_weights({20, 20, 200}, {60, 60, 60});
}

TEST(ViewWeights, AreContinuous) {
  // The largest change of a weight, as `weights` is swept from 0 to 1. A jump would not shrink with the sweep's step.
  const auto largest_change = [](const std::function<std::vector<double>(double)>& weights) {
    constexpr int kSteps = 4000;
    double largest = 0;
    std::vector<double> before = weights(0);
    for (int i = 1; i <= kSteps; ++i) {
      const std::vector<double> now = weights(static_cast<double>(i) / kSteps);
      for (std::size_t view = 0; view < now.size(); ++view)
        largest = std::max(largest, std::abs(now[view] - before[view]));
      before = now;
    }
    return largest;
  };
  EXPECT_LT(largest_change([](double t) { return weights_of(arc(30, 120 + 60 * t)); }), 0.1);  // a gap closes
  EXPECT_LT(largest_change([](double t) { return weights_of(arc(30, 280 + 80 * t), 0.5); }), 0.1);
  EXPECT_LT(largest_change([](double t) { return weights_of(joined({arc(9, 180), {24 * t - 2}})); }), 0.1);  // repeats
  EXPECT_LT(largest_change([](double t) { return weights_of(joined({arc(20, 100), {90 + 30 * t}})); }), 0.1);
  EXPECT_LT(largest_change([](double t) { return weights_of({0, 60, 180, 270}, 0.004 * t); }), 0.1);
}

Scan fan(const std::vector<double>& angles, double axis_column = 40) {
  return cone_beam(angles, {81},
                   {.source_distance = 100, .detector_distance = 60, .axis_column = axis_column, .curved = true});
}

struct Shares {
  explicit Shares(const Scan& scan) : orbit(orbit_of(scan)) {
    for (Index view = 0; view < scan.views(); ++view) lines.emplace_back(scan, orbit, view);
    redundancy.emplace(orbit, lines);
  }

  [[nodiscard]] double of(Index view, Index col) const {
    return redundancy->weight(view, lines[view].offset(static_cast<double>(col) - lines[view].end()));
  }

  Orbit orbit;
  std::vector<DetectorLine> lines;
  std::optional<Redundancy> redundancy;
};

// Columns and views are half a degree and a degree apart, so the conjugate of every ray is a ray too.
TEST(Redundancy, ARayAndItsConjugateMakeOne) {
  for (const int views : {222, 270, 340, 346, 360}) {
    for (const Index axis : {40, 41, 45, 70}) {
      const Shares shares(cone_beam(arc(views, views * kDegree), {81},
                                    {.pixel_size = 80 * kDegree,
                                     .source_distance = 100,
                                     .detector_distance = 60,
                                     .axis_column = static_cast<double>(axis),
                                     .curved = true}));
      for (Index view = 1; view + 1 < views; ++view) {
        for (Index col = 2 * axis - 80; col <= 80; ++col) {
          const Index other = (view + 180 - (col - axis)) % 360;
          if (views == 346 && (other == 0 || other >= 345)) continue;  // the end views take over a part of this gap
          const double sum = shares.of(view, col) + (other < views ? shares.of(other, 2 * axis - col) : 0);
          ASSERT_NEAR(sum / kDegree, 1, 1e-6) << views << " views, axis " << axis << ", ray " << view << ", " << col;
        }
      }
    }
  }
}

TEST(Redundancy, IsContinuousInTheOffsetAndTheArc) {
  const auto largest_change = [](const std::function<Scan(double)>& scan_at) {
    constexpr int kSteps = 400;
    double largest = 0;
    std::vector<double> before;
    for (int step = 0; step <= kSteps; ++step) {
      const Shares shares(scan_at(static_cast<double>(step) / kSteps));
      std::vector<double> now{shares.redundancy->reach() * shares.redundancy->long_side() / 20};
      for (const Index view : {1, 9, 45, 52, 88}) {
        for (const Index col : {0, 10, 40, 70, 80}) now.push_back(shares.of(view, col) / (4 * kDegree));
      }
      for (std::size_t i = 0; i < before.size(); ++i) largest = std::max(largest, std::abs(now[i] - before[i]));
      before = now;
    }
    return largest;
  };
  EXPECT_LT(largest_change([](double t) { return fan(arc(90, 2 * kPi), 36 + 8 * t); }), 0.03);
  EXPECT_LT(largest_change([](double t) { return fan(arc(90, 230 * kDegree), 36 + 8 * t); }), 0.03);
  EXPECT_LT(largest_change([](double t) { return fan(arc(90, (330 + 30 * t) * kDegree), 20); }), 0.03);
  EXPECT_LT(largest_change(
                [](double t) { return parallel_beam(arc(90, (175 + 30 * t) * kDegree), {81}, {.axis_column = 20}); }),
            0.03);
}

TEST(FbpReport, WarnsOfWhatAScanLacks) {
  const auto warnings = [](const Scan& scan, Index width = 60) {
    const Grid grid({width, width});
    const Floats y(scan.size());
    Floats x(grid.size());
    const Projector a(grid, scan, {.device = Device::cpu()});
    const FbpReport report = fbp(a, {y.data(), scan.shape()}, {x.data(), grid.shape()});
    return std::accumulate(report.warnings.begin(), report.warnings.end(), std::string());
  };
  EXPECT_EQ(warnings(parallel_beam(arc(30), {81})), "");
  EXPECT_TRUE(warnings(parallel_beam(arc(30, 120 * kDegree), {81}))
                  .starts_with("This scan has a limited arc: it is 60 degrees"));
  EXPECT_EQ(warnings(fan(arc(30, 209 * kDegree))), "");
  EXPECT_TRUE(warnings(fan(arc(30, 190 * kDegree))).starts_with("This scan has a limited arc: it is 19 degrees"));
  EXPECT_EQ(warnings(fan(arc(30, 190 * kDegree)), 10), "");  // a small grid needs a narrow fan
}

TEST(FbpOptions, AreChecked) {
  const Projector a(Grid({2, 2}), parallel_beam(arc(2), {3}), {.device = Device::cpu()});
  const auto refused = [&](const FbpOptions& options, const char* words) {
    Floats x(4);
    const Floats y(6);
    return refuses([&] { fbp(a, {y.data(), {2, 3}}, {x.data(), {2, 2}}, options); }, words);
  };
  EXPECT_TRUE(refused({.filter = static_cast<Filter>(6)}, "filter is 6"));
  EXPECT_TRUE(refused({.weighting = static_cast<Weighting>(2)}, "weighting is 2"));
  EXPECT_TRUE(refused({.padding = -1}, "padding is -1"));
  EXPECT_TRUE(refused({.response = {{0, 1}, {0, 1, 2}}}, "equally long"));
}

TEST(Orbit, IsRefusedWhereThereIsNone) {
  const Scan upright = parallel_beam(arc(20), {4, 4});
  const auto refused = [](const Scan& scan, const char* words) {
    const Projector a(Grid({4, 4, 4}), scan, {.device = Device::cpu()});
    return refuses([&] { reconstruct(a, Floats(scan.size())); }, words);
  };
  ParallelVectors rolled = vectors_of(upright);
  ParallelVectors wobbling = rolled;
  for (int view = 0; view < 20; ++view) {
    rolled.u[view] = upright.u()[view] + 0.2 * upright.v()[view];
    wobbling.ray[view].z = 0.3 * std::sin(view);
  }
  EXPECT_TRUE(refused(parallel_vectors({4, 4}, rolled), "rolled against the rotation axis"));
  EXPECT_TRUE(refused(parallel_vectors({4, 4}, wobbling), "no common axis"));
  EXPECT_TRUE(refused(parallel_beam(arc(20), {4, 4}, {.tilt = kPi / 2}), "along its rotation axis"));
}

// The line integrals of a ball or disc of attenuation 1.
Floats chords(const Scan& scan, Vec3 center, double radius) {
  const Index cols = scan.detector().back();
  const Index rows = scan.size() / scan.views() / cols;
  Floats values(scan.size());
  for (Index i = 0; i < scan.size(); ++i) {
    const Index view = i / cols / rows;
    Vec3 pixel = scan.center()[view] + 0.5 * static_cast<double>(2 * (i % cols) + 1 - cols) * scan.u()[view];
    if (scan.ndim() == 3) pixel = pixel + 0.5 * static_cast<double>(2 * (i / cols % rows) + 1 - rows) * scan.v()[view];
    const double distance = length(cross(pixel - center, unit(scan.ray()[view])));
    values[i] = static_cast<float>(2 * std::sqrt(std::max(radius * radius - distance * distance, 0.)));
  }
  return values;
}

class Fbp : public OnTarget {
 protected:
  // Reconstructs a few voxels around the centre of a ball that lies off the axis.
  static void expect_ball(const Scan& scan, double expected = 1, double scale = 1) {
    const bool flat = scan.ndim() == 2;
    const Vec3 center = scale * Vec3{2, -3, flat ? 0. : 1.};
    const Grid grid = flat ? Grid({3, 4}, {0.6 * scale, 1.1 * scale}, center)
                           : Grid({2, 3, 4}, {1.5 * scale, 0.6 * scale, 1.1 * scale}, center);
    for (const float value : reconstruct(projector(grid, scan), chords(scan, center, 16 * scale))) {
      ASSERT_NEAR(value, expected, 0.01);
    }
  }
};

Floats without_padding(const Projector& a, const Floats& y) {
  const Index members = std::ssize(y) / a.scan().size();
  Floats x(members * a.grid().size(), NAN);
  fbp(a, {y.data(), batched(members, a.scan().shape())}, {x.data(), batched(members, a.grid().shape())},
      {.padding = 0});
  return x;
}

TEST_P(Fbp, IsTheRampFilterAndTheInterpolatingBackProjection) {
  for (const Index cols : {1, 2, 31, 64, 65, 700}) {
    const Grid grid({3, 5, cols});
    const Scan scan = parallel_beam(arc(7), {3, cols});
    const Floats y = oracle::noise(2 * scan.size(), 1);
    Floats filtered(y.size());
    for (Index i = 0; i < std::ssize(y); ++i) {
      double sum = y[i] / 4;
      for (Index n = -(i % cols); n < cols - i % cols; ++n) {
        if (n % 2 != 0) sum -= y[i + n] / std::pow(kPi * static_cast<double>(n), 2);
      }
      filtered[i] = static_cast<float>(sum * kPi / 7);
    }
    const Floats x = without_padding(projector(grid, scan), y);
    EXPECT_LE(oracle::relative_error(x, oracle::interpolating(grid, scan, filtered)), 2 * tolerance()) << cols;
  }
}

TEST_P(Fbp, ContinuesABallThatIsWiderThanTheDetector) {
  const Scan scan = parallel_beam(arc(60), {40});
  const Projector a = projector(Grid({20, 20}), scan);
  const Floats y = chords(scan, {}, 30);
  for (const float value : reconstruct(a, y)) ASSERT_NEAR(value, 1, 0.01);
  for (const float value : without_padding(a, y)) ASSERT_GT(value, 1.15);
}

TEST_P(Fbp, HoldsInAnyUnit) {
  for (const double scale : {1e-20, 0.01, 7.0, 1e20}) {
    SCOPED_TRACE(scale);
    expect_ball(parallel_beam(arc(40), {90}, {.pixel_size = 0.5 * scale, .axis_column = 43.2}), 1, scale);
    expect_ball(parallel_beam(arc(40), {9, 60}, {.pixel_size = {2 * scale, 0.8 * scale}}), 1, scale);
  }
}

TEST_P(Fbp, HoldsAroundAnyAxisAndEitherWayRound) {
  const Scan scan = parallel_beam(arc(30), {16, 60}, {.pixel_size = {1.3, 0.8}});
  const Scan oblique = transformed(scan, [](Vec3 a) {
    return Vec3{0.8 * a.x + 0.6 * a.z, a.y, 0.8 * a.z - 0.6 * a.x};
  });
  for (const Scan& turned : {scan, cycled(scan), cycled(cycled(scan)), oblique}) {
    expect_ball(turned);
    expect_ball(transposed(turned));
  }
}

TEST_P(Fbp, HoldsForDetectorsThatChangeOrSlant) {
  ParallelVectors vectors = vectors_of(parallel_beam(arc(30), {90}, {.pixel_size = 0.5}));
  for (int view = 0; view < 30; ++view) {
    vectors.u[view] = (view % 2 == 0 ? 1 : -1.5) * vectors.u[view] + 0.3 * vectors.ray[view];
    vectors.ray[view] = (view % 3 == 0 ? -2 : 1) * vectors.ray[view];
  }
  expect_ball(parallel_vectors({90}, vectors));
}

TEST_P(Fbp, HoldsForRandomAngles) {
  std::mt19937 engine(1);
  std::vector<double> angles(200);
  for (double& angle : angles) angle = std::uniform_real_distribution(-10., 10.)(engine);
  expect_ball(parallel_beam(angles, {90}, {.pixel_size = 0.5}));
}

TEST_P(Fbp, GivesTheCosineOfTheTiltInLaminography) {
  for (const double tilt : {0.01, -0.5, 1.0}) {
    expect_ball(parallel_beam(arc(40, 2 * kPi), {20, 60}, {.pixel_size = 0.8, .tilt = tilt}), std::cos(tilt));
  }
}

TEST_P(Fbp, KeepsANanInItsRow) {
  const Scan scan = parallel_beam(arc(4), {3, 9});
  Floats y(scan.size(), 1);
  y[9] = std::nanf("");
  const Floats x = reconstruct(projector(Grid({3, 4, 4}), scan), y);
  for (int i = 0; i < 48; ++i) EXPECT_EQ(std::isnan(x[i]), i / 16 == 1) << i;
}

INSTANTIATE_TEST_SUITE_P(Cpu, Fbp, ::testing::ValuesIn(kCpuTargets), ::testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Gpu, Fbp, ::testing::ValuesIn(kGpuTargets), ::testing::PrintToStringParamName());

}  // namespace
}  // namespace raysum::testing
