// Cone and fan beams against the oracle, on every back end.
#include <algorithm>
#include <cmath>

#include "src/geometry/vec3.hpp"
#include "tests/cpp/like_oracle.hpp"

namespace raysum::testing {
namespace {

using namespace detail;

ConeBeamOptions at_distances(double source, double detector, const Values& pixel_size, bool curved = false) {
  return {.pixel_size = pixel_size, .source_distance = source, .detector_distance = detector, .curved = curved};
}

ConeVectors cone_vectors_of(const Scan& scan) {
  return {scan.source(), scan.center(), scan.u(), scan.v(), scan.radius()};
}

// With its z axis along x (once) or y (twice), up to rounding.
Scan turned(const Scan& scan, int times) { return scan.rotated(times * 2 * kPi / 3, {.axis = Vec3{1, 1, 1}}); }

// Flat, or bent around the source or another line. The source lies inside the grid, beside it or far away.
Scan orbit(Draw& draw, int ndim) {
  const Shape detector = ndim == 2 ? Shape{draw.whole(8, 70)} : Shape{draw.whole(2, 20), draw.whole(8, 37)};
  const double source = std::exp(draw.real(1, 5));
  const double beyond = draw.whole(0, 2) == 0 ? 0 : source * draw.real(0, 2);
  const bool curved = draw.whole(0, 1) == 0;
  const auto cols = static_cast<double>(detector.back());
  const double du = (source + beyond) * std::min(draw.length() / source, (curved ? 1.5 : 4) / (cols + 1));
  ConeBeamOptions options = at_distances(source, beyond, du, curved);
  options.axis_column = cols * draw.real(0.3, 0.6);
  if (ndim == 3) {
    options.pixel_size = {du * draw.length(), du};
    options.axis_row = draw.whole(0, 1) == 0 ? 1 : draw.real(0, 3);
    options.rise_per_turn = draw.whole(0, 1) * draw.real(-4, 4);
  }
  ConeVectors vectors = cone_vectors_of(cone_beam(draw.angles(), detector, options));
  if (curved && draw.whole(0, 1) == 0) vectors.radius = (source + beyond) * draw.real(0.9, 3);
  for (Vec3& u : vectors.u) u = (draw.whole(0, 3) == 0 ? -1 : 1) * u;
  for (Vec3& v : vectors.v) v = (draw.whole(0, 3) == 0 ? -1 : 1) * v;
  const Scan scan = cone_vectors(detector, vectors);
  return ndim == 2 ? scan : turned(scan, draw.whole(0, 2));
}

// Sources anywhere, on skewed detectors.
Scan arbitrary_cone(Draw& draw) {
  ConeVectors vectors;
  for (int views = draw.whole(1, 8); views > 0; --views) {
    const Vec3 ray = unit(draw.vector());
    const Vec3 u = unit(cross(ray, draw.vector()));
    vectors.source.push_back(-std::exp(draw.real(1.5, 5)) * ray);
    vectors.center.push_back(draw.real(0, 10) * ray + draw.vector());
    vectors.u.push_back(draw.length() * (u + 0.3 * draw.vector()));
    vectors.v.push_back(draw.length() * (cross(ray, u) + 0.3 * draw.vector()));
  }
  return cone_vectors({draw.whole(2, 37), draw.whole(2, 20)}, vectors);
}

class Cones : public LikeOracle {
 protected:
  /// The scan itself, and with its detector a little off upright.
  static std::vector<Scan> upright_and_rolled(const Scan& scan) { return {scan, scan.corrected({.roll = 0.01})}; }

