// The matrix and the row norms of the footprint model, against the oracle and against the projection.
#include "tests/cpp/footprint_rows.hpp"

#include <algorithm>
#include <cmath>

#include "src/geometry/matrix.hpp"
#include "src/geometry/model_choice.hpp"
#include "tests/cpp/footprint_cases.hpp"

namespace raysum::testing {
namespace {

// Weights are rounded to float32 a few times, and summed in float64.
constexpr double kWeightTolerance = 1e-6;

// Pixels of the least and the most size, and of sizes around that from which `PixelFootprint` keeps no table.
std::vector<FootprintCase> cases_of_pixel_sizes() {
  const auto rolled = [](const Shape& detector, double height, double width) {
    return parallel_beam({0.02}, detector, {.pixel_size = {height, width}}).corrected({.roll = 0.3});
  };
  std::vector<FootprintCase> cases{{"least pixels", Grid({3, 4, 3}), rolled({50, 50}, 0.035, 0.035)},
                                   {"most pixels", Grid({300, 2, 300}), rolled({2, 2}, 230, 230)},
                                   {"tall pixels", Grid({300, 2, 100}), rolled({2, 9}, 230, 0.035)},
                                   {"wide pixels", Grid({100, 2, 300}), rolled({9, 2}, 0.035, 230)}};
  for (const double side : {5., 7., 8., 9.}) {
    cases.push_back({"height " + std::to_string(side), Grid({30, 3, 12}), rolled({5, 7}, side, 1)});
    cases.push_back({"width " + std::to_string(side), Grid({12, 3, 30}), rolled({7, 5}, 1, side)});
  }
  return cases;
}

void for_cases(const std::function<void(const FootprintCase&)>& test) {
  Draw draw(3);
  std::vector<FootprintCase> cases = footprint_cases(40, draw);
  for (const FootprintCase& c : cases_of_pixel_sizes()) cases.push_back(c);
  for (const FootprintCase& c : cases) {
    SCOPED_TRACE(c.name);
    test(c);
  }
}

// For each row, the sum of `term(column, value)` over its entries.
template <class Term>
Floats row_sums(const SparseMatrix& matrix, Term term) {
  Floats sums;
  for (Index row = 0; row < matrix.rows; ++row) {
    double sum = 0;
    for (Index k = matrix.row_starts[row]; k < matrix.row_starts[row + 1]; ++k)
      sum += term(matrix.columns[k], matrix.values[k]);
    sums.push_back(static_cast<float>(sum));
  }
  return sums;
}

Floats times(const SparseMatrix& matrix, const Floats& x) {
  return row_sums(matrix, [&](Index column, double value) { return value * x.at(column); });
}

bool has_rising_columns(const SparseMatrix& matrix) {
  for (Index row = 0; row < matrix.rows; ++row) {
    for (Index k = matrix.row_starts[row] + 1; k < matrix.row_starts[row + 1]; ++k) {
      if (matrix.columns[k - 1] >= matrix.columns[k]) return false;
    }
  }
  return true;
}

TEST(FootprintMatrix, IsThatOfTheProjectionAndOfTheRowNorms) {
  for_cases([](const FootprintCase& c) {
    const Projector a = on_cpu(c);
    const SparseMatrix matrix = a.matrix();
    ASSERT_EQ(matrix.rows, c.scan.size());
    ASSERT_EQ(matrix.cols, c.grid.size());
    ASSERT_EQ(std::ssize(matrix.row_starts), matrix.rows + 1);
    EXPECT_TRUE(has_rising_columns(matrix));
    EXPECT_EQ(std::ranges::count(matrix.values, 0.F), 0);

    const Floats x = noise(c.grid.size(), 1);
    EXPECT_LE(relative_error(times(matrix, x), oracle::footprint::forward(c.grid, c.scan, x)), kWeightTolerance);
    EXPECT_LE(difference(forward(a, x), times(matrix, x)), 3e-5);
    const Floats squares = row_sums(matrix, [](Index /*column*/, double value) { return value * value; });
    EXPECT_LE(difference(row_norms(a), squares), kWeightTolerance);
  });
}

// Edges of pixels, cells and voxels coincide up to rounding, which must leave no entries.
TEST(FootprintMatrix, ARayAlongALineOfVoxelsHasThoseAlone) {
  const Scan scan = parallel_beam(arc(4, 2 * kPi), {5, 6}, {.pixel_size = 0.3});
  const SparseMatrix matrix = on_cpu({"", Grid({5, 6, 6}, 0.3), scan}).matrix();
  EXPECT_LE(difference(matrix.values, Floats(6 * scan.size(), 0.3F)), kWeightTolerance);
}

TEST(FootprintMatrix, LengthsOfAnyScaleHold) {
  for (const double unit : {1e-20, 1e20}) {
    const FootprintCase c{"", Grid({5, 6, 7}, unit),
                          parallel_beam({0.2, 2}, {7, 8}, {.pixel_size = unit, .tilt = 0.3})};
    const Floats x = noise(c.grid.size(), 2);
    EXPECT_LE(relative_error(times(on_cpu(c).matrix(), x), oracle::footprint::forward(c.grid, c.scan, x)),
              kWeightTolerance);
  }
}

TEST(FootprintMatrix, IsRefusedUnlessItSurelyFits) {
  const auto geometry_of = [](const FootprintCase& c) {
    return detail::lower_by_model(c.grid, c.scan, {.model = Model::footprint});
  };
  const auto bytes_of = [](const FootprintCase& c) {
    const SparseMatrix matrix = on_cpu(c).matrix();
    return 12 * std::ssize(matrix.values) + 8 * matrix.rows;
  };
  std::vector<FootprintCase> cases = cases_of_pixel_sizes();
  const FootprintCase& cone = cases.emplace_back(named_footprint_cases().front());
  for (const FootprintCase& c : cases) {
    EXPECT_TRUE(refuses([&] { detail::matrix_of(geometry_of(c), bytes_of(c) - 1); }, "could take more than",
                        ErrorKind::out_of_memory))
        << c.name;
  }
  EXPECT_NO_THROW(detail::matrix_of(geometry_of(cone), 2 * bytes_of(cone)));
}

class FootprintRowNorms : public UnderFootprints {};

INSTANTIATE_TEST_SUITE_P(Cpu, FootprintRowNorms, ::testing::ValuesIn(kCpuTargets), ::testing::PrintToStringParamName());

// One kernel serves every precision and load.
INSTANTIATE_TEST_SUITE_P(Gpu, FootprintRowNorms, ::testing::Values(kGpuTargets.front()),
                         ::testing::PrintToStringParamName());

// The oracle's rows are costly, so this takes the pixel of the largest norm and some random ones.
TEST_P(FootprintRowNorms, MatchTheOraclesSquaredRows) {
  Draw draw(4);
  for_cases([&](const FootprintCase& c) {
    const Floats norms = row_norms(projector(c.grid, c.scan));
    Floats sample;
    std::vector<double> expected;
    for (int k = 0; k < 16; ++k) {
      const Index pixel =
          k == 0 ? std::ranges::max_element(norms) - norms.begin() : draw.whole(0, static_cast<int>(norms.size()) - 1);
      sample.push_back(norms[pixel]);
      expected.push_back(oracle::footprint::squared_row_norm(c.grid, c.scan, pixel));
    }
    EXPECT_LE(relative_error(sample, expected), kWeightTolerance);
  });
}

TEST_P(FootprintRowNorms, SubsetsAndMemoryLimitsEqualTheWhole) {
  const Grid grid({9, 14, 12});
  const Scan scan =
      cone_beam(arc(3, 4), {90, 100}, {.pixel_size = 0.15, .source_distance = 20., .detector_distance = 0.})
          .corrected({.roll = 0.2});
  const Projector whole = projector(grid, scan);
  const Floats norms = row_norms(whole);
  const Index image = scan.size() / scan.views();
  EXPECT_LE(difference(row_norms(whole.subset({2})), {norms.end() - image, norms.end()}), kWeightTolerance);
  for (const Index bytes : {10 * image, 2 * image}) {
    ProjectorOptions limited = options();
    limited.memory_limit = bytes;
    EXPECT_LE(difference(row_norms({grid, scan, limited}), norms), kWeightTolerance) << bytes << " bytes";
  }
}

TEST_P(FootprintRowNorms, AddToEveryMemberOfABatch) {
  const Projector a = projector(Grid({5, 6, 7}), parallel_beam(arc(3), {7, 8}, {.tilt = 0.3}));
  const Floats norms = row_norms(a);
  Floats batch = noise(2 * a.scan().size(), 5);
  Floats expected = batch;
  for (std::size_t k = 0; k < expected.size(); ++k) expected[k] += norms[k % norms.size()];
  a.squared_row_norms({batch.data(), batched(2, a.scan().shape())}, {.accumulate = true});
  EXPECT_LE(difference(batch, expected), kWeightTolerance);
}

}  // namespace
}  // namespace raysum::testing
