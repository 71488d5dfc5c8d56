// Seeded random scans, on each family that takes them. RAYSUM_RANDOM_CASES asks for more than the usual few.
#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <random>

#include "tests/kernels/kernel_fixture.hpp"

namespace raysum::testing {
namespace {

class Draws {
 public:
  explicit Draws(unsigned seed) : random_(seed) {}

  double between(double low, double high) { return low * std::pow(high / low, uniform()); }
  Index count(double most) { return static_cast<Index>(between(1, most + 1)); }
  double around(double reach) { return reach * (2 * uniform() - 1); }

 private:
  double uniform() { return std::generate_canonical<double, 53>(random_); }

  std::mt19937 random_;
};

unsigned case_count() {
  const char* const wanted = std::getenv("RAYSUM_RANDOM_CASES");
  return static_cast<unsigned>(wanted == nullptr ? 12 : std::stoi(wanted));
}

Supersampling one_way_only(unsigned seed) { return seed % 2 == 0 ? Supersampling{3, 1} : Supersampling{1, 3}; }

Case random_cone(unsigned seed, bool planar) {
  Draws draw(seed);
  const Vec3 center{draw.around(4), draw.around(4), planar ? 0 : draw.around(4)};
  const Grid grid =
      planar ? Grid({8 + draw.count(80), 8 + draw.count(80)}, {draw.between(0.5, 2), draw.between(0.5, 2)}, center)
             : Grid({draw.count(40), draw.count(20), draw.count(20)},
                    {draw.between(0.5, 2), draw.between(0.5, 2), draw.between(0.5, 2)}, center);
  const double source = draw.between(planar ? 50 : 5, 500);
  const double magnification = draw.between(1, 3);
  ConeBeamOptions options{
      .source_distance = source, .detector_distance = source * (magnification - 1), .curved = draw.around(1) > 0.3};
  const double du = magnification * draw.between(0.3, 4);
  const double widest = options.curved ? 2.4 * magnification * source / du : 1e9;
  const Index cols = 1 + draw.count(std::min(planar ? 150. : 40., widest));
  options.pixel_size = planar ? Values(du) : Values{magnification * draw.between(0.4, 3), du};
  options.axis_column = static_cast<double>(cols) * (0.5 + draw.around(0.1)) - 0.5;
  options.rise_per_turn = planar ? 0 : draw.around(5);
  const std::vector<double> list =
      angles(static_cast<int>(draw.count(planar ? 40 : 10)), draw.between(0.05, 8), draw.around(4));
  return {grid, cone_beam(list, planar ? Shape{cols} : Shape{1 + draw.count(30), cols}, options),
          draw.around(1) > 0.6 ? 2 : 1, 2};
}

class RandomCones : public KernelTest {};

TEST_P(RandomCones, MatchTheOracle) {
  const unsigned cases = case_count();
  unsigned checked = 0;
  for (unsigned seed = 0; seed < cases; ++seed) {
    SCOPED_TRACE(seed);
    const Case c = random_cone(seed, takes_any_geometry() ? seed % 2 == 0 : GetParam() != "upright");
    const Operation last = GetParam() == "direct" ? Operation::spreading : Operation::interpolating;
    for (const Operation operation : {Operation::forward, Operation::adjoint, last}) {
      if (!serves(c, operation)) continue;
      check(c, operation);
      ++checked;
    }
  }
  EXPECT_GE(checked, cases);
}

TEST_P(RandomCones, MatchTheOracleWithSeveralRaysOneWayOnly) {
  unsigned checked = 0;
  for (unsigned seed = 0; seed < case_count() / 2; ++seed) {
    SCOPED_TRACE(seed);
    Case c = random_cone(seed, GetParam() == "float32" || GetParam() == "tensor");
    c.supersampling = one_way_only(seed);
    for (const Operation operation : {Operation::forward, Operation::adjoint, Operation::squared_row_norms}) {
      if (!serves(c, operation)) continue;
      check(c, operation);
      ++checked;
    }
  }
  EXPECT_GE(checked, case_count() / 6);
}

INSTANTIATE_TEST_SUITE_P(, RandomCones,
                         ::testing::Values("direct", "general", "upright", "shadow", "float32", "tensor"),
                         name_of_family);

class RandomPoses : public KernelTest {};

TEST_P(RandomPoses, MatchTheOracle) {
  unsigned checked = 0;
  for (unsigned seed = 0; seed < case_count(); ++seed) {
    SCOPED_TRACE(seed);
    Draws draw(seed);
    const Grid grid({draw.count(30), draw.count(30), draw.count(30)},
                    {draw.between(0.7, 1.4), 1, draw.between(0.7, 1.4)},
                    {draw.around(9), draw.around(9), draw.around(9)});
    const double source = draw.between(100, 3000);
    const Scan upright =
        cone_beam(angles(static_cast<int>(draw.count(8)), 6, draw.around(4)), {5 + draw.count(40), 5 + draw.count(40)},
                  {.pixel_size = {draw.between(0.8, 12), draw.between(0.8, 12)},
                   .source_distance = source,
                   .detector_distance = source});
    const Scan scan = upright.corrected({.roll = draw.around(2)})
                          .rotated(draw.around(3), {.axis = Vec3{draw.around(1), draw.around(1), draw.around(1)}});
    const Case c{grid, scan, draw.around(1) > 0.6 ? 2 : 1};
    for (const Operation operation : {Operation::adjoint, Operation::interpolating}) {
      // Where the beam only grazes the grid, all weights are near 0, and so no error is small beside them.
      const double most = std::ranges::max(expected(c, operation, std::vector<float>(scan.size(), 1)));
      if (!serves(c, operation) || (most > 0 && most < 0.25)) continue;
      check(c, operation);
      ++checked;
    }
  }
  EXPECT_GE(checked, case_count());
}

INSTANTIATE_TEST_SUITE_P(, RandomPoses, ::testing::Values("general", "shadow"), name_of_family);

class RandomParallelPoses : public KernelTest {};

TEST_P(RandomParallelPoses, MatchTheOracle) {
  for (unsigned seed = 0; seed < case_count(); ++seed) {
    SCOPED_TRACE(seed);
    Draws draw(seed);
    const Grid grid({2 + draw.count(20), 2 + draw.count(20), 2 + draw.count(20)},
                    {draw.between(0.7, 1.4), 1, draw.between(0.7, 1.4)});
    const Scan scan = parallel_beam(angles(4, 3, draw.around(4)), {5 + draw.count(80), 5 + draw.count(80)},
                                    {.pixel_size = {draw.between(0.3, 3), draw.between(0.3, 3)}})
                          .corrected({.roll = draw.around(2)})
                          .rotated(draw.around(3), {.axis = Vec3{draw.around(1), draw.around(1), draw.around(1)}});
    for (const Operation operation : {Operation::adjoint, Operation::interpolating}) check({grid, scan}, operation);
    if (seed >= case_count() / 3) continue;
    for (const Operation operation : {Operation::forward, Operation::adjoint})
      check({grid, scan, one_way_only(seed)}, operation);
  }
}

INSTANTIATE_TEST_SUITE_P(, RandomParallelPoses, ::testing::Values("general"), name_of_family);

// Some detectors are too narrow for the grid, so that blocks skip steps.
Case random_stack(unsigned seed) {
  Draws draw(seed);
  const Grid grid({draw.count(4), 20 + draw.count(60), 20 + draw.count(60)}, {1, draw.between(0.8, 1.25), 1});
  const Index cols = 10 + draw.count(90);
  const std::vector<double> list = angles(8 + static_cast<int>(draw.count(40)), draw.between(0.05, 8), draw.around(4));
  return {grid, parallel_beam(list, {grid.shape()[0], cols},
                              {.pixel_size = {1, draw.between(0.5, 2)},
                               .axis_column = static_cast<double>(cols) * (0.5 + draw.around(0.4))})};
}

class RandomStacks : public KernelTest {};

TEST_P(RandomStacks, MatchTheOracle) {
  for (unsigned seed = 0; seed < case_count() / 2; ++seed) {
    SCOPED_TRACE(seed);
    Case c = random_stack(seed);
    check(c);
    if (seed >= case_count() / 6) continue;
    c.supersampling = one_way_only(seed);
    for (const Operation operation : {Operation::forward, Operation::adjoint}) check(c, operation);
  }
}

INSTANTIATE_TEST_SUITE_P(, RandomStacks, ::testing::Values("float32", "tensor", "warpgroup"), name_of_family);

class FewSlices : public KernelTest {};

TEST_P(FewSlices, TakeAWarpWithTheTilingOfAWarpgroup) {
  const detail::gpu::PlanOptions options{.device = limits_, .batched = true};
  for (unsigned seed = 0; seed < case_count() / 2; ++seed) {
    const Case c = random_stack(seed);
    const detail::Geometry geometry = detail::lower(c.grid, c.scan, 1);
    for (const Operation operation : {Operation::forward, Operation::adjoint}) {
      const bool forward = operation == Operation::forward;
      const bool has_fine_pixels = std::hypot(c.scan.u()[0].x, c.scan.u()[0].y) < 1.25;
      if (forward || !has_fine_pixels) {
        ASSERT_EQ(choose_family(geometry, operation, options), GetParam());
      }
      const std::vector<float> input = oracle::noise(forward ? c.grid.size() : c.scan.size(), seed);
      const std::vector<double> want = expected(c, operation, input);
      const std::vector<float> got = run(*make_plan(geometry, operation, options), c, forward, !forward, input,
                                         std::vector<float>(want.size()), false);
      EXPECT_LT(oracle::relative_error(got, want), kTolerance) << seed;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, FewSlices, ::testing::Values("warpgroup"), name_of_family);

}  // namespace
}  // namespace raysum::testing
