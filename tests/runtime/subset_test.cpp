// What the subsets of a projector share on a device, and what they leave behind.
#include <optional>

#include "src/operators/operator.hpp"
#include "tests/cpp/oracle.hpp"
#include "tests/kernels/emulator.hpp"
#include "tests/runtime/expectations.hpp"
#include "tests/runtime/fake_cuda.hpp"
#include "tests/runtime/problem.hpp"

namespace raysum::testing {
namespace {

Problem part_of(const Problem& whole, const std::vector<Index>& views) {
  return {whole.grid, whole.scan.subset(views)};
}

TEST(Subsets, HundredsNeedNoMoreStreamsOrWorkspaceThanTheirParent) {
  FakeCuda fake;
  const Call whole(fake, spread(), Operation::forward);
  const Call part(fake, part_of(spread(), {0, 1}), Operation::forward);
  const Projector parent = whole.projector();
  whole.prepared(parent);
  const std::size_t resources = fake.resources();
  fake.take_stream_use();
  fake.take_trace();

  std::vector<Projector> subsets;
  subsets.reserve(300);
  for (Index first = 0; first < 300; ++first) subsets.push_back(parent.subset({first % 80, (first + 40) % 80}));
  EXPECT_TRUE(fake.take_trace().empty());
  for (const Projector& subset : subsets) part.prepared(subset);
  EXPECT_EQ(fake.take_stream_use().created, 0);
  EXPECT_EQ(fake.resources(), resources + subsets.size());  // a table each
  EXPECT_EQ(subsets.back().workspace_bytes(), parent.workspace_bytes());
}

TEST(Subsets, TheTablesOfDeadOnesAreFreed) {
  FakeCuda fake({.run_kernel = run_emulated});
  const Call part(fake, part_of(tilted(), {3, 1}), Operation::forward);
  const Projector parent(tilted().grid, tilted().scan, {.device = Device::cuda(), .model = tilted().model});
  part.prepared(parent.subset({3, 1}));
  const std::size_t resources = fake.resources();
  const Index bytes = parent.workspace_bytes();
  for (int repeat = 0; repeat < 20; ++repeat) part.prepared(parent.subset({3, 1}));
  EXPECT_EQ(fake.resources(), resources);
  EXPECT_EQ(parent.workspace_bytes(), bytes);
  ASSERT_TRUE(succeeded(parent.synchronize()));
  EXPECT_LT(part.error_of(part.take()), kTolerance);
}

TEST(Subsets, OneOutlivesItsParentAndTheLastFinishesTheWork) {
  FakeCuda fake({.run_kernel = run_emulated});
  const Call whole(fake, tilted(), Operation::adjoint);
  const Call part(fake, part_of(tilted(), {4, 0, 4}), Operation::adjoint);
  std::optional<Projector> parent = whole.projector();
  std::optional<Projector> subset = parent->subset({0, 2, 4}).subset({2, 0, 2});
  whole.prepared(*parent);
  parent.reset();
  part.prepared(*subset);
  subset.reset();
  EXPECT_FALSE(fake.in_flight());
  EXPECT_EQ(fake.resources(), 0U);
  EXPECT_LT(whole.error_of(whole.take()), kTolerance);
  EXPECT_LT(part.error_of(part.take()), kTolerance);
}

// The adjoint as a sum over subsets, each reading its own views of the whole array.
TEST(Subsets, OneJobAppliesSeveral) {
  using namespace detail;
  const FakeCuda fake({.run_kernel = run_emulated});
  const Problem problem = upright(3, 5, 6);
  for (const Device device : {Device::cpu(), Device::cuda()}) {
    const Operator a(problem.grid, problem.scan, {.device = device});
    const std::vector<float> y = problem.input(Operation::adjoint);
    std::vector<float> x(problem.grid.size());
    const Mapping whole{a.shared_geometry(), Operation::adjoint};
    const Region pixels = Region::all(whole.projections(1));
    const Region voxels = Region::all(whole.volume(1));
    const auto queue = a.backends().for_host_arrays().front()->begin(nullptr);
    float* const from = queue->allocate(pixels.size());
    float* const to = queue->allocate(voxels.size());
    queue->upload(pixels.packed_at(y.data()), from);
    for (Index first = 0; first < 3; ++first) {
      Input views = pixels.with(1, first, first + 2).of(pixels.packed_at<const float>(from));
      views.stride[1] *= 3;
      queue->apply(Operator(a, {first, first + 3}).shared_geometry(), Operation::adjoint, views, voxels.packed_at(to),
                   first > 0);
    }
    queue->download(to, voxels.packed_at(x.data()));
    queue->finish(/*wait=*/true);
    EXPECT_LT(oracle::relative_error(x, problem.expected(Operation::adjoint)), kTolerance);
  }
}

}  // namespace
}  // namespace raysum::testing
