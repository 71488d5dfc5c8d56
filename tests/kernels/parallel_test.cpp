// The kernels for parallel beams, through their plans, against the oracle.
#include <cmath>
#include <random>

#include "tests/kernels/kernel_fixture.hpp"

namespace raysum::testing {
namespace {

template <class Change>
Scan changed(const Scan& scan, const Shape& detector, Change change) {
  ParallelVectors vectors{scan.ray(), scan.center(), scan.u(), scan.v()};
  change(vectors);
  return parallel_vectors(detector, vectors);
}

Scan with_u_and_v_swapped(const Scan& scan) {
  return changed(scan, {scan.detector()[1], scan.detector()[0]}, [](ParallelVectors& all) { std::swap(all.u, all.v); });
}

// Turns z into x, x into y and y into z.
Scan with_axes_turned(const Scan& scan) {
  return changed(scan, scan.detector(), [](ParallelVectors& all) {
    for (std::vector<Vec3>* list : {&all.ray, &all.center, &all.u, &all.v}) {
      for (Vec3& vector : *list) vector = {vector.z, vector.x, vector.y};
    }
  });
}

TEST(SliceSharingChoice, AWarpgroupLeavesTheBackProjectionOfFinePixelsToAWarp) {
  const auto family = [](double pixel, Operation operation) {
    const Scan scan = parallel_beam(angles(24, kPi), {64, 40}, {.pixel_size = {1, pixel}});
    return choose_family(detail::lower(Grid({64, 40, 40}), scan, 1), operation,
                         {.device = {.shared_bytes = 227 << 10, .tensor_cores = true, .warpgroups = true}});
  };
  for (const Operation operation : {Operation::adjoint, Operation::interpolating}) {
    EXPECT_EQ(family(1, operation), "warpgroup");
    EXPECT_EQ(family(1.25, operation), "warpgroup");
  }
  EXPECT_EQ(family(0.8, Operation::adjoint), "tensor");
  EXPECT_EQ(family(0.8, Operation::forward), "warpgroup");
}

class Kernels : public KernelTest {};

TEST_P(Kernels, AlignedRows) { check({Grid({66, 19, 35}), parallel_beam(angles(21, kPi), {66, 41})}); }

TEST_P(Kernels, CardsWithLessSharedMemory) {
  for (const int kibibytes : {99, 64}) {
    limits_.shared_bytes = kibibytes << 10;
    const Case c{Grid({35, 9, 10}), parallel_beam(angles(7, kPi), {35, 12})};
    if (GetParam() == "warpgroup") {
      EXPECT_FALSE(serves(c, Operation::forward));
    } else {
      check(c);
    }
  }
}

TEST_P(Kernels, CloseAnglesOverLongBands) {
  check({Grid({2, 150, 37}), parallel_beam(angles(18, 0.1, 0.68), {2, 120})});
}

TEST_P(Kernels, MoreViewsThanABatchOfSteps) { check({Grid({3, 7, 9}), parallel_beam(angles(301, 2 * kPi), {3, 11})}); }

TEST_P(Kernels, RaysOnVoxelFaces) { check({Grid({4, 8, 8}), parallel_beam(angles(8, 2 * kPi, 0), {5, 13})}); }

TEST_P(Kernels, OneOfEverything) { check({Grid({1, 1, 1}), parallel_beam({0.3}, {1, 1}, {.axis_column = 0.2})}); }

TEST_P(Kernels, FineAndCoarsePixels) {
  for (const double pixel : {0.15, 0.8, 1.25, 6.}) {
    SCOPED_TRACE(pixel);
    const Shape detector{static_cast<Index>(6 / pixel) + 1, static_cast<Index>(40 / pixel)};
    check({Grid({5, 18, 34}), parallel_beam(angles(7, kPi), detector, {.pixel_size = pixel})});
  }
}

TEST_P(Kernels, NonCubicShiftedSupersampled) {
  const Grid grid({7, 10, 13}, {0.7, 1.6, 1.1}, {1.3, -2.1, 0.4});
  check({grid, parallel_beam(angles(9, 5), {6, 14}, {.pixel_size = {1.3, 1.9}, .axis_column = 5.3}), 3});
}

TEST_P(Kernels, OtherRotationAxes) {
  const Scan scan = parallel_beam(angles(6, kPi), {9, 12}, {.pixel_size = {0.9, 1.1}});
  check({Grid({7, 8, 9}), with_u_and_v_swapped(scan), 2});
  check({Grid({7, 8, 9}), with_axes_turned(scan)});
  check({Grid({7, 8, 9}), with_u_and_v_swapped(with_axes_turned(with_axes_turned(scan)))});
}

TEST_P(Kernels, BatchesAccumulate) {
  check({Grid({5, 6, 7}), parallel_beam(angles(5, kPi), {8, 9}, {.axis_row = 2.7}), 1, 15, 1}, 0.5F);
  check({Grid({9, 7}), parallel_beam(angles(5, kPi), {10}), 2, 3}, -2.F);
}

TEST_P(Kernels, RowsAcrossChunksRepeatWithAnyStreams) {
  const Scan upright = parallel_beam(angles(6, kPi), {190, 6},
                                     {.pixel_size = {0.8, 1}, .axis_row = {90.2, 70.0, 99.9, 20.5, 500.0, 94.5}});
  const Scan scan = changed(upright, upright.detector(), [](ParallelVectors& all) { all.v[2].z *= -1.5; });
  const Case c{Grid({131, 5, 4}), scan, 2, 1, 1};
  check(c);
  check_repeats_with_any_streams(c);
}

TEST_P(Kernels, ADetectorFarAwaySeesNothing) {
  const Case c{Grid({3, 4, 5}),
               parallel_beam(angles(2, kPi), {3, 6}, {.axis_column = {1e15, 2.5}, .axis_row = {1., -1e15}})};
  EXPECT_EQ(apply(c, Operation::forward, oracle::noise(60, 1)), std::vector<float>(36));
  EXPECT_EQ(apply(c, Operation::adjoint, oracle::noise(36, 1)), std::vector<float>(60));
}

TEST_P(Kernels, SlicesKeepTheirOwnScaleAndTheirOwnNaN) {
  const Case c{Grid({4, 6, 60}), parallel_beam({0.05}, {4, 60})};
  const float scales[] = {1e20F, 1e-20F, 1, 1e-12F};
  std::vector<float> x = oracle::noise(c.grid.size(), 4);
  for (std::size_t i = 0; i < x.size(); ++i) x[i] *= scales[i / 360];
  const std::vector<double> want = expected(c, Operation::forward, x);
  x[2 * 360 + 2] = INFINITY;
  const std::vector<float> got = apply(c, Operation::forward, x);
  EXPECT_FALSE(std::isfinite(got[2 * 60 + 2]));
  for (Index row = 0; row < 4; ++row) {
    const Index first = row * 60 + (row == 2 ? 12 : 0);
    const Index end = row * 60 + 60;
    EXPECT_LT(
        oracle::relative_error({got.begin() + first, got.begin() + end}, {want.begin() + first, want.begin() + end}),
        kTolerance)
        << "row " << row;
  }
}

INSTANTIATE_TEST_SUITE_P(, Kernels, ::testing::Values("direct", "general", "float32", "tensor", "warpgroup"),
                         name_of_family);

class GeneralKernels : public KernelTest {};

TEST_P(GeneralKernels, Laminography) {
  for (const double tilt : {0.01, 0.5, 1.2}) {
    check({Grid({11, 34, 18}), parallel_beam(angles(5, 2 * kPi), {70, 72}, {.tilt = tilt}), 1, 1, 20000});
  }
}

// The first detector holds the shadows of whole bricks, and the second cuts them on every side.
TEST_P(GeneralKernels, RolledDetectors) {
  for (const auto& [roll, pixel] : {std::pair{2e-4, 1.}, {0.02, 1.}, {0.7, 0.9}, {0.1, 0.4}, {2., 3.}}) {
    for (const double width : {60., 11.}) {
      const auto pixels = static_cast<Index>(width / pixel);
      const Scan level = parallel_beam(angles(7, kPi, 0), {pixels, pixels + 1}, {.pixel_size = pixel});
      SCOPED_TRACE(::testing::Message() << "roll " << roll << ", width " << width);
      const Case c{Grid({13, 18, 15}), level.corrected({.roll = roll, .check_angles = false})};
      for (const Operation operation : {Operation::adjoint, Operation::interpolating}) check(c, operation);
    }
  }
}

TEST_P(GeneralKernels, ArbitraryVectors) {
  std::mt19937 random(5);
  const auto vectors = [&] {
    std::normal_distribution<double> normal;
    std::vector<Vec3> list(12);
    for (Vec3& vector : list) vector = {normal(random), normal(random), normal(random)};
    return list;
  };
  check(
      {Grid({70, 6, 5}, {0.2, 1.5, 1}), parallel_vectors({9, 10}, {vectors(), vectors(), vectors(), vectors()}), 2, 2});
}

TEST_P(GeneralKernels, OneSlice) {
  for (const double pixel : {0.3, 1., 2.5}) {
    check({Grid({70, 37}), parallel_beam(angles(9, kPi), {static_cast<Index>(140 / pixel)}, {.pixel_size = pixel}), 1,
           2});
  }
  for (const double tilt : {0., 0.02})
    check({Grid({1, 20, 9}), parallel_beam(angles(5, kPi), {1, 150}, {.axis_row = 0.3, .tilt = tilt})});
}

// Reads each row of the input from its end, with a step of its own.
class SteppingPlan final : public detail::gpu::Plan {
 public:
  SteppingPlan(const Plan& plan, Index step) : plan_(plan), step_(step) {}

