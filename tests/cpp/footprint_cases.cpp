#include "tests/cpp/footprint_cases.hpp"

#include <cmath>

#include "src/geometry/footprint_model.hpp"
#include "src/geometry/vec3.hpp"
#include "src/geometry/view.hpp"

namespace raysum::testing {
namespace {

using namespace detail;

// On an axis, on a diagonal, and in between in each other quadrant.
const std::vector<double> kAngles{0, kPi / 4, 1.9, 3.4, 5.3};

// The axis is magnified 1.5 times, and `pixel` is the size there.
ConeBeamOptions cone(double source, double pixel = 1, bool curved = false) {
  return {.pixel_size = 1.5 * pixel, .source_distance = source, .detector_distance = source / 2, .curved = curved};
}

Scan rolled(const Scan& scan, double roll) { return scan.corrected({.roll = roll}); }

Scan with_views(const Scan& scan, const std::function<void(View&, Index)>& change) {
  std::vector<View> views;
  for (Index index = 0; index < scan.views(); ++index) change(views.emplace_back(view_of(scan, index)), index);
  return scan_of(scan.detector(), views);
}

// Each view is raised out of the plane of its orbit.
Scan tilted(const Scan& scan, double tilt) { return scan.rotated(tilt, {.axis = scan.u()}); }

Scan mirrored(const Scan& scan) {
  return with_views(scan, [](View& view, Index index) {
    if (index % 3 != 0) view.u = -1 * view.u;
    if (index % 3 != 1) view.v = -1 * view.v;
  });
}

Scan wobbling(const Scan& scan) {
  Draw draw(5);
  return with_views(scan, [&](View& view, Index /*index*/) {
    view.beam = view.beam + (view.cone ? 3 : 0.2) * draw.vector();
    view.center = view.center + 3 * draw.vector();
    view.u = view.u + 0.25 * draw.vector();
    view.v = view.v + 0.25 * draw.vector();
  });
}

Scan with_radius(const Scan& scan, double radius) {
  return with_views(scan, [&](View& view, Index /*index*/) { view.radius = radius; });
}

Scan random_scan(Draw& draw) {
  const Shape detector{draw.whole(1, 26), draw.whole(1, 26)};
  const int kind = draw.whole(0, 2);  // parallel, flat or curved
  const double pixel = std::exp(draw.real(-1, 1.2));
  std::vector<View> views;
  for (int count = draw.whole(1, 4); count > 0; --count) {
    const Vec3 ray = unit(draw.vector());
    const Vec3 u = unit(cross(ray, draw.vector()));
    const double source = std::exp(draw.real(2.8, 5.5));
    const Vec3 aside = (kind == 2 ? 0 : 0.3) * draw.vector();
    views.push_back({.cone = kind > 0,
                     .beam = kind > 0 ? -source * ray : ray,
                     .center = 3 * draw.vector(),
                     .u = pixel * (u + aside),
                     .v = (draw.whole(0, 1) == 0 ? pixel : -draw.length()) * cross(ray, u),
                     .radius = kind == 2 ? std::max(source, 60 * pixel) * draw.real(0.7, 2) : 0});
  }
  return scan_of(detector, views);
}

}  // namespace

std::vector<FootprintCase> named_footprint_cases() {
  const Grid grid({18, 21, 23});
  const Shape detector{22, 27};
  const Scan flat = cone_beam(kAngles, detector, cone(70));
  const Scan curved = cone_beam(kAngles, detector, cone(45, 1, true));
  const Scan parallel = parallel_beam(kAngles, detector);
  ConeBeamOptions helix = cone(60);
  helix.rise_per_turn = 16;
  ConeBeamOptions offset = cone(60, 1, true);
  offset.axis_column = 4.3;
  offset.axis_row = 1.5;
  const Grid uneven({15, 26, 19}, {1.4, 0.7, 1.1}, {1.3, -2.1, 0.6});
  return {
      {"cone", grid, flat},
      {"helix", grid, cone_beam(kAngles, {9, 27}, helix).shifted(Vec3{0, 0, -7})},
      {"curved", grid, curved},
      {"curved, off centre", grid, cone_beam(kAngles, detector, offset)},
      {"curved around another line", grid, with_radius(flat, 40)},
      {"curved and tilted", grid, tilted(curved, 0.5)},
      {"curved and rolled", grid, curved.rotated(0.6, {.axis = curved.center()})},
      {"curved along z", grid, curved.rotated(kPi / 2, {.axis = curved.center()})},
      {"rolled slightly", grid, rolled(flat, 0.002)},
      {"rolled by 44 degrees", grid, rolled(flat, 0.77)},
      {"rolled by 46 degrees", grid, rolled(flat, -0.8)},
      {"rolled by 89 degrees", grid, rolled(flat, 1.55)},
      {"tilted", grid, tilted(flat, 0.5)},
      {"tilted until z dominates", grid, tilted(flat, 1.1)},
      {"mirrored", grid, mirrored(rolled(flat, 0.1))},
      {"cone vectors", grid, wobbling(flat)},
      {"parallel", grid, parallel},
      {"parallel, with edges on those of the voxels", Grid({16, 16, 16}),
       parallel_beam({0, kPi / 2, kPi, 1.5 * kPi}, {16, 16}, {.pixel_size = 0.8})},
      {"parallel, rolled slightly", grid, rolled(parallel, 0.01)},
      {"parallel, rolled by 45 degrees", grid, rolled(parallel, kPi / 4)},
      {"parallel, rolled by 90 degrees", grid, rolled(parallel, kPi / 2)},
      {"parallel, mirrored", grid, mirrored(rolled(parallel, -0.2))},
      {"parallel vectors", grid, wobbling(parallel)},
      {"laminography", Grid({6, 25, 24}), parallel_beam(kAngles, detector, {.tilt = 0.5})},
      {"laminography in which z dominates", Grid({6, 25, 24}), parallel_beam(kAngles, detector, {.tilt = 1.05})},
      {"cone on uneven voxels", uneven, rolled(flat, 0.05)},
      {"parallel on uneven voxels", uneven, rolled(parallel, 0.05)},
      {"one slice", Grid({1, 21, 23}), flat},
      {"one plane", Grid({18, 21, 1}), flat},
      {"one voxel", Grid({1, 1, 1}), flat},
      {"one row", grid, rolled(cone_beam(kAngles, {1, 27}, cone(70)), 0.1)},
      {"one column", grid, rolled(cone_beam(kAngles, {22, 1}, cone(70)), 0.1)},
      {"long rows", Grid({3, 9, 150}), cone_beam({0, 0.3, 3}, {4, 171}, cone(300))},
      {"long columns", Grid({150, 5, 6}), cone_beam(kAngles, {171, 7}, cone(300))},
      {"near source", grid, cone_beam(kAngles, detector, cone(26, 0.8))},
      {"source at the grid's face", grid, cone_beam({0, kPi / 2, kPi}, detector, cone(13))},
      {"far source", grid, rolled(cone_beam(kAngles, detector, cone(1e7)), 0.1)},
      {"small pixels", grid, rolled(cone_beam(kAngles, {37, 41}, cone(70, 0.15)), 0.1)},
      {"large pixels", grid, rolled(cone_beam(kAngles, {5, 6}, cone(90, 6)), 0.3)},
      {"views that miss the grid", grid, flat.shifted(std::vector<Vec3>{{}, {0, 0, 90}, {0, 0, 19}, {0, 0, -90}, {}})},
  };
}

FootprintCase random_footprint_case(Draw& draw) {
  for (;;) {
    FootprintCase drawn{"random", draw.grid(3), random_scan(draw)};
    Geometry geometry = lower(drawn.grid, drawn.scan, 1);
    if (!adopt_footprints(geometry)) return drawn;
  }
}

std::vector<FootprintCase> footprint_cases(unsigned random, Draw& draw) {
  std::vector<FootprintCase> cases = named_footprint_cases();
  for (unsigned k = 0; k < random; ++k) cases.emplace_back(random_footprint_case(draw)).name += std::to_string(k);
  return cases;
}

}  // namespace raysum::testing
