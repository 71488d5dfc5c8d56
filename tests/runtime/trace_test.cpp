// What only a fake device can show: every call failing, the order of calls, and machines that are not at hand.
#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <utility>

#include "cuda/backend/host_copy.hpp"
#include "tests/kernels/emulator.hpp"
#include "tests/runtime/expectations.hpp"
#include "tests/runtime/fake_cuda.hpp"
#include "tests/runtime/problem.hpp"

namespace raysum::testing {

std::unique_ptr<Rig> make_rig() { return std::make_unique<FakeCuda>(FakeOptions{.run_kernel = run_emulated}); }

namespace {

using Trace = std::vector<FakeCuda::Entry>;

const std::string kFirstFailure = "cudaErrorIllegalState";

Index count(const Trace& trace, std::string_view call) {
  return std::ranges::count(trace, call, &FakeCuda::Entry::call);
}

// Gives `scenario` a cold device that fails call k, for every k that it reaches. Returns how many that were.
template <class Scenario>
std::size_t with_each_call_failing(const FakeOptions& options, Scenario scenario) {
  for (std::size_t k = 0;; ++k) {
    for (const bool persistently : {false, true}) {
      SCOPED_TRACE(::testing::Message() << "call " << k << (persistently ? " and all later ones" : ""));
      FakeCuda fake(options);
      fake.fail_after(k, persistently);
      if (!scenario(fake) || ::testing::Test::HasFailure()) return k;
    }
  }
}

class Environment {
 public:
  Environment(const char* name, const char* value) : name_(name) {
    if (const char* previous = std::getenv(name)) previous_ = previous;
    setenv(name, value, 1);
  }
  ~Environment() { setenv(name_, previous_.c_str(), 1); }

