// The solvers on a device that defers and reorders their work.
#include <algorithm>
#include <cmath>

#include "src/operators/operator.hpp"
#include "src/streaming/pausing.hpp"
#include "tests/cpp/oracle.hpp"
#include "tests/cpp/solvers.hpp"
#include "tests/kernels/emulator.hpp"
#include "tests/runtime/expectations.hpp"
#include "tests/runtime/fake_cuda.hpp"
#include "tests/runtime/problem.hpp"

namespace raysum::testing {
namespace {

std::vector<float> positive_data(const Problem& problem) {
  std::vector<float> values = problem.input(Operation::adjoint);
  for (float& value : values) value = std::abs(value);
  return values;
}

std::vector<float> on_host(const Solver& solver, const Problem& problem, Device device, int iterations = 2) {
  const std::vector<float> y = positive_data(problem);
  std::vector<float> x(problem.grid.size());
  solver.run({problem.grid, problem.scan, {.device = device, .model = problem.model}}, {y.data(), problem.scan.shape()},
             {x.data(), problem.grid.shape()}, {.iterations = iterations});
  return x;
}

TEST(SolversOnADevice, MatchTheCpuOnHostAndPitchedArrays) {
  const Problem problem = tilted();
  for (const Solver& solver : kSolvers) {
    FakeCuda fake({.run_kernel = run_emulated, .order = Order::shuffled});
    const std::vector<float> want = on_host(solver, problem, Device::cpu());
    const std::vector<float> got = on_host(solver, problem, Device::cuda());
    EXPECT_LT(oracle::relative_error(got, {want.begin(), want.end()}), 1e-4) << solver.name;
    const PitchedArray y(fake, problem.scan.shape(), {3, 1, 5});
    const PitchedArray x(fake, problem.grid.shape(), {3, 1, 5});
    y.set(positive_data(problem));
    solver.run({problem.grid, problem.scan, {.model = problem.model}}, y.view(), x.view(), {.iterations = 2});
    EXPECT_FALSE(fake.in_flight());
    EXPECT_EQ(x.get(), got) << solver.name;
    EXPECT_EQ(fake.resources(), 0U);
  }
}

TEST(SolversOnADevice, ColumnSumsThatAreNotKeptGiveTheSameResult) {
  const auto result = [](const Solver& solver, std::size_t memory_bytes) {
    FakeCuda fake({.run_kernel = run_emulated, .memory_bytes = memory_bytes});
    const std::vector<float> x = on_host(solver, tilted(), Device::cuda());
    return std::pair{x, std::ranges::count(fake.take_trace(), "allocate", &FakeCuda::Entry::call)};
  };
  for (const Solver& solver : {kSolvers[1], kSolvers[3]}) {
    const auto [kept, many] = result(solver, 1 << 30);
    const auto [found_again, few] = result(solver, 1000);
    EXPECT_EQ(kept, found_again);
    EXPECT_EQ(many, few + tilted().scan.views() - 1);
  }
}

TEST(SolversOnADevice, AnIterationCopiesOnlyItsSums) {
  const Problem problem = upright(2, 40, 4);
  for (const Solver& solver : {kSolvers[0], kSolvers[2], kSolvers[4]}) {
    const auto copies = [&](int iterations) {
      FakeCuda fake({.run_kernel = run_emulated});
      on_host(solver, problem, Device::cuda(), iterations);
      return std::ranges::count(fake.take_trace(), "copy", &FakeCuda::Entry::call);
    };
    EXPECT_LT((copies(2) - copies(1)) * FakeOptions().staging_bytes, problem.scan.size() * sizeof(float) / 2)
        << solver.name;
  }
}

TEST(SolversOnADevice, AnyFailureIsReportedAndLeavesNothingBehind) {
  for (std::size_t k = 0;; ++k) {
    FakeCuda fake;
    const Problem problem = upright(1, 2, 2);
    const Projector projector(problem.grid, problem.scan, {.device = Device::cuda()});
    fake.fail_after(k, k % 2 == 0);
    std::string message;
    try {
      spectral_norm(projector, {.tolerance = 0.9});
    } catch (const Error& error) {
      message = error.what();
    }
    if (!fake.heal()) {
      EXPECT_GT(k, 20U);
      break;
    }
    ASSERT_TRUE(mentions(message, "cudaErrorIllegalState")) << k;
    ASSERT_FALSE(fake.in_flight()) << k;
  }
}

TEST(SolversOnADevice, ALongProjectionComesInPartsWithAPollAfterEach) {
  FakeCuda fake({.run_kernel = run_emulated});
  const Problem problem = tilted();
  const detail::Operator a(problem.grid, problem.scan, {.device = Device::cuda(), .model = problem.model});
  for (const Operation operation : {Operation::forward, Operation::adjoint}) {
    const Call call(fake, problem, operation);
    const auto array = [](const PitchedArray& pitched) {
      const Shape shape = pitched.view().shape();
      return detail::contiguous(pitched.data(), {1, shape[0], shape[1], shape[2]});
    };
    const auto queue = a.backends().for_host_arrays().front()->begin(nullptr);
    int polls = 0;
    queue->set_poll([&] { polls += fake.in_flight() ? 100 : 1; });
    detail::with_pauses(*queue, {a.shared_geometry(), operation}, 2. * problem.grid.size())(
        array(call.input()).read_only(), array(call.output()), false);
    queue->finish(/*wait=*/true);
    EXPECT_EQ(polls, 3);
    EXPECT_LT(call.error_of(call.take()), kTolerance);
  }
}

}  // namespace
}  // namespace raysum::testing
