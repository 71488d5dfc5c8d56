// The sums for geometry gradients on the GPU's schedule against the CPU's. tests/python holds those to the oracle.
#include <algorithm>
#include <cmath>

#include "cuda/gradient/view_sum_plan.hpp"
#include "src/cpu/view_sums.hpp"
#include "src/geometry/view_gradient.hpp"
#include "tests/kernels/kernel_fixture.hpp"
#include "tests/kernels/machine.hpp"

namespace raysum::testing {
namespace {

using namespace detail;

class GeometrySums : public KernelTest {
 protected:
  struct Data {
    explicit Data(const Case& c)
        : geometry(lower(c.grid, c.scan, c.supersampling)),
          x(oracle::noise(c.batch * c.grid.size(), 1)),
          g(oracle::noise(c.batch * c.scan.size(), 2)),
          batch(c.batch) {}

    [[nodiscard]] Input volume(const float* data) const {
      return contiguous(data, {batch, geometry.size[2], geometry.size[1], geometry.size[0]});
    }

    [[nodiscard]] Input projections(const float* data) const {
      return contiguous(data, {batch, geometry.views(), geometry.rows, geometry.cols});
    }

    Geometry geometry;
    std::vector<float> x, g;
    Index batch;
  };

  [[nodiscard]] std::vector<ViewSums> on_device(const Case& c, int streams = gpu::kDefaultStreams) const {
    const Data data(c);
    std::vector<ViewSums> sums(c.scan.views());
    const auto g = allocate(data.g.size() * sizeof(float));
    const auto totals = allocate(sums.size() * sizeof(ViewSums));
    copy_bytes(g.get(), data.g.data(), data.g.size() * sizeof(float));
    const auto plan = gpu::make_view_sum_plan(data.geometry, rounding_tolerance(c.grid),
                                              data.projections(reinterpret_cast<const float*>(g.get())),
                                              reinterpret_cast<ViewSums*>(totals.get()),
                                              {.device = limits_, .streams = streams, .piece_bytes = c.piece_bytes});
    run(*plan, c, /*from_volume=*/true, /*to_volume=*/false, data.x, {0.F}, /*accumulate=*/false);
    copy_bytes(sums.data(), totals.get(), sums.size() * sizeof(ViewSums));
    return sums;
  }

  void expect_like_cpu(const Case& c) const {
    const Data data(c);
    const std::vector<ViewSums> want = cpu::sum_views({}, data.geometry, rounding_tolerance(c.grid),
                                                      data.volume(data.x.data()), data.projections(data.g.data()));
    const std::vector<ViewSums> got = on_device(c);
    for (int first = 0; first < ViewSums::kTerms; first += 3) {
      double error = 0;
      double norm = 0;
      for (std::size_t view = 0; view < want.size(); ++view) {
        for (int k = first; k < std::min(first + 3, ViewSums::kTerms); ++k) {
          error = std::hypot(error, got[view].term[k] - want[view].term[k]);
          norm = std::hypot(norm, want[view].term[k]);
        }
      }
      EXPECT_LE(error, 1e-5 * norm) << "term " << first;
      EXPECT_TRUE(norm > 0 || first >= ViewSums::kPerRow) << "term " << first;
    }
  }
};

const Grid kUneven({9, 13, 37}, {1.2, 0.9, 0.4}, {0.7, -0.4, 0.3});

Scan cone_of(const Shape& detector, bool curved, double source_distance = 30) {
  return cone_beam(angles(5, 2 * kPi), detector,
                   {.pixel_size = 1.3, .source_distance = source_distance, .detector_distance = 20, .curved = curved});
}

TEST_P(GeometrySums, ParallelBeams) {
  expect_like_cpu({kUneven, parallel_beam(angles(5, kPi), {11, 35}, {.pixel_size = 0.6, .tilt = 0.3})});
  expect_like_cpu({kUneven, parallel_beam(angles(3, kPi), {34, 7}, {.tilt = 1.4}), 2});
}

TEST_P(GeometrySums, RaysOnVoxelCentresAndOnTheBorder) {
  expect_like_cpu({Grid({5, 6, 6}), parallel_beam(angles(8, 2 * kPi, 0), {9, 12})});
}

TEST_P(GeometrySums, ConeBeams) {
  expect_like_cpu({kUneven, cone_of({11, 35}, false)});
  expect_like_cpu({kUneven, cone_of({7, 19}, true).corrected({.roll = 0.4}), 2});
  expect_like_cpu({kUneven, cone_of({33, 33}, false, 3)});  // from within the grid
}

TEST_P(GeometrySums, BatchesOfImages) {
  expect_like_cpu({Grid({35, 41}), parallel_beam(angles(5, kPi), {150}, {.pixel_size = 0.4}), 1, 3});
  expect_like_cpu({Grid({35, 41}), cone_of({37}, true), 3, 2});
}

TEST_P(GeometrySums, InSeveralBandsAndRunsOfMembers) {
  for (const Index piece_bytes : {4000, 80000}) expect_like_cpu({kUneven, cone_of({6, 20}, false), 1, 3, piece_bytes});
}

TEST_P(GeometrySums, RepeatWithAnyStreams) {
  const Case c{Grid({3, 6, 7}), parallel_beam(angles(70, kPi), {3, 8}, {.tilt = 0.1}), 1, 1, 1000};
  expect_like_cpu(c);
  const std::vector<ViewSums> one = on_device(c, 1);
  const std::vector<ViewSums> many = on_device(c, gpu::kMaxStreams);
  for (std::size_t view = 0; view < one.size(); ++view)
    EXPECT_TRUE(std::ranges::equal(one[view].term, many[view].term));
}

INSTANTIATE_TEST_SUITE_P(, GeometrySums, ::testing::Values("general"), name_of_family);

}  // namespace
}  // namespace raysum::testing
