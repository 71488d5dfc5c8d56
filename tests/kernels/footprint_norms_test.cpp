// The row norms of the footprint model against the squared rows of the float64 oracle.
#include <algorithm>
#include <cmath>

#include "cuda/dispatch/budget.hpp"
#include "src/geometry/crop.hpp"
#include "src/geometry/model_choice.hpp"
#include "tests/cpp/footprint_rows.hpp"
#include "tests/kernels/kernel_fixture.hpp"
#include "tests/kernels/machine.hpp"

namespace raysum::testing {
namespace {

using namespace detail;
using namespace detail::gpu;

constexpr double kNormTolerance = 1e-6;

Geometry under_footprints(const Grid& grid, const Scan& scan) {
  return lower_by_model(grid, scan, {.model = Model::footprint});
}

Scan rolled_cone(int views, const Shape& detector, double distance, double pixel = 1) {
  return cone_beam(angles(views, 5), detector,
                   {.pixel_size = pixel, .source_distance = distance, .detector_distance = 0})
      .corrected({.roll = 0.4});
}

class FootprintNorms : public KernelTest {
 protected:
  [[nodiscard]] std::unique_ptr<Plan> plan_for(const Grid& grid, const Scan& scan) const {
    const Geometry geometry = under_footprints(grid, scan);
    EXPECT_EQ(choose_family(geometry, Operation::squared_row_norms, {.device = limits_}), GetParam());
    return make_plan(geometry, Operation::squared_row_norms, {.device = limits_});
  }

  [[nodiscard]] std::vector<float> norms_of(const Grid& grid, const Scan& scan) const {
    return run(*plan_for(grid, scan), {grid, scan}, true, false, std::vector<float>(grid.size(), NAN),
               std::vector<float>(scan.size(), NAN), false);
  }

  void check_norms(const Grid& grid, const Scan& scan) const {
    EXPECT_LT(oracle::relative_error(norms_of(grid, scan), oracle::footprint::squared_row_norms(grid, scan)),
              kNormTolerance);
  }
};

INSTANTIATE_TEST_SUITE_P(, FootprintNorms, ::testing::Values("norms"), name_of_family);

TEST_P(FootprintNorms, AWideConeInSeveralSlabs) { check_norms(Grid({5, 12, 9}), rolled_cone(3, {7, 13}, 16)); }

TEST_P(FootprintNorms, ACurvedDetectorOnUnequalVoxels) {
  check_norms(Grid({7, 6, 8}, {0.7, 1, 1.2}),
              cone_beam(angles(3, 4), {5, 9},
                        {.pixel_size = {2.1, 1.5}, .source_distance = 30, .detector_distance = 20, .curved = true}));
}

TEST_P(FootprintNorms, AParallelBeamInWhichZDominates) {
  check_norms(Grid({4, 7, 6}), parallel_beam(angles(3, 4), {8, 9}, {.tilt = 1.1}));
}

TEST_P(FootprintNorms, SmallAndLargePixels) {
  check_norms(Grid({3, 4, 3}), rolled_cone(1, {9, 15}, 30, 0.05));
  check_norms(Grid({30, 3, 34}), rolled_cone(1, {3, 4}, 120, 12));
}

TEST_P(FootprintNorms, ViewsThatMissTheGrid) {
  const Grid grid({5, 6, 7});
  const Scan scan = rolled_cone(3, {6, 7}, 30);
  check_norms(grid, scan.shifted(std::vector<Vec3>{{0, 0, 40}, {}, {0, 0, -40}}));
  EXPECT_EQ(norms_of(grid, scan.shifted({0, 0, 40})), std::vector<float>(scan.size()));
}

// The batch is the innermost axis but for a gap after each element, and the views are the next.
TEST_P(FootprintNorms, AddToABatchWithStrides) {
  const Grid grid({5, 6, 7});
  const Scan scan = rolled_cone(3, {4, 5}, 30);
  const auto spread_out = [](auto* data) {
    auto array = contiguous(data, {2, 3, 4, 5});
    std::ranges::copy(Extents{2, 4, 60, 12}, array.stride);
    return array;
  };
  std::vector<float> values = oracle::noise(4 * scan.size(), 1);
  std::vector<double> want(values.begin(), values.end());
  const std::vector<double> norms = oracle::footprint::squared_row_norms(grid, scan);
  for (Index k = 0; k < 2 * scan.size(); ++k)
    spread_out(want.data())(k / 60, k / 20 % 3, k / 5 % 4, k % 5) += norms[k % 60];

  const auto plan = plan_for(grid, scan);
  const auto dispatcher = make_dispatcher();
  const auto table = allocate(plan->table().size());
  const std::size_t bytes = values.size() * sizeof(float);
  const auto memory = allocate(bytes);
  copy_bytes(memory.get(), values.data(), bytes);
  write_table(*dispatcher, plan->table(), table.get());
  plan->enqueue(*dispatcher, {{}, spread_out(reinterpret_cast<float*>(memory.get())), true, table.get()});
  copy_bytes(values.data(), memory.get(), bytes);
  EXPECT_LT(oracle::relative_error(values, want), kNormTolerance);
}

// Plans are pure, so this needs no device.
TEST(FootprintNormPlans, KeepWithinWhatStreamingCountsOn) {
  const Geometry whole = under_footprints(Grid({4, 40, 40}), rolled_cone(300, {6, 20}, 36));
  const Geometry part = cropped(whole, {{0, 0, 0, 0}, {1, 4, 40, 40}}, {{0, 5, 2, 0}, {1, 125, 5, 20}});
  const Traits traits = traits_of(whole, Operation::squared_row_norms, nullptr, {});
  for (const Geometry& geometry : {whole, part}) {
    const auto plan = make_plan(geometry, Operation::squared_row_norms, ways_to_fit({}, 1).back());
    EXPECT_EQ(plan->needs(3).workspace_bytes, 0U);
    EXPECT_LE(std::ssize(plan->table()), traits.fixed_bytes + geometry.views() * traits.bytes_per_view);
  }
}

}  // namespace
}  // namespace raysum::testing
