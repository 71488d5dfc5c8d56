// The footprint family against the float64 oracle, on each of its kernels and with each size of shared memory.
#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <random>

#include "cuda/dispatch/budget.hpp"
#include "cuda/families/footprint/schedule.hpp"
#include "src/geometry/crop.hpp"
#include "src/geometry/model_choice.hpp"
#include "tests/kernels/kernel_fixture.hpp"
#include "tests/kernels/machine.hpp"

namespace raysum::testing {
namespace {

using namespace detail;
using namespace detail::gpu;

struct Card {
  const char* name;
  Family family;
  int shared_bytes;
};

Geometry geometry_of(const Case& c) { return lower_by_model(c.grid, c.scan, {.model = Model::footprint}); }

Index input_size(const Case& c, Operation operation) {
  return c.batch * (is_back(operation) ? c.scan.size() : c.grid.size());
}

std::vector<double> truth(const Case& c, Operation operation, const std::vector<float>& input) {
  if (operation == Operation::forward) return oracle::footprint::forward(c.grid, c.scan, input);
  if (operation == Operation::adjoint) return oracle::footprint::adjoint(c.grid, c.scan, input);
  if (operation == Operation::spreading) return oracle::footprint::spreading(c.grid, c.scan, input);
  return oracle::footprint::interpolating(c.grid, c.scan, input);
}

Scan cone(const std::vector<double>& at, const Shape& detector, double distance, double pixel = 1) {
  return cone_beam(at, detector, {.pixel_size = pixel, .source_distance = distance, .detector_distance = 0});
}

class Footprints : public ::testing::TestWithParam<Card> {
 protected:
  void SetUp() override {
    const std::optional<DeviceLimits> limits = machine_limits();
    if (!limits) {
      ASSERT_EQ(std::getenv("RAYSUM_REQUIRE_GPU"), nullptr) << "no GPU";
      GTEST_SKIP() << "no GPU";
    }
    if (GetParam().family == "warpgroup" && !limits->warpgroups)
      GTEST_SKIP() << "NOT CHECKED: the footprint kernel for Hopper";
    limits_ = *limits;
    limits_.shared_bytes = std::min(limits_.shared_bytes, GetParam().shared_bytes);
  }

  [[nodiscard]] static double tolerance() { return GetParam().family == "float32" ? kTolerance : 1.5e-3; }

  [[nodiscard]] std::vector<float> apply(const Case& c, Operation operation, const std::vector<float>& input,
                                         std::optional<float> start = {}) const {
    const PlanOptions options = forcing(GetParam().family, {.device = limits_, .piece_bytes = c.piece_bytes});
    const Geometry geometry = geometry_of(c);
    EXPECT_EQ(choose_family(geometry, operation, options), shares_slices_ ? "slice-sharing" : GetParam().family);
    const bool back = is_back(operation);
    const std::vector<float> output(c.batch * (back ? c.grid.size() : c.scan.size()), start.value_or(NAN));
    return run(*make_plan(geometry, operation, options), c, !back, back, input, output, start.has_value());
  }

  void check(const Case& c, Operation operation, std::optional<float> start = {}) const {
    const std::vector<float> input = oracle::noise(input_size(c, operation), 1);
    std::vector<double> want = truth(c, operation, input);
    for (double& value : want) value += start.value_or(0);
    EXPECT_LT(oracle::relative_error(apply(c, operation, input, start), want), tolerance())
        << "operation " << static_cast<int>(operation);
  }

  void check(const Case& c) const {
    check(c, Operation::forward);
    check(c, Operation::adjoint);
  }

