// What the footprint model does not serve, and what it then says.
#include "tests/cpp/footprint_cases.hpp"

namespace raysum::testing {
namespace {

Projector under_footprints(const Grid& grid, const Scan& scan) {
  return {grid, scan, {.device = Device::cpu(), .model = Model::footprint}};
}

// Whether `call` refuses the argument `model` with these words.
::testing::AssertionResult blames_model(const std::function<void()>& call, const std::string& words) {
  try {
    call();
  } catch (const Error& error) {
    if (error.argument() != "model") return ::testing::AssertionFailure() << "another argument: " << error.what();
  }
  return refuses(call, words);
}

::testing::AssertionResult cannot_serve(const Grid& grid, const Scan& scan, const std::string& cause) {
  return blames_model([&] { under_footprints(grid, scan); }, cause);
}

// Along y, with the detector on the axis.
Scan one_cone(double source, const Shape& detector = {8, 8}, double pixel = 1) {
  return cone_beam({0}, detector, {.pixel_size = pixel, .source_distance = source, .detector_distance = 0.});
}

TEST(FootprintRefusals, TwoDimensions) {
  EXPECT_TRUE(cannot_serve(Grid({8, 8}), parallel_beam({0}, {8}), "the grid is 2D"));
}

// Sixteen slabs of 10 planes can start 15 planes from the source.
TEST(FootprintRefusals, ASourceInsideTheGridOrNearIt) {
  const Grid grid({4, 160, 4});
  const std::string cause = "has its source inside the grid, or too near it";
  EXPECT_TRUE(cannot_serve(grid, one_cone(30), "view 0 " + cause));
  EXPECT_TRUE(cannot_serve(grid, join_scans({one_cone(300), one_cone(79.5 + 14.9)}), "view 1 " + cause));
  EXPECT_NO_THROW(under_footprints(grid, one_cone(79.5 + 15)));
}

TEST(FootprintRefusals, RaysAlongThePlanesOrAwayFromThem) {
  const Grid grid({4, 4, 4});
  const std::string cause = "rays that run almost along the voxel planes, or away from the grid";
  EXPECT_NO_THROW(under_footprints(grid, one_cone(10, {8, 99})));
  EXPECT_TRUE(cannot_serve(grid, one_cone(10, {8, 101}), cause));
  EXPECT_TRUE(cannot_serve(grid, one_cone(10, {101, 8}), cause));
  EXPECT_TRUE(cannot_serve(Grid({4, 4, 4}, 1., {0, -40, 0}), one_cone(10), cause));
}

// The detector leans far back, so its columns fan out on the planes.
TEST(FootprintRefusals, ColumnsThatFanOut) {
  const auto leaning = [](Index cols) {
    return cone_vectors({4, cols}, {.source = {{0, -20, 0}}, .center = {{}}, .u = {{1, 0, 0}}, .v = {{0, 1, 0.3}}});
  };
  EXPECT_NO_THROW(under_footprints(Grid({4, 4, 4}), leaning(22)));
  EXPECT_TRUE(
      cannot_serve(Grid({4, 4, 4}), leaning(26), "columns that cross the voxel planes in very different directions"));
}

TEST(FootprintRefusals, PixelsFarFromTheSizeOfAVoxel) {
  const Grid grid({4, 4, 4});
  const auto with_pixels = [](double height, double width) {
    return parallel_beam({0}, {3, 3}, {.pixel_size = {height, width}});
  };
  EXPECT_NO_THROW(under_footprints(grid, with_pixels(0.032, 255)));
  EXPECT_NO_THROW(under_footprints(grid, with_pixels(255, 0.032)));
  EXPECT_TRUE(cannot_serve(grid, with_pixels(0.031, 1), "pixels of under 1/32 of a voxel"));
  EXPECT_TRUE(cannot_serve(grid, with_pixels(1, 0.031), "pixels of under 1/32 of a voxel"));
  EXPECT_TRUE(cannot_serve(grid, with_pixels(257, 1), "pixels of over 256 voxels"));
  EXPECT_TRUE(cannot_serve(grid, with_pixels(1, 257), "pixels of over 256 voxels"));
}

TEST(FootprintRefusals, WhatOnlyJosephsModelHas) {
  const Projector a = under_footprints(Grid({4, 4, 4}), one_cone(20));
  const Floats x(a.grid().size());
  const Floats y(a.scan().size());
  EXPECT_TRUE(blames_model(
      [&] {
        (void)a.geometry_gradient({x.data(), a.grid().shape()}, {y.data(), a.scan().shape()});
      },
      "the footprint model, which has no geometry_gradient"));
}

TEST(FootprintRefusals, NoneWhereRaysumHasChosenTheModel) {
  const Grid grid({4, 4, 4});
  const Projector chosen(grid, one_cone(20), {.device = Device::cpu()});
  const Projector josephs(grid, one_cone(20), {.device = Device::cpu(), .model = Model::joseph});
  ASSERT_EQ(chosen.options().model, Model::footprint);
  const Floats x = oracle::noise(grid.size(), 1);
  const Floats y = oracle::noise(chosen.scan().size(), 2);
  const auto gradient = [&](const Projector& a) {
    return a.geometry_gradient({x.data(), grid.shape()}, {y.data(), a.scan().shape()});
  };
  EXPECT_EQ(gradient(chosen), gradient(josephs));
  EXPECT_EQ(chosen.with_scan(one_cone(30)).options().model, Model::footprint);
  EXPECT_EQ(chosen.with_scan(one_cone(1)).options().model, Model::joseph);
}

TEST(FootprintRefusals, AModelThatDoesNotExist) {
  EXPECT_TRUE(blames_model(
      [] {
        Projector(Grid({4, 4, 4}), one_cone(20), {.model = static_cast<Model>(2)});
      },
      "is 2, but must be Model::joseph or Model::footprint"));
}

}  // namespace
}  // namespace raysum::testing
