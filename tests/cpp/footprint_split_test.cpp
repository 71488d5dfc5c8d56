// Under the footprint model, the parts of a projection add up to the whole, however it is split.
#include <algorithm>
#include <cmath>

#include "src/geometry/footprint_model.hpp"
#include "src/geometry/slice_stack.hpp"
#include "src/operators/operator.hpp"
#include "src/streaming/reach.hpp"
#include "tests/cpp/footprint_cases.hpp"
#include "tests/cpp/thread_ranks.hpp"

namespace raysum::testing {
namespace {

using namespace detail;

constexpr double kSplitTolerance = 1e-5;

Mapping mapping_of(const Projector& a, Operation operation) { return {Operator::of(a).shared_geometry(), operation}; }

Floats applied(const Projector& a, Operation operation, const Floats& input) {
  const CallOptions call{.interpolate = interpolates(operation)};
  return is_back(operation) ? back(a, input, call) : forward(a, input, call);
}

Region random_region(Draw& draw, const Extents& extents) {
  Region region = Region::all(extents);
  for (int axis = 1; axis < 4; ++axis) {
    if (draw.whole(0, 2) == 0) continue;
    const int last = static_cast<int>(extents[axis]) - 1;
    const int first = draw.whole(0, last);
    region = region.with(axis, first, draw.whole(first, last) + 1);
  }
  return region;
}

// Calls `use(k)` with the place of each element of a region in the whole array, in C order.
void for_elements(const Region& region, const Extents& whole, const std::function<void(Index)>& use) {
  for (Index a = region.begin[1]; a < region.end[1]; ++a) {
    for (Index b = region.begin[2]; b < region.end[2]; ++b) {
      for (Index c = region.begin[3]; c < region.end[3]; ++c) use((a * whole[2] + b) * whole[3] + c);
    }
  }
}

Floats cut_out(const Floats& values, const Region& region, const Extents& whole) {
  Floats part;
  for_elements(region, whole, [&](Index k) { part.push_back(values[k]); });
  return part;
}

void paste(const Floats& part, const Region& region, const Extents& whole, Floats& values) {
  auto next = part.begin();
  for_elements(region, whole, [&](Index k) { values[k] = *next++; });
}

Floats noise_in(const Region& region, const Extents& whole) {
  Floats values(size_of(whole));
  paste(noise(region.size(), 1), region, whole, values);
  return values;
}

void for_problems(unsigned random, const std::function<void(const FootprintCase&, Draw&)>& test) {
  Draw draw(1);
  for (const FootprintCase& c : footprint_cases(random, draw)) {
    SCOPED_TRACE(c.name);
    test(c, draw);
  }
}

TEST(FootprintSplits, SubsetsAndBatchMembersEqualTheWhole) {
  for_problems(0, [](const FootprintCase& c, Draw& /*draw*/) {
    const Projector a = on_cpu(c);
    const Floats x = noise(2 * c.grid.size(), 1);
    const Floats y = forward(a, x);
    const Floats second(x.begin() + c.grid.size(), x.end());
    const Floats image(y.end() - c.scan.size() / c.scan.views(), y.end());
    const Projector last = a.subset({c.scan.views() - 1});
    EXPECT_LE(difference(forward(last, second), image), kSplitTolerance);

    Floats images(2 * c.scan.size());
    std::ranges::copy_backward(image, images.end());
    const Floats volumes = back(a, images);
    EXPECT_LE(difference(back(last, image), {volumes.begin() + c.grid.size(), volumes.end()}), kSplitTolerance);
  });
}

TEST(FootprintSplits, RandomCropsEqualTheWhole) {
  const std::unique_ptr<Backend> cpu = make_cpu_backend({});
  for_problems(60, [&](const FootprintCase& c, Draw& draw) {
    const Projector a = on_cpu(c);
    for (const Operation operation :
         {Operation::forward, Operation::adjoint, Operation::interpolating, Operation::spreading}) {
      const Mapping whole = mapping_of(a, operation);
      const Region from = random_region(draw, whole.input(1));
      const Region to = random_region(draw, whole.output(1));
      const Floats input = noise_in(from, whole.input(1));
      const Floats expected = applied(a, operation, input);
      Floats part(to.size(), 7);
      apply_mapping(*cpu->begin(nullptr), whole.is_back() ? whole.piece(to, from) : whole.piece(from, to),
                    from.of(Region::all(whole.input(1)).packed_at(input.data())), to.packed_at(part.data()), false,
                    nullptr);
      Floats output = expected;
      paste(part, to, whole.output(1), output);
      EXPECT_LE(difference(output, expected), kSplitTolerance) << "operation " << static_cast<int>(operation);
    }
  });
}

// The oracle leaves rounding errors of float64 where there is no weight.
TEST(FootprintSplits, NoWeightLiesBeyondTheReach) {
  for_problems(150, [](const FootprintCase& c, Draw& draw) {
    const Mapping whole = mapping_of(on_cpu(c), Operation::forward);
    const Reach reach(whole);
    const auto beyond = [](std::vector<double> values, const Region& reached, const Extents& extents) {
      for_elements(reached, extents, [&](Index k) { values[k] = 0; });
      return std::max(std::ranges::max(values), -std::ranges::min(values));
    };
    const Extents volume = whole.volume(1);
    const Extents projections = whole.projections(1);
    const Index view = draw.whole(0, static_cast<int>(c.scan.views()) - 1);
    const Region image = Region::all(projections).with(1, view, view + 1);

    const Region voxels = random_region(draw, volume);
    std::vector<double> y = oracle::footprint::forward(c.grid, c.scan.subset({view}), noise_in(voxels, volume));
    EXPECT_LT(beyond(y, reach.pixels(image, voxels).with(1, 0, 1), image.extents()), 1e-10);

    const Region pixels = random_region(draw, image.extents());
    std::vector<double> x =
        oracle::footprint::adjoint(c.grid, c.scan.subset({view}), noise_in(pixels, image.extents()));
    EXPECT_LT(beyond(x, reach.voxels(Region::all(volume), pixels.with(1, view, view + 1)), volume), 1e-10);
  });
}

// Half a pixel, two cells of one voxel and half a voxel make 3.
TEST(FootprintSplits, ASliceOfAParallelScanReachesThreeRowsEitherWay) {
  const Projector a = on_cpu({"", Grid({20, 9, 9}), parallel_beam(arc(5), {20, 13})});
  const Mapping whole = mapping_of(a, Operation::forward);
  const Region volume = Region::all(whole.volume(1));
  const Region projections = Region::all(whole.projections(1));
  EXPECT_EQ(Reach(whole).pixels(projections, volume.with(1, 10, 11)), projections.with(2, 7, 14));
  EXPECT_EQ(Reach(whole).voxels(volume, projections.with(2, 10, 11)), volume.with(1, 7, 14));
  EXPECT_FALSE(as_slice_stack(*whole.geometry, Operation::forward));
  EXPECT_FALSE(layers_of(whole).share_weights);
}

TEST(FootprintSplits, MemoryLimitsAndSeveralDevicesEqualTheWhole) {
  for_problems(0, [](const FootprintCase& c, Draw& draw) {
    if (std::min(c.grid.size(), c.scan.size()) < 1000) return;
    const Projector whole = on_cpu(c);
    for (const Operation operation : {Operation::forward, Operation::adjoint}) {
      const Floats input = noise(size_of(mapping_of(whole, operation).input(1)), 2);
      const Index input_bytes = std::ssize(input) * Index{sizeof(float)};
      const Projector split = on_cpu(
          c, {.memory_limit = input_bytes / draw.whole(2, 5), .devices = std::vector(draw.whole(1, 2), Device::cpu())});
      EXPECT_LE(difference(applied(split, operation, input), applied(whole, operation, input)), kSplitTolerance);
    }
  });
}

TEST(FootprintSplits, RanksEqualTheWhole) {
  for_problems(0, [](const FootprintCase& c, Draw& draw) {
    if (std::min(std::ranges::min(c.grid.shape()), std::ranges::min(c.scan.detector())) < 4) return;
    const Projector whole = on_cpu(c, {.device = Device::cpu(), .threads = 1});
    const Mapping mapping = mapping_of(whole, Operation::forward);
    const Floats x = noise(c.grid.size(), 3);
    const Floats y = noise(c.scan.size(), 4);
    Floats projected(y.size());
    Floats back_projected(x.size());
    on_ranks(draw.whole(2, 4), [&](const std::shared_ptr<Communicator>& rank) {
      const Projector own = Operator::distributed(whole, rank, {});
      const Region slab = Operator::of(own).ranks()->voxels(rank->rank(), mapping.volume(1));
      const Region band = Operator::of(own).ranks()->pixels(rank->rank(), mapping.projections(1));
      const Shapes shapes = Operator::of(own).shapes();
      Floats rows(band.size());
      Floats slices(slab.size());
      own.forward_project({cut_out(x, slab, mapping.volume(1)).data(), shapes.volume},
                          {rows.data(), shapes.projections});
      own.back_project({cut_out(y, band, mapping.projections(1)).data(), shapes.projections},
                       {slices.data(), shapes.volume});
      paste(rows, band, mapping.projections(1), projected);
      paste(slices, slab, mapping.volume(1), back_projected);
    });
    EXPECT_LE(difference(projected, forward(whole, x)), kSplitTolerance);
    EXPECT_LE(difference(back_projected, back(whole, y)), kSplitTolerance);
  });
}

TEST(FootprintSplits, RanksMustAgreeOnTheModel) {
  const FootprintCase c = named_footprint_cases().front();
  on_ranks(2, [&](const std::shared_ptr<Communicator>& rank) {
    const Model model = rank->rank() == 0 ? Model::joseph : Model::footprint;
    const Projector whole(c.grid, c.scan, {.device = Device::cpu(), .supersampling = 1, .model = model});
    const Projector own = Operator::distributed(whole, rank, {});
    const Shapes shapes = Operator::of(own).shapes();
    const Floats x(c.grid.size());
    Floats y(c.scan.size());
    EXPECT_TRUE(refuses(
        [&] {
          own.forward_project({x.data(), shapes.volume}, {y.data(), shapes.projections});
        },
        "differ in the projector"));
  });
}

// The kernels size their windows by these limits.
TEST(VirtualDetectors, CellsKeepTheirWidthsAndSlabsTheirOrder) {
  int most_slabs = 0;
  for_problems(300, [&](const FootprintCase& c, Draw& /*draw*/) {
    const SharedGeometry geometry = mapping_of(on_cpu(c), Operation::forward).geometry;
    for (int view = 0; view < geometry->views(); ++view) {
      int next = 0;
      for (const VirtualDetector& detector : virtual_detectors(*geometry, view)) {
        EXPECT_GE(detector.planes.begin, std::exchange(next, detector.planes.end));
        for (const int plane : {detector.planes.begin, detector.planes.end - 1}) {
          EXPECT_GE(detector.width_at(plane), kNarrowestCell - 1e-7);
          EXPECT_LE(detector.width_at(plane), kWidestCell);
        }
      }
      most_slabs = std::max(most_slabs, geometry->slab_layouts[view].slabs);
    }
  });
  EXPECT_GE(most_slabs, 10);
}

}  // namespace
}  // namespace raysum::testing
