// 2D fan beams, through their plans, against the oracle.
#include <algorithm>
#include <cmath>
#include <random>

#include "tests/kernels/kernel_fixture.hpp"

namespace raysum::testing {
namespace {

TEST(FanChoice, AFewImagesGoEachOnItsOwn) {
  const auto family = [](Index batch, int supersampling, double source) {
    const Scan scan = cone_beam(angles(3, kPi), {90}, {.source_distance = source, .detector_distance = 0});
    const detail::Geometry geometry = detail::lower(Grid({64, 64}), scan, supersampling);
    const detail::gpu::PlanOptions options{.device = {}, .batched = detail::gpu::is_batched(geometry, batch)};
    return choose_family(geometry, Operation::adjoint, options);
  };
  EXPECT_EQ(family(1, 1, 200), "shadow");
  EXPECT_EQ(family(4, 1, 200), "shadow");
  EXPECT_EQ(family(5, 1, 200), "float32");
  EXPECT_EQ(family(2, 2, 200), "float32");
  EXPECT_EQ(family(1, 1, 40), "general");
}

class Fans : public KernelTest {};

TEST_P(Fans, AFullTurn) {
  const Scan scan =
      cone_beam(angles(37, 2 * kPi), {45}, {.pixel_size = 2, .source_distance = 80, .detector_distance = 80});
  const Case c{Grid({19, 35}), scan, 1, 3};
  check(c, 0.5F);
  check_repeats_with_any_streams(c);
}

TEST_P(Fans, MoreImagesThanAGroup) {
  const Scan scan = cone_beam(angles(5, 2 * kPi, 0), {13}, {.source_distance = 60, .detector_distance = 0});
  check({Grid({9, 8}), scan, 1, 67, 1});
}

TEST_P(Fans, CloseAnglesOverLongBands) {
  const ConeBeamOptions options{.pixel_size = 1.5, .source_distance = 400, .detector_distance = 150};
  check({Grid({150, 37}), cone_beam(angles(18, 0.15, 0.68), {120}, options), 1, 2});
}

TEST_P(Fans, MoreViewsThanABatchOfSteps) {
  check({Grid({7, 9}), cone_beam(angles(269, 2 * kPi), {11}, {.source_distance = 50, .detector_distance = 10}), 1, 2});
}

TEST_P(Fans, WideFlatAndCurvedWithACloseSource) {
  for (const bool curved : {false, true}) {
    const ConeBeamOptions options{
        .pixel_size = 1.3, .source_distance = 58, .detector_distance = 2, .axis_column = 60.3, .curved = curved};
    check({Grid({48, 64}), cone_beam(angles(7, 2 * kPi), {125}, options), 1, 2});
  }
}

// A 3D problem of one slice and one row has those weights.
TEST_P(Fans, WeighByTheSquaredMagnificationForFbp) {
  for (const bool curved : {false, true}) {
    const ConeBeamOptions options{
        .source_distance = 58, .detector_distance = 20, .axis_column = 60.3, .curved = curved};
    const Case c{Grid({48, 64}), cone_beam(angles(7, 2 * kPi), {125}, options), 1, 2};
    const detail::Geometry geometry = with_squared_magnification(detail::lower(c.grid, c.scan, 1));
    const detail::gpu::PlanOptions plan = forcing(GetParam(), {.device = limits_, .batched = true});
    ASSERT_EQ(choose_family(geometry, Operation::interpolating, plan), takes_any_geometry() ? "general" : GetParam());
    const std::vector<float> y = oracle::noise(2 * c.scan.size(), 1);
    const std::vector<float> x = run(*make_plan(geometry, Operation::interpolating, plan), c, false, true, y,
                                     std::vector<float>(2 * c.grid.size(), NAN), false);
    const Scan one_row = cone_beam(angles(7, 2 * kPi), {1, 125}, options);
    EXPECT_LT(oracle::relative_error(x, oracle::interpolating(Grid({1, 48, 64}), one_row, y)), kTolerance);
  }
}

TEST_P(Fans, FineAndCoarsePixels) {
  for (const double pixel : {0.3, 9.}) {
    const ConeBeamOptions options{.pixel_size = pixel, .source_distance = 90, .detector_distance = 60};
    check({Grid({18, 34}), cone_beam(angles(5, 2 * kPi), {static_cast<Index>(60 / pixel)}, options), 1, 2});
  }
}

TEST_P(Fans, NonSquareShiftedSupersampled) {
  const ConeBeamOptions options{.pixel_size = 1.9, .source_distance = 90, .detector_distance = 20, .axis_column = 5.3};
  check({Grid({10, 13}, {1.6, 0.7}, {1.3, -2.1, 0}), cone_beam(angles(9, 5), {14}, options), 3, 2});
}

TEST_P(Fans, ArbitraryVectors) {
  std::mt19937 random(7);
  std::uniform_real_distribution<double> uniform(-1, 1);
  ConeVectors vectors;
  for (int view = 0; view < 20; ++view) {
    const double angle = kPi * uniform(random);
    const double distance = 150 + 70 * uniform(random);
    const double slant = angle + 0.7 * uniform(random);
    const double pixel = std::copysign(1.5 + uniform(random), uniform(random));
    vectors.source.push_back({distance * std::sin(angle), -distance * std::cos(angle), 0});
    vectors.center.push_back({20 * uniform(random), 20 * uniform(random), 0});
    vectors.u.push_back({pixel * std::cos(slant), pixel * std::sin(slant), 0});
  }
  check({Grid({20, 33}), cone_vectors({40}, vectors), 1, 2});
}

TEST_P(Fans, AFarSourceIsLeftToTheGeneralKernels) {
  const auto from = [](double distance) {
    const ConeBeamOptions options{.source_distance = distance, .detector_distance = 0};
    return Case{Grid({9, 8}), cone_beam(angles(8, 2 * kPi, 0), {13}, options), 1, 2};
  };
  check(from(5e7));
  if (takes_any_geometry()) return check(from(3e9));
  EXPECT_FALSE(serves(from(3e9), GetParam() == "shadow" ? Operation::adjoint : Operation::forward));
}

TEST_P(Fans, ANaNStaysInItsImage) {
  const Case c{Grid({9, 8}), cone_beam(angles(5, 2 * kPi), {13}, {.source_distance = 60, .detector_distance = 0}), 1,
               3};
  for (const Operation operation : {Operation::forward, Operation::adjoint, Operation::interpolating}) {
    const Index size = operation == Operation::forward ? c.grid.size() : c.scan.size();
    std::vector<float> input(3 * size, 1);
    std::fill_n(input.begin() + size, size, NAN);
    const std::vector<float> got = apply(c, operation, input);
    const auto member = [&](Index k) {
      return std::vector(got.begin() + k * std::ssize(got) / 3, got.begin() + (k + 1) * std::ssize(got) / 3);
    };
    EXPECT_EQ(member(0), member(2));
    EXPECT_TRUE(std::ranges::any_of(member(1), [](float value) { return std::isnan(value); }));
  }
}

// The rays of this view are close to parallel, and about a voxel apart.
TEST_P(Fans, ANaNSpoilsOnlyTheVoxelsNearItsRay) {
  const Case c{Grid({20, 71}), cone_beam({0}, {71}, {.source_distance = 5000, .detector_distance = 0})};
  std::vector<float> y(71, 1);
  y[31] = NAN;
  for (const Operation operation : {Operation::adjoint, Operation::interpolating}) {
    const std::vector<float> x = apply(c, operation, y);
    for (int voxel = 0; voxel < std::ssize(x); ++voxel) {
      const int distance = std::abs(voxel % 71 - 31);
      if (distance == 0 || distance > 8) {
        ASSERT_EQ(std::isnan(x[voxel]), distance == 0) << voxel;
      }
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, Fans, ::testing::Values("direct", "general", "shadow", "float32", "tensor"), name_of_family);

}  // namespace
}  // namespace raysum::testing