  /// Where `input[at]` is a NaN, every output that it has a share of is one too, and every other that is one has a
  /// share of an input within `reach` places of it. The second member of the batch has none.
  template <class Call, class Exact>
  static void expect_contained(Call call, Exact exact, const Shape& shape, Index at, Index reach) {
    const Index cols = shape.back();
    const Index rows = shape[shape.size() - 2];
    const Index size = shape.size() == 2 ? rows * cols : shape[0] * rows * cols;
    Floats marks(2 * size);  // the input itself, and then its neighbourhood
    marks[at] = 1;
    for (Index i = 0; i < size; ++i) {
      const Index distance = std::max({std::abs(i % cols - at % cols), std::abs(i / cols % rows - at / cols % rows),
                                       std::abs(i / cols / rows - at / cols / rows)});
      marks[size + i] = distance <= reach ? 1 : 0;
    }
    Floats input = noise(2 * size, 5);
    input[at] = std::nanf("");
    const Floats output = call(input);
    const std::vector<double> shares = exact(marks);
    const Index outputs = std::ssize(output) / 2;
    Index spoilt = 0;
    for (Index i = 0; i < outputs; ++i) {
      ASSERT_TRUE(std::isnan(output[i]) ? shares[outputs + i] > 0 : shares[i] < 1e-5) << i;
      ASSERT_TRUE(std::isfinite(output[outputs + i])) << i;
      spoilt += std::isnan(output[i]) ? 1 : 0;
    }
    EXPECT_GT(spoilt, 0);
  }

  /// Whether batches of fans take the GPU's slice-sharing kernels.
  static bool has_tiles() { return GetParam().device.kind() == Device::Kind::cuda && *GetParam().kernels != 0; }