 private:
  const char* name_;
  std::string previous_;
};

TEST(Failure, OfAnyCallInAPitchedOneLeavesNothingBehind) {
  const std::pair<Problem, FakeOptions> cases[] = {{tilted(), {.run_kernel = run_emulated}},
                                                   {spread(), {}},
                                                   {spread_cone(), {}},
                                                   {footprint_roll(), {}},
                                                   {footprint_cone(), {}}};
  for (const auto& problem_and_device : cases) {
    const FakeOptions& options = problem_and_device.second;
    for (const Operation operation : kOperations) {
      const std::size_t calls = with_each_call_failing(options, [&](FakeCuda& fake) {
        const Call call(fake, problem_and_device.first, operation);
        const bool result = call.pitched();
        if (!fake.heal()) return false;
        EXPECT_TRUE(failed_with(result, kFirstFailure));
        EXPECT_FALSE(fake.in_flight());
        EXPECT_EQ(fake.resources(), 0U);
        EXPECT_EQ(fake.device_in_context(), -1);
        EXPECT_TRUE(succeeded(call.pitched()));
        EXPECT_TRUE(options.run_kernel == nullptr || call.error_of(call.take()) < kTolerance);
        return true;
      });
      EXPECT_GT(calls, 20U);
    }
  }
}

// Filtered back projection of host arrays takes every kind of step that a queue has.
TEST(Failure, OfAnyCallLeavesAProjectorUsable) {
  const Problem problem = upright(1, 5, 4);
  std::vector<float> expected;
  {
    const FakeCuda fake({.run_kernel = run_emulated});
    expected = reconstructed(problem, {problem.grid, problem.scan, {.device = Device::cuda()}});
  }
  const std::size_t calls = with_each_call_failing({.run_kernel = run_emulated}, [&](FakeCuda& fake) {
    std::optional<Projector> projector;
    const auto attempt = [&] {
      if (!projector) projector = Projector(problem.grid, problem.scan, {.device = Device::cuda()});
      return reconstructed(problem, *projector);
    };
    std::string message;
    try {
      attempt();
    } catch (const Error& error) {
      message = error.what();
    }
    if (!fake.heal()) return false;
    EXPECT_TRUE(mentions(message, message.starts_with("cuFFT") ? "cufftResult 5" : kFirstFailure));
    EXPECT_FALSE(fake.in_flight());
    EXPECT_TRUE(attempt() == expected);
    return true;
  });
  EXPECT_GT(calls, 40U);
}

TEST(Failure, OfAnyCallInAnAsynchronousOneLeavesNothingInFlight) {
  for (const Operation operation : {Operation::forward, Operation::adjoint}) {
    FakeCuda fake;
    const Call call(fake, spread(), operation);
    const Projector projector = call.projector();
    call.prepared(projector);
    fake.take_trace();
    call.prepared(projector);
    const std::size_t calls = fake.take_trace().size();
    for (std::size_t k = 0; k < calls; ++k) {
      ASSERT_TRUE(succeeded(projector.synchronize()));
      fake.fail_after(k, true);
      EXPECT_TRUE(throws(ErrorKind::device_failure, kFirstFailure, [&] { call.prepared(projector); })) << k;
      EXPECT_FALSE(fake.in_flight()) << k;
      fake.heal();
    }
  }
}

TEST(Teardown, EveryStreamIsSynchronizedBeforeAnyIsDestroyedAlsoAfterAFailure) {
  FakeCuda fake;
  const Call call(fake, spread(), Operation::forward);
  ASSERT_TRUE(succeeded(call.pitched()));
  fake.take_trace();
  ASSERT_TRUE(succeeded(call.pitched()));
  const Trace clean = fake.take_trace();
  const Index streams = count(clean, "create_stream");
  const auto first = [](const Trace& trace, std::string_view name) {
    return std::ranges::find(trace, name, &FakeCuda::Entry::call) - trace.begin();
  };
  ASSERT_GE(streams, 2);

  fake.fail_after(first(clean, "synchronize_stream"), true);
  EXPECT_TRUE(failed_with(call.pitched(), kFirstFailure));
  for (const Trace& trace : {clean, fake.take_trace()}) {
    // These are the only waits on the host, and no work or memory is handled after them.
    EXPECT_EQ(count(trace, "synchronize_stream"), streams);
    EXPECT_EQ(count(trace, "synchronize_event"), 0);
    const Trace rest(trace.begin() + first(trace, "synchronize_stream") + streams, trace.end());
    EXPECT_EQ(count(rest, "destroy_stream"), streams);
    EXPECT_EQ(count(rest, "destroy_event") + streams, std::ssize(rest));
  }
}

TEST(Teardown, AProjectorFinishesItsWorkFirst) {
  FakeCuda fake({.run_kernel = run_emulated});
  const Call call(fake, tilted(), Operation::forward);
  call.prepared(call.projector());
  EXPECT_LT(call.error_of(call.take()), kTolerance);
}

TEST(Ordering, ResultsHoldInAnyLegalOrder) {
  for (const Problem& problem : {spread(), spread_cone()}) {
    for (const Order order : kOrders) {
      for (const Operation operation : {Operation::forward, Operation::adjoint}) {
        FakeCuda fake({.run_kernel = run_emulated, .order = order});
        const Call call(fake, problem, operation);
        ASSERT_TRUE(succeeded(call.pitched()));
        EXPECT_GE(fake.take_stream_use().launched_on, 2);
        EXPECT_LT(call.error_of(call.take()), kTolerance);
      }
    }
  }
}

TEST(Ordering, CallsOnDifferentStreamsTakeTurnsWithTheWorkspace) {
  FakeCuda fake({.run_kernel = run_emulated, .order = Order::shuffled});
  const Call forward(fake, spread(), Operation::forward);
  const Call back(fake, spread(), Operation::adjoint);
  const Projector projector = forward.projector();
  const Stream first = fake.make_stream();
  const Stream second = fake.make_stream();
  forward.prepared(projector, {.stream = first});
  back.prepared(projector, {.stream = second});
  fake.synchronize(second);
  EXPECT_LT(back.error_of(back.take()), kTolerance);
  fake.synchronize(first);
  EXPECT_LT(forward.error_of(forward.take()), kTolerance);
}

// The source is near enough for several slabs along each axis, and their number differs among the views.
TEST(Ordering, SlabsOnTwoStreamsAddUpAsOnOne) {
  const Scan scan = cone_beam(half_turn(7), {5, 9}, {.source_distance = 11, .detector_distance = 2});
  const Problem problem{Grid({4, 9, 9}), scan, Model::footprint};
  for (const Order order : kOrders) {
    for (const Operation operation : {Operation::forward, Operation::adjoint}) {
      FakeCuda fake({.run_kernel = run_emulated, .order = order});
      const Call call(fake, problem, operation);
      ASSERT_TRUE(succeeded(call.pitched({.streams = 1})));
      const std::vector<float> serial = call.take();
      fake.take_stream_use();
      ASSERT_TRUE(succeeded(call.pitched()));
      EXPECT_EQ(fake.take_stream_use().created, 2);
      EXPECT_TRUE(call.take() == serial);
    }
  }
}

TEST(Cost, AWarmSmallCallIsTwoRecordsTwoWaitsAndItsLaunches) {
  FakeCuda fake;
  const Call call(fake, tilted(), Operation::forward);
  const Projector projector = call.projector();
  call.prepared(projector);
  fake.take_trace();
  call.prepared(projector);
  const Trace trace = fake.take_trace();
  EXPECT_EQ(count(trace, "record"), 2);
  EXPECT_EQ(count(trace, "wait"), 2);
  const Index queries = count(trace, "device_of") + count(trace, "is_capturing");
  EXPECT_EQ(4 + queries + count(trace, "launch"), std::ssize(trace));
}

TEST(Cost, RepeatedCallsHoldNoMoreThanTheFirst) {
  FakeCuda fake;
  const Call call(fake, tilted(), Operation::forward);
  const Projector projector(tilted().grid, tilted().scan, {.threads = 1});
  std::ignore = call.on_host(projector);
  const std::size_t resources = fake.resources();
  const Index bytes = projector.workspace_bytes();
  fake.take_trace();
  for (int repeat = 0; repeat < 20; ++repeat) std::ignore = call.on_host(projector);
  EXPECT_EQ(fake.resources(), resources);
  EXPECT_EQ(projector.workspace_bytes(), bytes);
  EXPECT_GT(bytes, 0);
  EXPECT_EQ(count(fake.take_trace(), "allocate_pinned"), 0);
}

TEST(Cost, AHundredThousandAlternatingViewsUseFewStreams) {
  std::vector<double> angles(100'000, 0.1);
  for (std::size_t view = 1; view < angles.size(); view += 2) angles[view] = 1.4;
  FakeCuda fake;
  const Call call(fake, {Grid({2, 2, 2}), parallel_beam(angles, {2, 2})}, Operation::forward);
  ASSERT_TRUE(succeeded(call.pitched()));
  const StreamUse use = fake.take_stream_use();
  EXPECT_GE(use.launched_on, 2);
  EXPECT_LE(use.created, detail::gpu::kDefaultStreams);
}

TEST(HostCopy, TakesAnyStridesInAnyNumberOfChunks) {
  FakeCuda fake;
  detail::gpu::Gpu& gpu = detail::gpu::runtime().gpu(0);
  const detail::gpu::DeviceGuard guard = gpu.enter();
  const detail::gpu::OwnedStream stream = detail::gpu::make_stream(gpu.api());
  std::vector<float> source(2000);
  std::iota(source.begin(), source.end(), 1.F);
  const detail::Input layouts[] = {{nullptr, {1, 1, 1, 1}, {}},
                                   {nullptr, {1, 1, 2, 16}, {0, 0, 16, 1}},
                                   {nullptr, {2, 3, 5, 21}, {400, 130, 25, 1}},
                                   {nullptr, {2, 3, 5, 7}, {1, 2, 6, 30}},
                                   {nullptr, {3, 2, 4, 9}, {-200, 90, -20, -2}}};
  for (const int threads : {1, 3, 8}) {
    for (detail::Input from : layouts) {
      from.data = source.data() + 1000;
      float* const device = fake.allocate(from.size());
      detail::gpu::copy_to_device(gpu, stream.get(), threads, from, device);

      std::vector<float> copy(source.size());
      const auto& [a, b, c, d] = from.shape;
      const detail::Output to{
          copy.data() + 1000, {a, b, c, d}, {from.stride[0], from.stride[1], from.stride[2], from.stride[3]}};
      detail::gpu::copy_to_host(gpu, stream.get(), threads, device, to);

      std::vector<float> expected(source.size());
      for (Index i = 0; i < from.size(); ++i) {
        const float& element = from(i / (b * c * d), i / (c * d) % b, i / d % c, i % d);
        ASSERT_EQ(device[i], element);
        expected[&element - source.data()] = element;
      }
      EXPECT_TRUE(copy == expected);
    }
  }
  fake.synchronize(stream.get());
}

TEST(Devices, AnUnusableOneIsNamedWithItsCause) {
  const std::pair<FakeOptions, const char*> machines[] = {
      {{.driver_version = 0}, "No NVIDIA driver"},
      {{.driver_version = 11040}, "too old: it supports CUDA 11.4"},
      {{.driver_version = 11040}, CUDART_VERSION < 13000 ? "needs driver 525" : "needs driver 580"},
      {{.has_memory_pools = false}, "has no CUDA memory pools"},
      {{.capabilities = {}}, "no GPU"},
      {{.capabilities = {70}}, "compute capability 7.0"}};
  for (const auto& [options, cause] : machines) {
    FakeCuda fake(options);
    const Call call(fake, tilted(), Operation::forward);
    EXPECT_TRUE(gpus().empty());
    EXPECT_TRUE(failed_with(call.pitched(), cause));
    EXPECT_TRUE(throws(ErrorKind::device_unavailable, cause, [&] { return call.projector(); }));
  }
  const FakeCuda fake;
  EXPECT_TRUE(throws(ErrorKind::device_unavailable, "no device cuda:1",
                     [] { return Projector(tilted().grid, tilted().scan, {.device = Device::cuda(1)}); }));
}

TEST(Devices, TheAutomaticOneIsTheCpuOnlyForWantOfAGpuAndSaysWhy) {
  {
    const FakeCuda fake({.capabilities = {70}});
    const std::string description = Projector(tilted().grid, tilted().scan).describe();
    EXPECT_TRUE(description.starts_with("cpu"));
    EXPECT_TRUE(mentions(description, "compute capability 7.0"));
  }
  for (std::size_t k = 1;; ++k) {  // call 0 looks for a driver
    FakeCuda fake;
    const Projector projector(tilted().grid, tilted().scan);
    fake.fail_after(k, false);
    const auto reported = throws(ErrorKind::device_failure, kFirstFailure, [&] { return projector.describe(); });
    if (!fake.heal()) break;
    EXPECT_TRUE(reported) << k;
    EXPECT_TRUE(projector.describe().starts_with("cuda:0")) << k;
  }
}

TEST(Devices, ListingStartsNoContextAndTrimmingNoPool) {
  FakeCuda fake({.capabilities = {61, 90}});
  ASSERT_EQ(gpus().size(), 1U);
  EXPECT_EQ(gpus()[0].index, 1);
  release_cached_memory();
  EXPECT_EQ(fake.take_trace().size(), 3U);  // one count and two descriptions

  const Projector projector(tilted().grid, tilted().scan, {.device = Device::cuda(1)});
  release_cached_memory();
  EXPECT_EQ(count(fake.take_trace(), "trim_pool"), 1);
}

TEST(Devices, WorkFollowsTheArraysAndTheCurrentContextSurvives) {
  FakeCuda fake({.capabilities = {90, 90}});
  const auto [grid, scan, model] = tilted();
  const cudaPitchedPtr here{fake.allocate_on(0, grid.size()), 20, 20, 4};
  const cudaPitchedPtr there{fake.allocate_on(1, grid.size()), 20, 20, 4};
  const cudaPitchedPtr projections{fake.allocate_on(1, scan.size()), 28, 28, 4};
  for (const int current : {-1, 0, 1}) {
    fake.make_current(current);
    EXPECT_TRUE(succeeded(cuda::forward_project(there, projections, grid, scan)));
    EXPECT_TRUE(failed_with(cuda::forward_project(here, projections, grid, scan), "cuda:0 and projections on cuda:1"));
    EXPECT_EQ(fake.device_in_context(), current);
  }
  EXPECT_EQ(count(fake.take_trace(), "retain_context"), 1);
}

TEST(Devices, ATinyCallIsOneLaunchAndASmallOneTakesOneStream) {
  const Environment automatic("RAYSUM_KERNELS", "");
  for (const Operation operation : kOperations) {
    for (const bool is_tiny : {true, false}) {
      FakeCuda fake;
      const Call call(fake, is_tiny ? upright(8, 16, 40) : upright(64, 60, 64), operation);
      const Projector projector = call.projector();
      call.prepared(projector);
      EXPECT_EQ(fake.take_stream_use().created, 1);
      call.prepared(projector);
      EXPECT_LE(count(fake.take_trace(), "launch"), is_tiny ? 1 : 4);
    }
  }
}

TEST(Devices, TheVectorsChooseTheKernels) {
  const FakeCuda fake({.capabilities = {80}});
  const auto description = [](const Problem& problem) {
    return Projector(problem.grid, problem.scan, {.model = problem.model}).describe();
  };
  EXPECT_EQ(description(footprint_cone()), "cuda:0 (Fake), footprint tensor-core kernels");
  const Scan fan = cone_beam(half_turn(3), {9}, {.source_distance = 90, .detector_distance = 10});
  EXPECT_EQ(description(spread_cone()), "cuda:0 (Fake), upright kernels");
  EXPECT_EQ(description(rolled_cone()), "cuda:0 (Fake), general kernels");
  for (const Scan& scan : {fan, parallel_beam(half_turn(3), {9})})
    EXPECT_EQ(description({Grid({8, 8}), scan}),
              "cuda:0 (Fake), general kernels (slice-sharing tensor-core for large batches)");
}

TEST(Devices, DescribeNamesTheKernelsThatDeviceBuildAndSwitchAllow) {
  const auto description = [](const FakeOptions& options, const char* kernels) {
    const Environment forced("RAYSUM_KERNELS", kernels);
    const FakeCuda fake(options);
    return Projector(spread().grid, spread().scan).describe();
  };
  EXPECT_EQ(description({}, "large"), "cuda:0 (Fake), slice-sharing warpgroup kernels");
  EXPECT_EQ(description({}, ""), "cuda:0 (Fake), general kernels (slice-sharing warpgroup for large batches)");
  for (const int capability : {80, 100})
    EXPECT_TRUE(mentions(description({.capabilities = {capability}}, "warpgroup"), "tensor-core"));
  EXPECT_TRUE(mentions(description({}, "tensor"), "tensor-core"));
  EXPECT_TRUE(mentions(description({.capabilities = {75}}, "tensor"), "float32"));
  EXPECT_TRUE(mentions(description({.compiled_for = 75}, "large"), "float32"));
  EXPECT_TRUE(mentions(description({}, "float32"), "float32"));
  EXPECT_TRUE(mentions(description({}, "general"), "general"));
  EXPECT_TRUE(throws(ErrorKind::invalid_argument, "RAYSUM_KERNELS", [&] { description({}, "fastest"); }));
}

TEST(Debugging, TheFilterCanDoWithoutCufft) {
  const auto transforms = [](const char* filter) {
    const Environment forced("RAYSUM_FILTER", filter);
    FakeCuda fake;
    std::ignore = reconstructed(tilted(), {tilted().grid, tilted().scan});
    return count(fake.take_trace(), "execute_fft");
  };
  EXPECT_EQ(transforms("cufft"), 2);
  EXPECT_EQ(transforms(""), 0);
  EXPECT_EQ(transforms("direct"), 0);
  EXPECT_TRUE(throws(ErrorKind::invalid_argument, "RAYSUM_FILTER", [&] { transforms("fastest"); }));
}

TEST(Debugging, SynchronizingLaunchesNamesTheKernelThatFaulted) {
  const Environment synchronous("RAYSUM_SYNC_LAUNCHES", "1");
  FakeCuda fake;
  const Call call(fake, tilted(), Operation::forward);
  fake.sabotage(Sabotage::trap);
  EXPECT_TRUE(failed_with(call.pitched(), "run the kernel"));
}

}  // namespace
}  // namespace raysum::testing
