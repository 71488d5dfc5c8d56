// The kernels for cone beams, through their plans, against the oracle.
#include <cmath>
#include <random>

#include "tests/kernels/kernel_fixture.hpp"

namespace raysum::testing {
namespace {

template <class Change>
Scan changed(const Scan& scan, Change change) {
  ConeVectors vectors{scan.source(), scan.center(), scan.u(), scan.v(), scan.radius()};
  change(vectors);
  return cone_vectors(scan.detector(), vectors);
}

// Columns that follow an axis of the grid, and a source outside it.
class UprightCones : public KernelTest {};

TEST_P(UprightCones, MoreRowsAndSlicesThanAWarpTakes) {
  const ConeBeamOptions options{.pixel_size = 2, .source_distance = 150, .detector_distance = 150};
  check({Grid({135, 9, 11}), cone_beam(angles(5, 2 * kPi), {141, 14}, options)});
}

TEST_P(UprightCones, WideFansHaveTwoDominantAxes) {
  const ConeBeamOptions options{
      .pixel_size = {1.2, 2.5}, .source_distance = 22, .detector_distance = 8, .axis_column = 17.3};
  const Case c{Grid({6, 21, 19}), cone_beam(angles(35, 2 * kPi, 0), {9, 31}, options), 1, 1, 3000};
  check(c);
  check_repeats_with_any_streams(c);
}

TEST_P(UprightCones, CurvedAndHelical) {
  const Scan scan = cone_beam(angles(11, 5 * kPi), {6, 25},
                              {.pixel_size = {1.5, 2.1},
                               .source_distance = 25,
                               .detector_distance = 15,
                               .axis_column = 10.25,
                               .rise_per_turn = 9,
                               .curved = true});
  const Grid grid({24, 13, 17}, 1, {0, 0, 10});
  check({grid, scan});
  for (const double radius : {30., 90.}) check({grid, changed(scan, [&](ConeVectors& all) { all.radius = radius; })});
}

TEST_P(UprightCones, NonCubicShiftedSupersampledBatchesAccumulate) {
  const Grid grid({7, 10, 13}, {0.7, 1.6, 1.1}, {1.3, -2.1, 0.4});
  const ConeBeamOptions options{
      .pixel_size = {1.3, 1.9}, .source_distance = 40, .detector_distance = 0, .axis_row = 1.2};
  check({grid, cone_beam(angles(5, 5), {6, 14}, options), 2, 3, 1}, 0.5F);
  check({grid, cone_beam(angles(5, 5), {6, 14}, options), 1, 3});
}

TEST_P(UprightCones, FineAndCoarsePixels) {
  for (const double pixel : {0.7, 9.}) {
    const Shape detector{static_cast<Index>(16 / pixel) + 1, static_cast<Index>(40 / pixel)};
    check({Grid({7, 12, 14}),
           cone_beam(angles(5, kPi), detector, {.pixel_size = pixel, .source_distance = 50, .detector_distance = 50})});
  }
}

TEST_P(UprightCones, OtherAxesAndMirroredDetectors) {
  const Scan scan =
      cone_beam(angles(6, 2 * kPi), {9, 12}, {.pixel_size = 1.6, .source_distance = 30, .detector_distance = 20});
  const Grid grid({7, 8, 9});
  check({grid, scan.rotated(kPi / 2, {.axis = Vec3{1, 0, 0}})});
  check({grid, scan.rotated(2 * kPi / 3, {.axis = Vec3{1, 1, 1}})});
  check({grid, changed(scan, [](ConeVectors& all) {
           all.v[1].z *= -1;
           all.u[2] = {-all.u[2].x, -all.u[2].y, 0.3};
         })});
}

TEST_P(UprightCones, ObliqueParallelRays) {
  const Scan scan = parallel_beam(angles(7, 2 * kPi), {40, 14}, {.tilt = 0.4});
  check({Grid({36, 9, 10}), parallel_vectors(scan.detector(), {scan.ray(), scan.center(), scan.u(), {{0, 0, 0.9}}})});
}

TEST_P(UprightCones, ForwardFromASourceInsideTheGrid) {
  const ConeBeamOptions options{.pixel_size = {0.5, 2}, .source_distance = 3, .detector_distance = 9};
  check({Grid({9, 15, 15}), cone_beam(angles(8, 2 * kPi, 0), {12, 17}, options)}, Operation::forward);
}

INSTANTIATE_TEST_SUITE_P(, UprightCones, ::testing::Values("direct", "general", "upright"), name_of_family);

class GeneralCones : public KernelTest {};

TEST_P(GeneralCones, SourceInsideTheGrid) {
  for (const bool curved : {false, true}) {
    const ConeBeamOptions options{.pixel_size = 2, .source_distance = 3, .detector_distance = 9, .curved = curved};
    check({Grid({9, 15, 15}), cone_beam(angles(8, 2 * kPi, 0), {15, 15}, options)});
    check({Grid({15, 15}), cone_beam(angles(8, 2 * kPi, 0), {15}, options)});
  }
}

TEST_P(GeneralCones, ArbitraryVectors) {
  std::mt19937 random(5);
  const auto vectors = [&](double length) {
    std::normal_distribution<double> normal(0, length);
    std::vector<Vec3> list(12);
    for (Vec3& vector : list) vector = {normal(random), normal(random), normal(random)};
    return list;
  };
  check({Grid({30, 6, 5}, {0.2, 1.5, 1}), cone_vectors({9, 10}, {vectors(10), vectors(3), vectors(1), vectors(1)}), 2,
         2});
}

TEST_P(GeneralCones, RolledDetectorsAndManyViews) {
  const Scan scan =
      cone_beam(angles(70, 2 * kPi), {7, 9}, {.pixel_size = 2, .source_distance = 30, .detector_distance = 30});
  const Case c{Grid({5, 9, 7}), scan.corrected({.roll = 0.1}), 1, 1, 1000};
  check(c);
  check_repeats_with_any_streams(c);
}

TEST_P(GeneralCones, AGridBesideACurvedDetectorGetsNothing) {
  const Case c{
      Grid({2, 3, 4}, 1, {-1e9, 0, 0}),
      cone_beam({0.}, {8, 9}, {.pixel_size = 2, .source_distance = 30, .detector_distance = 30, .curved = true})};
  EXPECT_EQ(apply(c, Operation::interpolating, std::vector<float>(c.scan.size(), 1)), std::vector<float>(24));
}

TEST_P(GeneralCones, AFarSource) {
  for (const bool curved : {false, true}) {
    const ConeBeamOptions options{.source_distance = 1e8, .detector_distance = 10, .curved = curved};
    check({Grid({5, 9, 7}), cone_beam(angles(4, kPi), {6, 41}, options)});
  }
}

TEST_P(GeneralCones, AHugeRadiusIsFlat) {
  const Scan flat = cone_beam(angles(4, kPi), {6, 9}, {.source_distance = 9, .detector_distance = 2});
  check({Grid({4, 5, 6}), changed(flat, [](ConeVectors& all) { all.radius = {1e15, 20, 1e30, 1e7}; })});
}

INSTANTIATE_TEST_SUITE_P(, GeneralCones, ::testing::Values("direct", "general"), name_of_family);

// Flat detectors in any pose, with a source well clear of the grid.
class DistantCones : public KernelTest {
 protected:
  static Scan orbit(int views, const Shape& detector, double pixel, double first = 0.1) {
    return cone_beam(angles(views, 2 * kPi, first), detector,
                     {.pixel_size = pixel, .source_distance = 110, .detector_distance = 110});
  }
};

TEST_P(DistantCones, RolledDetectorsAndMoreViewsThanABatch) {
  const Case c{Grid({9, 18, 17}), orbit(37, {12, 22}, 2).corrected({.roll = 0.1})};
  check(c);
  check_repeats_with_any_streams(c);
}

TEST_P(DistantCones, RaysOnDiagonals) {
  const Scan scan = orbit(8, {11, 21}, 2, 0);
  check({Grid({7, 13, 13}), scan});
  check({Grid({9, 9, 9}), scan.rotated(std::atan(std::sqrt(0.5)), {.axis = Vec3{1, -1, 0}})});
}

TEST_P(DistantCones, FineAndCoarsePixels) {
  for (const double pixel : {0.7, 1.4, 1.8, 2.6, 20.}) {
    SCOPED_TRACE(pixel);
    const Shape detector{static_cast<Index>(14 / pixel) + 1, static_cast<Index>(40 / pixel)};
    check({Grid({6, 12, 14}), orbit(5, detector, pixel).corrected({.roll = 0.02})});
  }
}

TEST_P(DistantCones, NonCubicShiftedSupersampledBatchesAccumulate) {
  const Grid grid({7, 10, 19}, {0.7, 1.2, 1.1}, {1.3, -2.1, 0.4});
  check({grid, orbit(5, {5, 9}, 4).rotated(0.7, {.axis = Vec3{1, 0, 0}}), 2, 3}, 0.5F);
}

TEST_P(DistantCones, ACornerOfALargeScan) {
  const ConeBeamOptions options{
      .pixel_size = 2, .source_distance = 4096, .detector_distance = 4096, .axis_column = -950., .axis_row = -950.};
  check({Grid({12, 20, 20}, 1, {1000, 0, 1000}),
         cone_beam({-0.01, 0., 0.005}, {90, 90}, options).corrected({.roll = 0.02})});
}

TEST_P(DistantCones, BricksOutsideTheBeam) { check({Grid({30, 5, 50}), orbit(6, {3, 4}, 2)}); }

TEST_P(DistantCones, VeryFineColumns) {
  const auto with_columns_of = [](double width) {
    const ConeBeamOptions options{.pixel_size = {8, width}, .source_distance = 2000, .detector_distance = 0};
    return Case{Grid({8, 16, 16}), cone_beam({0.6}, {3, static_cast<Index>(24 / width)}, options)};
  };
  check(with_columns_of(0.1));
  EXPECT_EQ(serves(with_columns_of(0.02), Operation::interpolating), GetParam() == "general");
}

INSTANTIATE_TEST_SUITE_P(, DistantCones, ::testing::Values("general", "shadow"), name_of_family);

TEST(ConeChoice, ARolledDetectorIsBackProjectedThroughShadows) {
  using detail::gpu::Load;
  const Scan upright = cone_beam({0., 1., 2.}, {40, 40}, {.source_distance = 200, .detector_distance = 0});
  const Scan rolled = upright.corrected({.roll = 0.01});
  const auto family = [](const Scan& scan, Index slices, Operation operation, Load load = Load::large) {
    return choose_family(detail::lower(Grid({slices, 40, 40}), scan, 1), operation,
                         {.device = {.shared_bytes = 64 << 10}, .load = load});
  };
  for (const Operation operation : {Operation::adjoint, Operation::interpolating}) {
    EXPECT_EQ(family(rolled, 40, operation), "shadow");
    EXPECT_EQ(family(upright, 40, operation), "upright");
    EXPECT_EQ(family(upright, 16, operation), "shadow");
    EXPECT_EQ(family(rolled, 1, operation), "general");
    EXPECT_EQ(family(rolled, 40, operation, Load::tiny), "general");
  }
  EXPECT_EQ(family(rolled, 40, Operation::forward), "general");
}

class EveryCone : public KernelTest {};

TEST_P(EveryCone, ANaNSpoilsOnlyItsNeighbours) {
  const Case c{Grid({20, 4, 20}), cone_beam({0.05}, {20, 20}, {.source_distance = 1000, .detector_distance = 0}), 1, 2};
  for (const Operation operation : {Operation::forward, Operation::adjoint, Operation::interpolating}) {
    const bool forward = operation == Operation::forward;
    std::vector<float> input(2 * (forward ? c.grid.size() : c.scan.size()), 1);
    input[forward ? 10 * 80 + 10 : 10 * 20 + 10] = NAN;
    const std::vector<float> got = apply(c, operation, input);
    int spoiled = 0;
    for (Index i = 0; i < std::ssize(got); ++i) {
      if (!std::isnan(got[i])) continue;
      ++spoiled;
      EXPECT_LE(std::abs(i / (forward ? 20 : 80) - 10), 2);
      EXPECT_LE(std::abs(i % 20 - 10), 5);
    }
    EXPECT_GT(spoiled, 0);
  }
}

INSTANTIATE_TEST_SUITE_P(, EveryCone, ::testing::Values("direct", "general", "upright", "shadow"), name_of_family);

}  // namespace
}  // namespace raysum::testing