  static void expect_nans_contained(const Grid& grid, const Scan& scan, bool in_corners = true) {
    const Projector a = projector(grid, scan);
    expect_contained([&](const Floats& x) { return forward(a, x); },
                     [&](const Floats& x) { return oracle::forward(grid, scan, x); }, grid.shape(), grid.size() / 2, 3);
    const Index view = scan.size() / scan.views();
    for (const Index pixel : {view, view + view / 2, 2 * view - 1}) {
      if (!in_corners && pixel != view + view / 2) continue;
      SCOPED_TRACE(pixel);
      expect_contained([&](const Floats& y) { return back(a, y); },
                       [&](const Floats& y) { return oracle::adjoint(grid, scan, y); }, scan.shape(), pixel, 3);
      expect_contained([&](const Floats& y) { return back(a, y, {.interpolate = true}); },
                       [&](const Floats& y) { return oracle::interpolating(grid, scan, y); }, scan.shape(), pixel, 3);
    }
  }
};

TEST_P(Cones, RandomFans) {
  for_random(2, [](Draw& draw) { return orbit(draw, 2); });
}

TEST_P(Cones, RandomOrbits) {
  for_random(3, [](Draw& draw) { return orbit(draw, 3); });
}

TEST_P(Cones, RandomTiltedOrbits) {
  for_random(3, [](Draw& draw) {
    const Scan scan = orbit(draw, 3);
    return scan.rotated(1, {.axis = draw.vector()});
  });
}

TEST_P(Cones, RandomVectors) { for_random(3, arbitrary_cone); }

TEST_P(Cones, TheCentralRayCrossesTheCube) {
  for (const bool curved : {false, true}) {
    const Floats y =
        forward(projector(Grid({8, 8, 8}), cone_beam(arc(4, 2 * kPi), {5, 5}, at_distances(20, 9, 1., curved))),
                Floats(512, 1));
    for (int view = 0; view < 4; ++view) EXPECT_NEAR(y[25 * view + 12], 8, 8 * tolerance());
  }
}

TEST_P(Cones, EveryRatioOfRowsToSlices) {
  for (const double dv : {0.02, 0.45, 0.6, 0.8, 1., 1.5, 2.1, 7., 30.}) {
    SCOPED_TRACE(dv);
    expect_like_oracle(Grid({141, 5, 6}), cone_beam(arc(3), {171, 7}, at_distances(5000, 0, {dv, 1})));
  }
}

TEST_P(Cones, GridsOfManyBricks) {
  for (const bool curved : {false, true}) {
    const Scan scan = cone_beam({0.3, 2.4}, {33, 40}, at_distances(130, 70, {6, 3.5}, curved));
    expect_like_oracle(Grid({131, 34, 67}), scan);
    expect_like_oracle(Grid({35, 67, 34}), scan.corrected({.roll = 0.3}));
  }
  expect_like_oracle(Grid({5, 6, 7}), cone_beam(arc(300, 2 * kPi), {5, 9}, at_distances(20, 10, 1.5)));
}

// Half-angles of 72 and 74 degrees, from sources inside the grid, in its outermost plane, and just outside.
TEST_P(Cones, WideFansFromNearSources) {
  for (const double source : {9., 35., 35.7}) {
    SCOPED_TRACE(source);
    for (const bool curved : {false, true}) {
      const double du = source * (curved ? 0.04 : 0.1);
      const std::vector<double> angles{0, kPi / 4, 2};
      expect_like_oracle(Grid({71, 135}), cone_beam(angles, {65}, at_distances(source, 0, du, curved)), 2);
      for (const double dv : {0.02 * source, 0.5 * source}) {  // the second makes some rays dominant along z
        expect_like_oracle(Grid({5, 71, 69}), cone_beam(angles, {9, 65}, at_distances(source, 0, {dv, du}, curved)));
      }
    }
  }
}

TEST_P(Cones, EverySizeOfFanBatch) {
  for (const Index batch : {1, 2, 8, 9, 33, 70}) {
    SCOPED_TRACE(batch);
    expect_like_oracle(Grid({11, 67}), cone_beam(arc(7, 2 * kPi), {45}, at_distances(60, 40, 2.)), 1, batch);
  }
}

TEST_P(Cones, AxesOfLengthOne) {
  for (const Shape& detector : {Shape{1, 1}, Shape{1, 9}, Shape{9, 1}}) {
    for (const Shape& shape : {Shape{1, 1, 1}, Shape{1, 5, 6}, Shape{5, 1, 6}, Shape{5, 6, 1}}) {
      for (const Scan& scan : upright_and_rolled(cone_beam(arc(5), detector, at_distances(20, 10, 1., true)))) {
        expect_like_oracle(Grid(shape), scan);
      }
    }
  }
}

TEST_P(Cones, AHugeRadiusIsFlat) {
  for (const Scan& flat : upright_and_rolled(cone_beam(arc(4), {6, 9}, at_distances(9, 2, 1.)))) {
    const ConeVectors vectors{flat.source(), flat.center(), flat.u(), flat.v(), {1e15, 20, 1e30, 1e7}};
    expect_like_oracle(Grid({4, 5, 6}), cone_vectors(flat.detector(), vectors));
  }
}

TEST_P(Cones, RaysThatAllMiss) {
  for (const Scan& scan : upright_and_rolled(cone_beam({0, 0.1}, {3, 5}, at_distances(20, 10, 1.)))) {
    for (const Vec3 center : {Vec3{0, -40, 0}, Vec3{1e6, 0, 0}, Vec3{0, 0, 1e9}, Vec3{0, -20, 1e9}}) {
      expect_like_oracle(Grid({3, 4, 5}, 1.0, center), scan);
    }
  }
}

TEST_P(Cones, PositionsStayAccurateInWideGrids) {
  for (const bool curved : {false, true}) {
    expect_like_oracle(Grid({40, 2048}), cone_beam({0.1, 0.8}, {2048}, at_distances(3000, 3000, 2., curved)));
    for (const Scan& scan : upright_and_rolled(cone_beam({0.1, 3}, {12, 2048}, at_distances(3000, 3000, 2., curved)))) {
      expect_like_oracle(Grid({5, 4, 2048}), scan);
    }
    expect_like_oracle(Grid({2048, 4, 5}), cone_beam({0.1, 2}, {2048, 6}, at_distances(3000, 1000, 1.2, curved)));
  }
  expect_like_oracle(Grid({9, 10, 11}), cone_beam(arc(5), {11, 13}, at_distances(1e7, 5, 1.)));
}

TEST_P(Cones, TinyAndHugeData) {
  const Grid grid({9, 10, 11});
  for (const Scan& scan : upright_and_rolled(cone_beam(arc(7), {11, 13}, at_distances(30, 20, 1.5)))) {
    const Projector a = projector(grid, scan);
    for (const Floats& scales : {Floats{1e-20F}, Floats{1e20F}, Floats{1e-6F, 1e6F}}) {  // of slices and of views
      const auto scaled = [&](Index size, Index plane) {
        Floats values = noise(size, 6);
        for (Index i = 0; i < size; ++i) values[i] *= scales[i / plane % scales.size()];
        return values;
      };
      const Floats x = scaled(grid.size(), 110);
      const Floats y = scaled(scan.size(), 143);
      EXPECT_LE(relative_error(forward(a, x), oracle::forward(grid, scan, x)), tolerance());
      EXPECT_LE(relative_error(back(a, y), oracle::adjoint(grid, scan, y)), tolerance());
      EXPECT_LE(relative_error(back(a, y, {.interpolate = true}), oracle::interpolating(grid, scan, y)), tolerance());
    }
  }
}

// The detector is smaller than the grid's shadow, so that voxels land beyond its corners.
TEST_P(Cones, ANanSpoilsOnlyWhatIsNear) {
  for (const bool curved : {false, true}) {
    for (const double pixel : {0.7, 1.4, 2.3}) {
      SCOPED_TRACE(std::to_string(pixel) + (curved ? " curved" : " flat"));
      ConeBeamOptions options = at_distances(60, 40, pixel, curved);
      options.axis_column = 6.3;
      if (!has_tiles()) expect_nans_contained(Grid({27, 29}), cone_beam(arc(3), {13}, options));
      for (const Scan& scan : upright_and_rolled(cone_beam(arc(3), {11, 13}, options))) {
        expect_nans_contained(Grid({19, 21, 23}), scan);
      }
    }
  }
}

// In the shadow kernels a voxel reads a whole rectangle of rays, even if the detector has only some that miss it. So
// a NaN in a corner reaches voxels that have no share of any pixel, and nearness can be judged in the middle only.
TEST_P(Cones, ANanSpoilsOnlyWhatIsNearFromADistantSource) {
  for (const double pixel : {0.7, 1.4, 2.3}) {
    SCOPED_TRACE(pixel);
    for (const Scan& scan : upright_and_rolled(cone_beam(arc(3), {11, 13}, at_distances(210, 140, pixel, false))))
      expect_nans_contained(Grid({19, 21, 23}), scan, false);
  }
}

// A tile reads 8 voxels, or 8 rays more than its shadow. It may reach past the detector, so nearness is judged on a
// wider one.
TEST_P(Cones, ANanInABatchOfFansStaysInItsTiles) {
  constexpr Index kMore = 40;
  const Grid grid({91, 93});
  for (const bool curved : {false, true}) {
    for (const double pixel : {0.7, 1.4, 2.3}) {
      const ConeBeamOptions options = at_distances(300, 200, pixel, curved);
      const Scan scan = cone_beam({1.05}, {41}, options);
      const Scan wider = cone_beam({1.05}, {41 + 2 * kMore}, options);
      const Projector a = projector(grid, scan);
      expect_contained([&](const Floats& x) { return forward(a, x); },
                       [&](const Floats& x) { return oracle::forward(grid, scan, x); }, grid.shape(), grid.size() / 2,
                       8);
      const auto reach = static_cast<Index>(9 + 17 / pixel);  // 8 voxels are at most 17 long on the detector
      for (const Index col : {0, 20, 40}) {
        Floats near(wider.size());
        std::fill_n(near.begin() + kMore + col - reach, 2 * reach + 1, 1);
        const std::vector<double> allowed = oracle::interpolating(grid, wider, near);
        for (const bool interpolate : {false, true}) {
          const auto exact = [&](const Floats& y) {
            std::vector<double> shares =
                interpolate ? oracle::interpolating(grid, scan, y) : oracle::adjoint(grid, scan, y);
            std::ranges::copy(allowed, shares.begin() + grid.size());
            return shares;
          };
          expect_contained([&](const Floats& y) { return back(a, y, {.interpolate = interpolate}); }, exact,
                           scan.shape(), col, reach);
        }
      }
    }
  }
}

// Both arrays run backwards, with a gap after each value.
TEST_P(Cones, AccumulateIntoAStridedBatch) {
  const ConeBeamOptions options = at_distances(20, 10, 1.5);
  const Scan cone = cone_beam(arc(7), {3, 6}, options);
  for (const Scan& scan : {cone, cone.corrected({.roll = 0.2}), cone_beam(arc(7), {6}, options)}) {
    const Grid grid = scan.ndim() == 2 ? Grid({4, 5}) : Grid({3, 4, 5});
    const auto strides = [](const Shape& shape) {
      Shape steps(shape.size() + 1, -2);
      for (std::size_t axis = shape.size(); axis > 0; --axis) steps[axis - 1] = steps[axis] * shape[axis - 1];
      return steps;
    };
    const auto values = [](const Floats& memory) {
      Floats packed(memory.size() / 2);
      for (std::size_t i = 0; i < packed.size(); ++i) packed[i] = memory[memory.size() - 1 - 2 * i];
      return packed;
    };
    const auto plus = [](const Floats& memory, const std::vector<double>& terms) {
      std::vector<double> sums(memory.begin(), memory.end());
      for (std::size_t i = 0; i < terms.size(); ++i) sums[sums.size() - 1 - 2 * i] += terms[i];
      return sums;
    };
    const Projector a = projector(grid, scan);
    Floats x = noise(6 * grid.size(), 3);
    Floats y = noise(6 * scan.size(), 4);
    std::vector<double> expected = plus(y, oracle::forward(grid, scan, values(x)));
    a.forward_project({&x.back(), batched(3, grid.shape()), strides(grid.shape())},
                      {&y.back(), batched(3, scan.shape()), strides(scan.shape())}, {.accumulate = true});
    EXPECT_LE(relative_error(y, expected), tolerance());
    for (const bool interpolate : {false, true}) {
      expected =
          plus(x, interpolate ? oracle::interpolating(grid, scan, values(y)) : oracle::adjoint(grid, scan, values(y)));
      a.back_project({&y.back(), batched(3, scan.shape()), strides(scan.shape())},
                     {&x.back(), batched(3, grid.shape()), strides(grid.shape())},
                     {.accumulate = true, .interpolate = interpolate});
      EXPECT_LE(relative_error(x, expected), tolerance());
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Cpu, Cones, ::testing::ValuesIn(kCpuTargets), ::testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Gpu, Cones, ::testing::ValuesIn(kGpuTargets), ::testing::PrintToStringParamName());

TEST(CpuKernels, FollowTheVectors) {
  const auto family = [](const Scan& scan) {
    const std::string text = Projector(scan.ndim() == 2 ? Grid({4, 4}) : Grid({4, 4, 4}), scan,
                                       {.device = Device::cpu(), .model = Model::joseph})
                                 .describe();
    return text.substr(text.find("), ") + 3);
  };
  ConeBeamOptions options = at_distances(20, 10, 1., true);
  EXPECT_EQ(family(cone_beam(arc(9), {5}, options)), "fan kernels");
  options.rise_per_turn = 3;
  const Scan helix = cone_beam(arc(9), {5, 5}, options);
  for (const int times : {0, 1, 2}) EXPECT_EQ(family(turned(helix, times)), "upright cone kernels");
  EXPECT_EQ(family(helix.corrected({.roll = 1e-4})), "general kernels");
  EXPECT_EQ(family(cone_beam(arc(9), {65, 5}, options)), "general kernels");
}

}  // namespace
}  // namespace raysum::testing