  [[nodiscard]] std::span<const std::byte> table() const override { return plan_.table(); }
  [[nodiscard]] detail::gpu::Needs needs(Index batch) const override { return plan_.needs(batch); }

  void enqueue(detail::gpu::Dispatcher& dispatcher, const detail::gpu::Operands& operands) const override {
    detail::gpu::Operands stepping = operands;
    stepping.input.data += operands.input.shape[3] - 1;
    stepping.input.stride[3] = step_;
    plan_.enqueue(dispatcher, stepping);
  }

 private:
  const Plan& plan_;
  Index step_;
};

TEST_P(GeneralKernels, ReversedAndBroadcastRows) {
  constexpr Index kCols = 130;
  const Scan fan = cone_beam(angles(5, kPi), {kCols}, {.source_distance = 200, .detector_distance = 0});
  for (const Case& c : {Case{Grid({70, 37}), parallel_beam(angles(5, kPi), {kCols})}, Case{Grid({70, 37}), fan},
                        Case{Grid({9, 20, 17}), parallel_beam(angles(3, kPi), {30, kCols}).corrected({.roll = 0.1})}}) {
    const Family family = c.scan.beam() == Beam::cone && GetParam() == "general" ? "shadow" : GetParam();
    const auto plan = detail::gpu::make_plan(detail::lower(c.grid, c.scan, 1), Operation::adjoint,
                                             forcing(family, {.device = limits_}));
    const std::vector<float> stored = oracle::noise(c.scan.size(), 1);
    for (const Index step : {-1, 0}) {
      std::vector<float> y(stored.size());
      for (Index i = 0; i < std::ssize(y); ++i) y[i] = stored[i - i % kCols + kCols - 1 + step * (i % kCols)];
      const std::vector<float> x =
          run(SteppingPlan(*plan, step), c, false, true, stored, std::vector<float>(c.grid.size(), NAN), false);
      EXPECT_LT(oracle::relative_error(x, expected(c, Operation::adjoint, y)), kTolerance) << step;
    }
  }
}

TEST_P(GeneralKernels, ExtremePixels) {
  for (const double pixel : {1e-6, 3e3}) {
    check({Grid({9, 20, 20}), parallel_beam(angles(3, kPi), {3, 5}, {.pixel_size = pixel, .axis_column = 2.0001})});
  }
}

INSTANTIATE_TEST_SUITE_P(, GeneralKernels, ::testing::Values("direct", "general"), name_of_family);

}  // namespace
}  // namespace raysum::testing
