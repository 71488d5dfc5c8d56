// The solvers' handling of arrays, options and threads. tests/python checks each against its formula.
#include <algorithm>
#include <cmath>
#include <ctime>

#include "tests/cpp/solvers.hpp"
#include "tests/cpp/support.hpp"

namespace raysum::testing {
namespace {

class Solvers : public OnTarget {
 protected:
  // Attenuation is per unit length, so the data does not depend on the unit.
  static Projector small(double unit = 1) {
    return projector(Grid({2, 5, 6}, unit), parallel_beam(arc(13), {2, 9}, {.pixel_size = unit}));
  }

  static Floats positive(Index count, unsigned seed) {
    Floats values = oracle::noise(count, seed);
    for (float& value : values) value = 1 + std::abs(value);
    return values;
  }

  static Floats solved(const Solver& solver, const Projector& a, const Floats& y, const SolverOptions& options) {
    const Index batch = std::ssize(y) / a.scan().size();
    Floats x(batch * a.grid().size(), NAN);
    solver.run(a, {y.data(), batched(batch, a.scan().shape())}, {x.data(), batched(batch, a.grid().shape())}, options);
    return x;
  }

  static double distance(const Floats& a, const Floats& b) { return oracle::relative_error(a, {b.begin(), b.end()}); }
};

TEST_P(Solvers, FindTheVolumeInAnyUnit) {
  const Floats truth = positive(60, 1);
  const Floats y = forward(small(), truth);
  for (const Solver& solver : kSolvers) {
    const Floats x = solved(solver, small(), y, {.iterations = 80});
    EXPECT_LT(distance(x, truth), 0.1) << solver.name;
    for (const double unit : {0x1p-60, 0x1p60}) {
      Floats scaled = solved(solver, small(unit), y, {.iterations = 80});
      for (float& value : scaled) value *= static_cast<float>(unit);
      EXPECT_LT(distance(scaled, x), 1e-3) << solver.name << " at " << unit;
    }
  }
}

TEST_P(Solvers, ReportTheResidualOfTheirResult) {
  const Projector a = small();
  const Floats y = positive(a.scan().size(), 2);
  const Floats weights = positive(9, 3);
  for (const Solver& solver : {kSolvers[0], kSolvers[2], kSolvers[4]}) {
    Floats x(60);
    Floats seen(60);
    const auto callback = [&](const SolverProgress& progress) {
      progress.copy_volume({seen.data(), a.grid().shape()});
      return progress.iterations == 3;
    };
    const SolverResult result =
        solver.run(a, {y.data(), a.scan().shape()}, {x.data(), a.grid().shape()},
                   {.iterations = 9, .data_weights = InputView(weights.data(), {9}), .callback = callback});
    const std::vector<double> model = oracle::forward(a.grid(), a.scan(), x);
    double squares = 0;
    for (std::size_t i = 0; i < y.size(); ++i) squares += weights[i % 9] * std::pow(model[i] - y[i], 2);
    EXPECT_EQ(result.iterations, 3);
    EXPECT_NEAR(result.residuals.at(0) / std::sqrt(squares), 1, 1e-4) << solver.name;
    EXPECT_EQ(seen, x);
  }
}

TEST_P(Solvers, TakeBatchesWithAnyStridesAndStartFromTheirOutput) {
  const Projector a = small();
  const Floats y = forward(a, positive(Index{6} * 60, 4));
  const Floats start = positive(Index{6} * 60, 5);
  for (const Solver& solver : kSolvers) {
    const Floats want = solved(solver, a, y, {.iterations = 2, .start = InputView(start.data(), {6, 2, 5, 6})});
    Floats x = start;
    const OutputView swapped(x.data(), {3, 2, 2, 5, 6}, {60, 180, 30, 6, 1});
    solver.run(a, {y.data(), {3, 2, 13, 2, 9}, {234, 702, 18, 9, 1}}, swapped, {.iterations = 2, .start = swapped});
    EXPECT_LT(distance(x, want), 1e-6) << solver.name;
  }
}

TEST_P(Solvers, RefuseBadValuesWithTheirPositionAndWriteNothing) {
  const Projector a = small();
  Floats y(Index{2} * 234, 1);
  Floats x(120, 7);
  const auto refused = [&](const Solver& solver, SolverOptions options, const std::string& words) {
    options.iterations += 1;
    return refuses([&] { solver.run(a, {y.data(), {2, 13, 2, 9}}, {x.data(), {2, 2, 5, 6}}, options); }, words);
  };
  const Floats row{1, 0, 1, -1, 2, 1};
  const InputView rows(row.data(), {1, 6});
  EXPECT_TRUE(refused(kSolvers[0], {.iterations = -1}, "iterations is 0"));
  EXPECT_TRUE(refused(kSolvers[0], {.volume_mask = rows}, "volume_mask holds -1 at (0, 3)"));
  EXPECT_TRUE(refused(kSolvers[0], {.min = rows, .max = 1.5}, "min holds 2 at (0, 4), but must be at most max"));
  EXPECT_TRUE(refused(kSolvers[0], {.data_weights = rows}, "data_weights has shape (1, 6), but must broadcast"));
  EXPECT_TRUE(refused(kSolvers[0], {.start = 1e300}, "start is 1e+300"));
  EXPECT_TRUE(refused(kSolvers[0], {.start = InputView(x.data(), {2, 5, 6})}, "overlaps the input, start"));
  EXPECT_TRUE(refused(kSolvers[0], {.relaxation = 2}, "relaxation is 2"));
  EXPECT_TRUE(refused(kSolvers[0], {.subsets = 2}, "sirt has none"));
  EXPECT_TRUE(refused(kSolvers[1], {.subsets = 14}, "13 views"));
  EXPECT_TRUE(refused(kSolvers[2], {.min = 0.}, "cgls cannot keep bounds"));
  EXPECT_TRUE(refused(kSolvers[3], {.start = rows}, "start holds -1 at (0, 3), but must be at least 0 for osem"));
  EXPECT_TRUE(refused(kSolvers[4], {.relaxation = 0.5}, "tv finds its own steps"));
  CglsState other{.direction = {1}};
  EXPECT_TRUE(refused(kSolvers[0], {.resume = &other}, "resume is set, but sirt has no such state"));
  EXPECT_TRUE(refused(kSolvers[2], {.start = 7., .resume = &other}, "resume is from a run with other shapes"));
  y[234 + 7 * 18 + 9 + 4] = y[234 + 8 * 18] = NAN;
  for (const Solver& solver : kSolvers) EXPECT_TRUE(refused(solver, {}, "projections holds nan at (1, 7, 1, 4)"));
  EXPECT_EQ(x, Floats(120, 7));
}

TEST_P(Solvers, NameTheArgumentThatTheyRefuse) {
  const auto error_of = [](const SolverOptions& options) {
    try {
      solved(kSolvers[2], small(), Floats(234), options);
    } catch (const Error& error) {
      return error;
    }
    return Error(ErrorKind::device_failure, "Nothing was refused.");
  };
  const Error named = error_of({.iterations = 0});
  EXPECT_EQ(named.argument(), "iterations");
  EXPECT_STREQ(named.complaint(), "is 0, but must be positive.");
  EXPECT_STREQ(named.what(), "iterations is 0, but must be positive.");
  const Error unnamed = error_of({.iterations = 1, .min = 0.});
  EXPECT_EQ(unnamed.kind(), ErrorKind::invalid_argument);
  EXPECT_EQ(unnamed.argument(), "");
  EXPECT_STREQ(unnamed.complaint(), unnamed.what());
}

TEST_P(Solvers, CglsResumesWithTheBitsOfOneLongRun) {
  const Projector a = small();
  Floats y = forward(a, positive(60, 1));  // The first member meets the tolerance, and the second never does.
  const Floats noise = oracle::noise(234, 2);
  y.insert(y.end(), noise.begin(), noise.end());
  const Floats weights = positive(9, 3);
  const Floats mask{1, 0.5, 1, 1, 0.25, 1};
  const SolverOptions cases[] = {
      {},
      {.volume_mask = InputView(mask.data(), {6}), .data_weights = InputView(weights.data(), {9})},
      {.tolerance = 0.05},
      {.scratch = ::testing::TempDir()},
      {.interpolate = true}};
  for (SolverOptions options : cases) {
    options.iterations = 10;
    const Floats whole = solved(kSolvers[2], a, y, options);
    CglsState state;
    options.resume = &state;
    Floats x;
    for (const int iterations : {5, 1, 4}) {
      options.iterations = iterations;
      if (!x.empty()) options.start = InputView(x.data(), {2, 2, 5, 6});
      x = solved(kSolvers[2], a, y, options);
    }
    EXPECT_EQ(x, whole);
    EXPECT_EQ(state.residuals.size(), 2U);

    options.iterations = 10;
    options.start = 0.;
    EXPECT_EQ(solved(kSolvers[2], a, y, options), whole) << "A start of 0 begins afresh.";
  }
}

TEST_P(Solvers, CglsThatHasMetItsToleranceStaysWhereItIs) {
  const Projector a = small();
  const Floats y = forward(a, positive(60, 1));
  CglsState state;
  const Floats ended = solved(kSolvers[2], a, y, {.iterations = 50, .tolerance = 0.05, .resume = &state});
  const std::vector<double> residuals = state.residuals;
  Floats x = ended;
  const OutputView volume(x.data(), a.grid().shape());
  const SolverResult result = cgls(a, {y.data(), a.scan().shape()}, volume,
                                   {.iterations = 5, .start = InputView(volume), .tolerance = 0.05, .resume = &state});
  EXPECT_EQ(result.iterations, 0);
  EXPECT_EQ(result.residuals, residuals);
  EXPECT_EQ(x, ended);
}

TEST_P(Solvers, IgnoreMaskedNaNsAndKeepMaskedVoxels) {
  const Projector a = small();
  const Floats y = forward(a, positive(60, 6));
  Floats spoiled = y;
  Floats weights(y.size(), 1);
  spoiled[40] = NAN;
  weights[40] = 0;
  const Floats mask{1, 1, 0, 1, 0.5, 1};
  const SolverOptions options{.iterations = 3,
                              .start = 2.,
                              .volume_mask = InputView(mask.data(), {6}),
                              .data_weights = InputView(weights.data(), a.scan().shape())};
  for (const Solver& solver : kSolvers) {
    const Floats x = solved(solver, a, spoiled, options);
    EXPECT_EQ(x, solved(solver, a, y, options)) << solver.name;
    for (int i = 0; i < 60; ++i) EXPECT_EQ(x[i] == 2, i % 6 == 2) << solver.name;
  }
}

TEST_P(Solvers, EmptyDataGivesAnEmptyVolume) {
  for (const Solver& solver : kSolvers)
    EXPECT_EQ(solved(solver, small(), Floats(234), {.iterations = 3}), Floats(60)) << solver.name;
}

TEST_P(Solvers, TheSpectralNormIsWhatPowerIterationFinds) {
  const Projector a =
      projector(Grid({4, 5, 6}), cone_beam(arc(5), {5, 9}, {.source_distance = 9, .detector_distance = 3}));
  Floats x = positive(120, 7);
  double squared = 0;
  for (int step = 0; step < 150; ++step) {
    x = back(a, forward(a, x));
    squared = std::ranges::max(x);
    for (float& value : x) value /= static_cast<float>(squared);
  }
  EXPECT_NEAR(spectral_norm(a) / std::sqrt(squared), 1, 1e-4);
  EXPECT_EQ(spectral_norm(projector(Grid({2, 2}, 1, {99, 0}), parallel_beam({0}, {3}))), 0);
}

INSTANTIATE_TEST_SUITE_P(Cpu, Solvers, ::testing::Values(kCpuTargets.front()), ::testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Gpu, Solvers, ::testing::ValuesIn(kGpuTargets), ::testing::PrintToStringParamName());

TEST(SolverThreads, DoNotChangeTheResult) {
  const Grid grid({4, 330, 330});
  const Scan scan = parallel_beam(arc(3), {4, 330});
  const Floats y(scan.size(), 1);
  Floats x[2] = {Floats(grid.size()), Floats(grid.size())};
  for (const int index : {0, 1}) {
    cgls({grid, scan, {.device = Device::cpu(), .threads = 1 + 2 * index}}, {y.data(), scan.shape()},
         {x[index].data(), grid.shape()}, {.iterations = 3});
  }
  EXPECT_EQ(x[0], x[1]);
}

TEST(SolverThreads, APollEndsALongProjection) {
  struct Interrupted {};
  const Grid grid({64, 256, 256});
  const Scan parallel = parallel_beam(arc(40000), {64, 16});
  const Scan cone = cone_beam(arc(4000), {64, 64}, {.pixel_size = 4, .source_distance = 900, .detector_distance = 0});
  for (const Scan& scan : {parallel, cone}) {
    const float one = 1;
    Floats x(grid.size());
    int polls = 0;
    const SolverOptions options{.iterations = 1, .poll = [&] {
                                  if (++polls == 10) throw Interrupted();
                                }};
    const auto start = std::clock();
    EXPECT_THROW(cgls({grid, scan, {.device = Device::cpu(), .threads = 3}}, {&one, scan.shape(), {0, 0, 0}},
                      {x.data(), grid.shape()}, options),
                 Interrupted);
    EXPECT_LT(std::clock() - start, 4 * CLOCKS_PER_SEC);  // a whole projection takes several times that
  }
}

}  // namespace
}  // namespace raysum::testing