  DeviceLimits limits_;
  bool shares_slices_ = false;
};

// The source is so near that cells have every width, in several slabs.
TEST_P(Footprints, NeighbouringViewsOfAWideCone) {
  check({Grid({9, 21, 19}), cone(angles(10, 0.3, 0.62), {13, 33}, 32)});
}

TEST_P(Footprints, SeveralTilesOfViewsThatLieFarApart) {
  check({Grid({70, 10, 75}), cone({-0.5, 0.1, 0.55, 3.3}, {74, 70}, 150)});
}

// The first slab's planes differ by nearly 1.6 in their distance from the source.
TEST_P(Footprints, WholeTilesOfEveryWidth) {
  check({Grid({66, 19, 66}, {0.2, 1, 0.2}), cone({0.02}, {68, 68}, 39.2, 0.24)});
}

TEST_P(Footprints, CurvedHelixOfUnequalVoxels) {
  const Case c{Grid({17, 12, 14}, {0.7, 1, 1.2}), cone_beam(angles(7, 9), {8, 25},
                                                            {.pixel_size = {2.1, 1.5},
                                                             .source_distance = 40,
                                                             .detector_distance = 25,
                                                             .axis_column = 9.3,
                                                             .rise_per_turn = 5,
                                                             .curved = true})};
  for (const Operation operation :
       {Operation::forward, Operation::adjoint, Operation::interpolating, Operation::spreading})
    check(c, operation);
}

TEST_P(Footprints, DetectorsRolledByAnyAngle) {
  const Case c{Grid({13, 10, 11}),
               cone(angles(6, 6), {15, 18}, 45).corrected({.roll = {0.001, 0.6, 1.5, 3.1, -0.9, -2.2}})};
  check(c);
  check(c, Operation::interpolating);
}

TEST_P(Footprints, TiltedParallelBeams) {
  for (const double tilt : {0.5, 1.1}) {
    const Case c{Grid({9, 12, 14}), parallel_beam(angles(5, 2 * kPi), {16, 17}, {.tilt = tilt})};
    check(c);
    check(c, Operation::interpolating);
  }
}

TEST_P(Footprints, RolledParallelBeamsShareTheirWeights) {
  shares_slices_ = true;
  for (const double roll : {0.02, 1.5}) {
    const Scan scan =
        parallel_beam(angles(7, kPi, 0), {12, 15}, {.pixel_size = 1.1}).corrected({.shift_v = 0.3, .roll = roll});
    const Case c{.grid = Grid({10, 9, 13}), .scan = scan, .batch = 2, .piece_bytes = 8000};
    check(c);
    check(c, Operation::interpolating, 0.5F);
    check(c, Operation::spreading, 0.5F);
  }
}

// Back, the views past 30 degrees are enough for blocks of their own.
TEST_P(Footprints, SteepViewsOfARolledParallelBeam) {
  shares_slices_ = true;
  check({Grid({3, 5, 6}), parallel_beam(angles(160, kPi), {4, 8}).corrected({.roll = 0.05})});
}

// The slices lie along y of some virtual detectors and along z of others, so they form no ideal scan.
TEST_P(Footprints, ParallelBeamsRolledEveryWay) {
  shares_slices_ = true;
  check({Grid({10, 9, 13}), parallel_beam(angles(3, kPi), {12, 15}).corrected({.roll = {0.1, 1.6, 3}})});
}

// Eight planes then see more of a view than a small window holds.
TEST_P(Footprints, SteepRays) { check({Grid({20, 9, 20}), cone({0.1}, {40, 40}, 14, 1.5)}); }

TEST_P(Footprints, SmallAndLargePixels) {
  check({Grid({6, 7, 8}), cone(angles(2, 3), {37, 135}, 30, 0.11)});
  check({Grid({40, 5, 45}), cone({0.2, 3}, {5, 6}, 120, 9.3)});
}

TEST_P(Footprints, ShearedColumnsOfSeveralBlocksOfLines) {
  check({Grid({230, 1, 9}), parallel_beam({0.1}, {60, 50}, {.pixel_size = 3, .tilt = 0.1}).corrected({.roll = 0.7})});
}

TEST_P(Footprints, ViewsThatMissTheGrid) {
  check({Grid({5, 6, 7}), cone(angles(3, 3), {6, 7}, 30).shifted(std::vector<Vec3>{{0, 0, 40}, {}, {0, 0, -40}})});
  const Case none{Grid({5, 6, 7}), cone(angles(2, 3), {6, 7}, 30).shifted({0, 0, 40})};
  EXPECT_EQ(apply(none, Operation::forward, oracle::noise(none.grid.size(), 1)), std::vector<float>(none.scan.size()));
  EXPECT_EQ(apply(none, Operation::adjoint, oracle::noise(none.scan.size(), 1)), std::vector<float>(none.grid.size()));
}

TEST_P(Footprints, BatchesAddInTheLeastPieces) {
  const Case c{.grid = Grid({7, 9, 6}), .scan = cone(angles(3, 4), {8, 11}, 20), .batch = 2, .piece_bytes = 1};
  check(c, Operation::forward, 0.5F);
  check(c, Operation::adjoint, 0.5F);
}

// Five members pass in runs of three and two.
TEST_P(Footprints, BatchesShareTheirLaunches) {
  Case c{.grid = Grid({7, 9, 6}), .scan = cone(angles(3, 4), {8, 11}, 20), .batch = 5, .piece_bytes = 1 << 20};
  for (const Operation operation : {Operation::forward, Operation::adjoint}) {
    const auto bytes_of = [&](Index batch) {
      const PlanOptions options = forcing(GetParam().family, {.device = limits_, .piece_bytes = c.piece_bytes});
      return static_cast<Index>(make_plan(geometry_of(c), operation, options)->needs(batch).workspace_bytes);
    };
    c.piece_bytes = 1 << 20;
    const Index member = bytes_of(2) - bytes_of(1);
    c.piece_bytes = 3 * member;
    EXPECT_EQ(bytes_of(5), bytes_of(1) + 2 * member);
    check(c, operation);
  }
}

// Rounding must not add up from plane to plane where cells keep their width.
TEST_P(Footprints, PositiveDataLoseLittle) {
  const Case forward{Grid({8, 128, 8}), parallel_beam({0.02, 0}, {8, 8}, {.tilt = 0.01})};
  const Case back{Grid({8, 8, 8}), parallel_beam(angles(128, 1.2, -0.6), {14, 14}, {.tilt = 0.2})};
  for (const auto& [c, operation] : {std::pair{forward, Operation::forward}, std::pair{back, Operation::adjoint}}) {
    std::vector<float> input = oracle::noise(input_size(c, operation), 2);
    for (float& value : input) value = std::abs(value);
    EXPECT_LT(oracle::relative_error(apply(c, operation, input), truth(c, operation, input)), 1e-4);
  }
}

TEST_P(Footprints, EachMemberHasItsOwnScale) {
  const Case c{.grid = Grid({7, 9, 6}, 1e-3), .scan = cone(angles(2, 3), {8, 11}, 0.02, 1e-3), .batch = 2};
  for (const Operation operation : {Operation::forward, Operation::adjoint}) {
    std::vector<float> input = oracle::noise(input_size(c, operation), 3);
    const std::vector<double> want = truth(c, operation, input);
    const auto scale = [](std::vector<float>& values, float first) {
      for (std::size_t i = 0; i < values.size(); ++i) values[i] *= 2 * i < values.size() ? first : 1 / first;
    };
    scale(input, 1e20F);
    std::vector<float> output = apply(c, operation, input);
    EXPECT_EQ(output, apply(c, operation, input));
    scale(output, 1e-20F);
    EXPECT_LT(oracle::relative_error(output, want), tolerance());
  }
}

TEST_P(Footprints, ValuesAMillionthOfTheLargestKeepTheirPrecision) {
  const Case c{Grid({24, 17, 12}), cone({0.05}, {24, 12}, 45)};
  for (const Operation operation : {Operation::forward, Operation::adjoint}) {
    std::vector<float> input = oracle::noise(input_size(c, operation), 5);
    input[input.size() / 10] = 1e6;
    const std::vector<float> output = apply(c, operation, input);
    const std::vector<double> want = truth(c, operation, input);
    const Index half = std::ssize(output) / 2;
    EXPECT_LT(oracle::relative_error({output.begin() + half, output.end()}, {want.begin() + half, want.end()}),
              tolerance());
  }
}

TEST_P(Footprints, ANanStaysNearItsRays) {
  const Case c{Grid({21, 5, 21}), cone({0.05}, {21, 21}, 60)};
  for (const Operation operation : {Operation::forward, Operation::adjoint}) {
    for (const float spoiler : {NAN, INFINITY}) {
      std::vector<float> input = oracle::noise(input_size(c, operation), 4);
      const std::vector<double> clean = truth(c, operation, input);
      input[input.size() / 2] = spoiler;
      std::vector<float> output = apply(c, operation, input);
      EXPECT_FALSE(std::isfinite(output[output.size() / 2]));
      for (int i = 0; i < std::ssize(output); ++i) {
        if (std::abs(i / (is_back(operation) ? 5 * 21 : 21) - 10) <= 3 && std::abs(i % 21 - 10) <= 3)
          output[i] = static_cast<float>(clean[i]);
      }
      EXPECT_LT(oracle::relative_error(output, clean), tolerance());
    }
  }
}

TEST_P(Footprints, ANanLeavesTheOtherMembersAsTheyAre) {
  const Case c{.grid = Grid({7, 9, 6}), .scan = cone(angles(2, 3), {8, 11}, 20), .batch = 2};
  for (const Operation operation : {Operation::forward, Operation::adjoint}) {
    std::vector<float> input = oracle::noise(input_size(c, operation), 6);
    const std::vector<float> clean = apply(c, operation, input);
    std::fill_n(input.begin(), input.size() / 2, NAN);
    const std::vector<float> output = apply(c, operation, input);
    const Index half = std::ssize(output) / 2;
    EXPECT_TRUE(std::any_of(output.begin(), output.begin() + half, [](float value) { return std::isnan(value); }));
    EXPECT_TRUE(std::equal(output.begin() + half, output.end(), clean.begin() + half));
  }
}

TEST_P(Footprints, RandomScans) {
  std::mt19937 random(7);
  const auto between = [&](double low, double high) {
    return low + (high - low) * static_cast<double>(random()) / 0x1p32;
  };
  const auto length = [&](int most) { return static_cast<Index>(1 + random() % most); };
  for (int trial = 0; trial < 12; ++trial) {
    SCOPED_TRACE(trial);
    const Grid grid({length(20), length(14), length(14)}, {between(0.8, 1.3), 1, between(0.8, 1.3)});
    const std::vector<double> at = angles(static_cast<int>(length(4)), between(0.1, 6), between(0, 6));
    const Shape detector{2 + length(14), 2 + length(14)};
    const Scan upright = trial % 3 == 0 ? parallel_beam(at, detector, {.pixel_size = between(0.6, 2)})
                                        : cone(at, detector, between(45, 120), between(0.6, 2));
    check({grid, upright.corrected({.roll = between(-3, 3)}).rotated(between(0, 2), {.axis = {1, 0.3, 0}})});
  }
}

INSTANTIATE_TEST_SUITE_P(, Footprints,
                         ::testing::Values(Card{"hopper", "warpgroup", 227 << 10}, Card{"in_99_kb", "tensor", 99 << 10},
                                           Card{"in_64_kb", "tensor", 64 << 10}, Card{"float32", "float32", 64 << 10}),
                         [](const auto& card) { return card.param.name; });

// Plans are pure, so these need no device.

constexpr DeviceLimits kHopper{227 << 10, true, true};

Case cube(int side, int views, double widths_away) {
  return {Grid({side, side, side}), cone(angles(views, 2 * kPi), {side, side}, widths_away * side)};
}

Case rolled_slab(int slices, int side, int views) {
  return {Grid({slices, side, side}), parallel_beam(angles(views, kPi), {slices, side}).corrected({.roll = 0.02})};
}

Case rolled_cube(int side) { return rolled_slab(side, side, side); }

TEST(FootprintPlans, TheWorkspaceIsSmallerThanInputAndOutput) {
  for (const Case& c : {cube(128, 128, 2), cube(512, 512, 1.5), cube(512, 16, 2), cube(100, 3000, 10), rolled_cube(512),
                        rolled_cube(160), rolled_slab(64, 1024, 512), rolled_slab(65, 512, 512),
                        rolled_slab(40, 512, 512), rolled_slab(8, 2048, 100)}) {
    const Geometry geometry = geometry_of(c);
    for (const Operation operation : {Operation::forward, Operation::adjoint}) {
      const auto plan = make_plan(geometry, operation, {.device = kHopper, .piece_bytes = ample_piece_bytes(geometry)});
      for (const Index batch : {1, 3})
        EXPECT_LT(plan->needs(batch).workspace_bytes + plan->table().size(),
                  4 * batch * (c.grid.size() + c.scan.size()));
    }
  }
}

TEST(FootprintPlans, TheWorkspaceOfALaboratoryScanIsUnderSixGibibytes) {
  for (const Case& c : {cube(2000, 2400, 2), rolled_cube(2000)}) {
    const Geometry geometry = geometry_of(c);
    for (const Operation operation : {Operation::forward, Operation::adjoint}) {
      const auto plan = make_plan(geometry, operation, {.device = kHopper, .piece_bytes = ample_piece_bytes(geometry)});
      EXPECT_LT(plan->needs(1).workspace_bytes, Index{6} << 30);
    }
  }
}

TEST(FootprintPlans, TheLastWayKeepsWithinWhatStreamingCountsOn) {
  const Geometry whole = geometry_of(cube(60, 50, 1.5));
  const Geometry part = cropped(whole, {{0, 11, 0, 0}, {1, 30, 60, 60}}, {{0, 5, 9, 0}, {1, 25, 33, 60}});
  for (const Operation operation : {Operation::forward, Operation::adjoint}) {
    const Traits traits = traits_of(whole, operation, nullptr, {.device = kHopper});
    for (const Geometry& geometry : {whole, part}) {
      const auto plan = make_plan(geometry, operation, ways_to_fit({.device = kHopper}, 1).back());
      EXPECT_LE(plan->needs(1).workspace_bytes + plan->table().size(),
                traits.fixed_bytes + geometry.views() * traits.bytes_per_view + Index{4} * 60 * geometry.size[2]);
    }
  }
}

TEST(FootprintPlans, FewWarpsAreIdle) {
  for (const auto& [views, least] : {std::pair{512, 0.8}, std::pair{64, 0.55}, std::pair{8, 0.35}}) {
    const footprints::Schedule schedule =
        footprints::make_schedule(geometry_of(cube(512, views, 2)), true, footprints::kHopperWindow, Index{1} << 28);
    double tiles = 0;
    double warps = 0;
    for (const VirtualDetector& detector : schedule.detectors)
      tiles += ceil_div(detector.size[0], footprints::kSide) * ceil_div(detector.size[1], footprints::kSide);
    for (const footprints::Group& group : schedule.groups)
      warps += footprints::kWarps * group.blocks[0] * group.blocks[1];
    EXPECT_GT(tiles / warps, least) << views << " views";
  }
}

}  // namespace
}  // namespace raysum::testing
