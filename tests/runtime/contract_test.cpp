// The stream contract, as far as a caller can see it. These tests run on the fake device and on a GPU.
//
// The suite `Exclusive` has gates, times, faults and exhausted memory: it needs the GPU to itself, and no sanitizer.
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <limits>

#include "cuda/support/plan.hpp"
#include "tests/cpp/oracle.hpp"
#include "tests/runtime/expectations.hpp"
#include "tests/runtime/problem.hpp"

namespace raysum::testing {
namespace {

using cuda::Layout;

constexpr Operation kBothWays[] = {Operation::forward, Operation::adjoint};
constexpr Padding kOddPadding{.line = 2, .plane = 3, .guard = 65};

class Contract : public ::testing::Test {
 protected:
  // Large enough on a GPU for streams to run side by side.
  [[nodiscard]] Problem busy() const { return rig.emulated() ? spread() : upright(200, 96, 180); }

  // A warm call beside a closed gate. Returns whether it left the gate alone.
  bool passes_gate(const Call& call, Stream gated, const std::function<void()>& work, const char* form) {
    work();
    const std::vector<float> undisturbed = call.take();
    rig.close_gate(gated);
    const auto start = std::chrono::steady_clock::now();
    work();
    const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
    const bool passed = rig.open_gate();
    rig.synchronize(gated);
    EXPECT_TRUE(call.take() == undisturbed);
    if (!rig.emulated()) {
      std::printf("Beside a stream that is busy for a second, %s took %.2f ms\n", form, time.count());
      EXPECT_EQ(time.count() < 50, passed);
    }
    return passed;
  }

  std::unique_ptr<Rig> owned_rig = make_rig();
  Rig& rig = *owned_rig;
};

class Exclusive : public Contract {};

TEST_F(Exclusive, CallsDoNotWaitForAnUnrelatedStream) {
  const Stream own = rig.make_stream();
  for (const Problem& problem : {spread(), rig.emulated() ? cone(3, 2) : spread_cone(), footprint_cone()}) {
    for (const Operation operation : kBothWays) {
      const Call call(rig, problem, operation);
      const Projector projector = call.projector();
      const auto prepared = [&] {
        call.prepared(projector, {.stream = own});
        EXPECT_TRUE(succeeded(projector.synchronize()));
      };
      EXPECT_TRUE(passes_gate(
          call, rig.make_stream(), [&] { EXPECT_TRUE(succeeded(call.pitched())); }, "a pitched call"));
      EXPECT_TRUE(passes_gate(call, rig.make_stream(), prepared, "a prepared call"));
    }
  }
}

// Work that waits behind a running kernel can hold up every stream of its hardware queue, and CUDA does not say which
// those are. So on a GPU this reports how many calls waited, and requires only their results.
TEST_F(Exclusive, CallsBesideACrowdedQueueGiveTheirResults) {
  const int calls = rig.emulated() ? 1 : 16;
  const char* const queues = std::getenv("CUDA_DEVICE_MAX_CONNECTIONS");
  const Stream own = rig.make_stream();
  for (const Operation operation : kBothWays) {
    const Call call(rig, spread(), operation);
    const Projector projector = call.projector();
    for (const bool pitched : {true, false}) {
      const auto work = [&] {
        if (!pitched) call.prepared(projector, {.stream = own});
        EXPECT_TRUE(succeeded(pitched ? call.pitched() : projector.synchronize()));
      };
      work();
      const std::vector<float> undisturbed = call.take();
      int waited = 0;
      for (int i = 0; i < calls; ++i) {
        const Stream gated = rig.make_stream();
        rig.close_crowded_gate(gated);
        work();
        waited += rig.open_gate() ? 0 : 1;
        rig.synchronize(gated);
        EXPECT_TRUE(call.take() == undisturbed);
      }
      if (rig.emulated()) {
        EXPECT_EQ(waited, 0);
      } else {
        std::printf("With %s hardware queues, %d of %d %s %s calls waited for two kernels queued on another stream\n",
                    queues != nullptr ? queues : "8", waited, calls, pitched ? "pitched" : "prepared",
                    operation == Operation::forward ? "forward" : "back");
      }
    }
  }
}

TEST_F(Exclusive, CallsGivenAnotherStreamDoNotWaitForTheDefaultOne) {
  const Stream own = rig.make_stream();
  const Call call(rig, tilted(), Operation::forward);
  const auto pitched = [&] { EXPECT_TRUE(succeeded(call.pitched({.after = own}))); };
  EXPECT_TRUE(passes_gate(call, cudaStreamLegacy, pitched, "a pitched call after another stream"));
}

TEST_F(Exclusive, CallsOnHostArraysWaitForNoStream) {
  const Call call(rig, tilted(), Operation::forward);
  const Projector projector = call.projector();
  const std::vector<float> undisturbed = call.on_host(projector);
  rig.close_gate(cudaStreamLegacy);
  EXPECT_TRUE(call.on_host(projector) == undisturbed);
  EXPECT_TRUE(rig.open_gate());
}

TEST_F(Exclusive, TheGateCatchesADeviceWideWait) {
  const Call call(rig, tilted(), Operation::forward);
  rig.sabotage(Sabotage::device_synchronize);
  const auto pitched = [&] { EXPECT_TRUE(succeeded(call.pitched())); };
  EXPECT_FALSE(passes_gate(call, rig.make_stream(), pitched, "a call with a device-wide wait put in"));
}

TEST_F(Exclusive, APreparedCallReturnsBehindAGateAndIsOrderedLikeAKernel) {
  for (const Operation operation : kBothWays) {
    const Call call(rig, spread(), operation);
    const Projector projector = call.projector();
    const Stream stream = rig.make_stream();
    const PitchedArray before(rig, call.input().view().shape());
    const PitchedArray after(rig, call.output().view().shape());
    before.set(call.input().get());
    const auto enqueue = [&] {
      rig.copy(call.input().data(), before.data(), before.size(), stream);
      call.prepared(projector, {.stream = stream});
      rig.copy(after.data(), call.output().data(), after.size(), stream);
    };
    enqueue();
    rig.synchronize(stream);
    for (const PitchedArray* array : {&call.input(), &call.output(), &after}) array->set({});

    rig.close_gate(stream);
    enqueue();
    EXPECT_TRUE(rig.open_gate());
    rig.synchronize(stream);
    EXPECT_LT(call.error_of(after.get()), kTolerance);
  }
}

TEST_F(Exclusive, AWarmFbpReturnsBehindAGateAndWaitsForNoOtherStream) {
  const Problem problem = rig.emulated() ? tilted() : busy();
  const Call call(rig, problem, Operation::interpolating);
  const Projector projector = call.projector();
  const Stream stream = rig.make_stream();
  const auto enqueue = [&] { fbp(projector, call.input().view(), call.output().view(), {.stream = stream}); };
  const auto complete = [&] {
    enqueue();
    EXPECT_TRUE(succeeded(projector.synchronize()));
  };
  EXPECT_TRUE(passes_gate(call, rig.make_stream(), complete, "fbp"));

  rig.close_gate(stream);
  enqueue();
  EXPECT_TRUE(rig.open_gate());
  rig.synchronize(stream);
  const std::vector<float> on_device = call.take();
  EXPECT_TRUE(on_device == reconstructed(problem, projector));
}

TEST_F(Exclusive, APitchedCallFollowsTheDefaultStream) {
  const Call call(rig, tilted(), Operation::forward);
  const PitchedArray before(rig, call.input().view().shape());
  before.set(call.input().get());
  call.input().set({});
  rig.close_gate(cudaStreamLegacy);
  rig.copy(call.input().data(), before.data(), before.size(), cudaStreamLegacy);
  EXPECT_TRUE(succeeded(call.pitched()));
  EXPECT_FALSE(rig.open_gate());
  EXPECT_LT(call.error_of(call.take()), kTolerance);
}

TEST_F(Exclusive, ARefusedLaunchIsReported) {
  const Call call(rig, tilted(), Operation::forward);
  const Projector projector = call.projector();
  call.prepared(projector);
  rig.sabotage(Sabotage::invalid_block);
  EXPECT_TRUE(failed_with(call.pitched(), "launch the kernel"));
  EXPECT_TRUE(throws(ErrorKind::device_failure, "launch the kernel", [&] { call.prepared(projector); }));
  EXPECT_TRUE(succeeded(projector.synchronize()));

  rig.sabotage(Sabotage::none);
  call.output().set({});
  EXPECT_TRUE(succeeded(call.pitched()));
  EXPECT_LT(call.error_of(call.take()), kTolerance);
}

TEST_F(Exclusive, AFaultAsksForARestartAndTheProcessStillEnds) {
  const auto fault = [&] {
    alarm(60);
    bool as_promised = false;
    {
      const Call call(rig, spread(), Operation::forward);
      const Projector projector = call.projector();
      rig.sabotage(Sabotage::trap);
      as_promised = failed_with(call.pitched(), "restart the process");
      std::fprintf(stderr, "%s\n", last_error());
      rig.sabotage(Sabotage::none);
      as_promised = as_promised && failed_with(call.pitched(), "restart the process") &&
                    failed_with(projector.synchronize(), "restart the process") &&
                    throws(ErrorKind::restart_required, "restart", [&] { call.prepared(projector); });
      std::fprintf(stderr, "%s\n", last_error());
    }
    std::exit(as_promised ? 0 : 1);
  };
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(fault(), ::testing::ExitedWithCode(0), "");
}

TEST_F(Exclusive, ExhaustedMemoryIsReportedAndTheNextCallWorks) {
  const Call call(rig, upright(3, 5, 4), Operation::forward);
  const Projector projector = call.projector();
  ASSERT_TRUE(succeeded(call.pitched()));
  const std::vector<float> expected = call.take();
  release_cached_memory();

  rig.exhaust_memory();
  EXPECT_TRUE(failed_with(call.pitched(), " memory"));
  EXPECT_TRUE(throws(ErrorKind::out_of_memory, " bytes", [&] { call.prepared(projector); }));
  EXPECT_TRUE(throws(ErrorKind::out_of_memory, " bytes", [&] { return call.on_host(projector); }));
  EXPECT_EQ(projector.workspace_bytes(), 0);

  rig.restore_memory();
  EXPECT_TRUE(succeeded(call.pitched()));
  EXPECT_TRUE(call.take() == expected);
  EXPECT_TRUE(call.on_host(projector) == expected);
}

TEST_F(Contract, ThreadsGetTheirSerialResults) {
  EXPECT_EQ(mismatches_among_threads(rig, rig.emulated() ? upright(2, 4, 3) : spread()), 0);
}

TEST_F(Contract, ResultsRepeatWhateverTheStreamsFormAndLoad) {
  for (const Operation operation : kBothWays) {
    const Call call(rig, busy(), operation);
    rig.take_stream_use();
    ASSERT_TRUE(succeeded(call.pitched({.streams = 1})));
    EXPECT_EQ(rig.take_stream_use().created, 1);
    const std::vector<float> serial = call.take();
    for (const int streams : {2, 3, 1000}) {
      rig.disturb();
      ASSERT_TRUE(succeeded(call.pitched({.streams = streams})));
      const StreamUse use = rig.take_stream_use();
      EXPECT_GE(use.launched_on, 2);
      EXPECT_LE(use.created, std::min(streams, detail::gpu::kMaxStreams));
      EXPECT_TRUE(call.take() == serial) << streams << " streams";
    }
    EXPECT_TRUE(call.on_host(call.projector()) == serial);
  }
}

TEST_F(Contract, AlternatingDirectionsUseFewStreamsAndWriteEveryRow) {
  std::vector<double> angles(rig.emulated() ? 200 : 100'000);
  for (std::size_t view = 0; view < angles.size(); ++view) angles[view] = (view % 2 == 0 ? 0.1 : 1.4) + 1e-6 * view;
  for (const Index slices : {1, 2}) {
    const Call call(rig, {Grid({slices, 4, 5}), parallel_beam(angles, {slices, 6})}, Operation::forward);
    rig.take_stream_use();
    ASSERT_TRUE(succeeded(call.pitched()));
    EXPECT_LE(rig.take_stream_use().created, detail::gpu::kDefaultStreams);
    EXPECT_LT(call.error_of(call.take()), kTolerance);
  }
}

// The padding of the input is NaN, that of the output must stay as it is, and the base is aligned to 4 bytes only.
TEST_F(Contract, PitchYsizeAndLayoutAreHonoured) {
  const Problem flat{Grid({6, 5}), parallel_beam({0.1, 0.9, 2.0}, {7})};
  const Problem fan{flat.grid, cone_beam({0.1, 0.9, 2.0}, {7}, {.source_distance = 9, .detector_distance = 2})};
  for (const Problem& problem :
       {upright(3, 5, 4), upright(2, 1, 3), upright(2, 33, 2), tilted(), flat, cone(3, 2), rolled_cone(), fan}) {
    for (const Operation operation : kOperations) {
      for (const Layout layout : {Layout::views, Layout::sinograms}) {
        SCOPED_TRACE(::testing::Message() << problem.grid.size() << " voxels, operation " << static_cast<int>(operation)
                                          << ", layout " << static_cast<int>(layout));
        const Call call(rig, problem, operation, kOddPadding, layout);
        ASSERT_TRUE(succeeded(call.pitched()));
        EXPECT_LT(call.error_of(call.take()), kTolerance);
        EXPECT_TRUE(call.input().get() == problem.input(operation));
      }
    }
  }
}

TEST_F(Contract, TheFootprintModelHonoursPitchAndRepeatsWithAnyStreams) {
  for (const Problem& problem : {footprint_cone(), footprint_roll()}) {
    for (const Operation operation : {Operation::forward, Operation::adjoint, Operation::interpolating}) {
      const Call call(rig, problem, operation, kOddPadding, Layout::sinograms);
      ASSERT_TRUE(succeeded(call.pitched({.streams = 1})));
      const std::vector<float> serial = call.take();
      EXPECT_LT(call.error_of(serial), kTolerance);
      ASSERT_TRUE(succeeded(call.pitched()));
      EXPECT_TRUE(call.take() == serial);
    }
  }
}

TEST_F(Contract, PitchedRowNormsFollowTheFootprintModel) {
  for (const Layout layout : {Layout::views, Layout::sinograms}) {
    const Call call(rig, footprint_cone(), Operation::squared_row_norms, kOddPadding, layout);
    ASSERT_TRUE(succeeded(call.pitched()));
    EXPECT_LT(call.error_of(call.take()), kTolerance);
  }
}

TEST_F(Contract, AccumulateAddsToTheOutput) {
  for (const Problem& problem : {upright(3, 5, 4), tilted(), cone(3, 2), rolled_cone()}) {
    for (const Operation operation : kOperations) {
      const Call call(rig, problem, operation, kOddPadding);
      const std::vector<float> before = oracle::noise(call.output().size(), 2);
      call.output().set(before);
      ASSERT_TRUE(succeeded(call.pitched({.accumulate = true})));
      std::vector<float> added = call.take();
      std::ranges::transform(added, before, added.begin(), std::minus());
      EXPECT_LT(call.error_of(added), kTolerance) << static_cast<int>(operation);
    }
  }
}

TEST_F(Contract, PrecisionAndSupersamplingReachTheKernels) {
  const Problem problem = upright(3, 9, 6);
  const Call call(rig, problem, Operation::forward);
  ASSERT_TRUE(succeeded(call.pitched({.precision = Precision::exact, .supersampling = 2})));
  const auto expected = oracle::forward(problem.grid, problem.scan, problem.input(Operation::forward), 2);
  EXPECT_LT(oracle::relative_error(call.take(), expected), 3e-5);
}

TEST_F(Contract, CoarseRowsTakeSeveralRaysByDefault) {
  const Problem problem{Grid({8, 4, 4}), parallel_beam({0.1, 0.9, 2.0}, {2, 6}, {.pixel_size = {4, 1}})};
  const PitchedArray volume(rig, problem.grid.shape());
  const PitchedArray projections(rig, problem.scan.shape());
  volume.set(problem.input(Operation::forward));
  ASSERT_TRUE(succeeded(cuda::forward_project(volume.pointer(), projections.pointer(), problem.grid, problem.scan)));
  const auto expected = oracle::forward(problem.grid, problem.scan, problem.input(Operation::forward), {4, 1});
  EXPECT_LT(oracle::relative_error(projections.get(), expected), 3e-4);
}

// Weights of eight bits, as textures have, would show nothing or four times as much.
TEST_F(Contract, ARampShowsAShiftOfAThousandthOfAVoxel) {
  constexpr double kShift = 1. / 1024;
  const Shape shape{33, 8, 16};
  const std::vector<double> angles{0, 0.2};
  std::vector<float> ramp(Grid(shape).size());
  for (std::size_t i = 0; i < ramp.size(); ++i) ramp[i] = static_cast<float>(i % 16) - 7.5F;
  for (const Scan& scan : {parallel_beam(angles, {33, 6}), parallel_beam(angles, {4, 6}, {.tilt = 0.1}),
                           cone_beam(angles, {33, 6}, {.source_distance = 60, .detector_distance = 40})}) {
    const auto projected = [&](double shift) {
      const Call call(rig, {Grid(shape, 1, {shift, 0, 0}), scan}, Operation::forward);
      call.input().set(ramp);
      EXPECT_TRUE(succeeded(call.pitched({.precision = Precision::exact})));
      return call.take();
    };
    std::vector<float> change = projected(0);
    std::ranges::transform(change, projected(kShift), change.begin(), std::minus());
    const std::vector<float> step(ramp.size(), kShift);
    EXPECT_LT(oracle::relative_error(change, oracle::forward(Grid(shape), scan, step)), 0.02);
  }
}

TEST_F(Contract, ACapturingStreamIsRefusedAndItsCaptureSurvives) {
  const Call call(rig, tilted(), Operation::forward);
  const Stream stream = rig.make_stream();
  rig.begin_capture(stream);
  EXPECT_TRUE(failed_with(call.pitched({.after = stream}), "Options::after is being captured"));
  EXPECT_TRUE(rig.end_capture(stream));

  const Projector projector = call.projector();
  std::vector<float> host(tilted().scan.size());
  rig.begin_capture(stream);
  EXPECT_TRUE(throws(ErrorKind::invalid_argument, "captured", [&] {
    projector.forward_project(call.input().view(), {host.data(), tilted().scan.shape()}, {.stream = stream});
  }));
  EXPECT_TRUE(rig.end_capture(stream));
  EXPECT_TRUE(succeeded(call.pitched({.after = stream})));
}

// The projector is made, and dies, during the capture.
TEST_F(Contract, ACapturedCallReplaysWithNewInputAndWithoutItsProjector) {
  const Stream stream = rig.make_stream();
  for (const Problem& problem : {upright(3, 5, 4), cone(3, 2), footprint_cone()}) {
    for (const Operation operation : kBothWays) {
      const Call call(rig, problem, operation);
      const Call other(rig, tilted(), operation);
      call.input().set(std::vector<float>(call.input().size()));
      rig.begin_capture(stream);
      call.prepared(call.projector(), {.stream = stream});
      ASSERT_TRUE(rig.end_capture(stream));
      EXPECT_TRUE(std::isnan(call.take().front()));
      call.input().set(problem.input(operation));
      for (int round = 0; round < 2; ++round) {
        ASSERT_TRUE(succeeded(other.pitched()));
        rig.replay(stream);
        rig.synchronize(stream);
        EXPECT_LT(call.error_of(call.take()), kTolerance);
      }
    }
  }
}

TEST_F(Contract, BadPitchedMemoryIsRefusedByName) {
  const Problem problem = tilted();
  const Call call(rig, problem, Operation::forward);
  const cudaPitchedPtr volume = call.input().pointer();
  const cudaPitchedPtr projections = call.output().pointer();
  std::vector<float> host(1000);
  constexpr std::size_t kHuge = std::numeric_limits<std::size_t>::max() - 3;

  for (const bool spoil_volume : {true, false}) {
    const auto [data, pitch, xsize, ysize] = spoil_volume ? volume : projections;
    const std::pair<cudaPitchedPtr, const char*> cases[] = {
        {{nullptr, pitch, xsize, ysize}, " is a null pointer"},
        {{static_cast<char*>(data) + 2, pitch, xsize, ysize}, " starts at"},
        {{host.data(), pitch, xsize, ysize}, " is at"},
        {{data, pitch - 4, xsize, ysize}, ".pitch is"},
        {{data, pitch + 2, xsize, ysize}, ".pitch is"},
        {{data, pitch, xsize / 4, ysize}, ".xsize is"},
        {{data, pitch, xsize + 4, ysize}, ".xsize is"},
        {{data, pitch, xsize, ysize - 1}, ".ysize is"},
        {{data, pitch, xsize, 0}, ".ysize is"},
        {{data, kHuge, xsize, ysize}, " has"},
        {{data, pitch, xsize, kHuge}, " has"},
        {{data, pitch, xsize, std::size_t{1} << 44}, " spans"},
    };
    for (const auto& [bad, words] : cases) {
      for (const auto entry : {cuda::forward_project, cuda::back_project}) {
        const bool result =
            entry(spoil_volume ? bad : volume, spoil_volume ? projections : bad, problem.grid, problem.scan, {});
        EXPECT_TRUE(failed_with(result, (spoil_volume ? "volume" : "projections") + std::string(words)));
      }
    }
  }
  const cudaPitchedPtr inside{call.output().data() + 3, volume.pitch, volume.xsize, volume.ysize};
  EXPECT_TRUE(failed_with(cuda::forward_project(inside, projections, problem.grid, problem.scan), "overlaps"));
  EXPECT_TRUE(failed_with(cuda::back_project(inside, projections, problem.grid, problem.scan), "overlaps"));
  EXPECT_TRUE(failed_with(cuda::squared_row_norms({}, problem.grid, problem.scan), "projections.pitch is 0"));

  EXPECT_TRUE(succeeded(call.pitched()));
  EXPECT_LT(call.error_of(call.take()), kTolerance);
}

TEST_F(Contract, BadOptionsAreRefusedByName) {
  const Problem problem = tilted();
  const Call call(rig, problem, Operation::forward);
  const auto forward = [&](const Grid& grid, const cuda::Options& options) {
    return cuda::forward_project(call.input().pointer(), call.output().pointer(), grid, problem.scan, options);
  };
  EXPECT_TRUE(failed_with(forward(problem.grid, {.layout = static_cast<Layout>(7)}), "layout is 7"));
  EXPECT_TRUE(failed_with(forward(problem.grid, {.layout = Layout::sinograms}), "a plane holds 5 views"));
  EXPECT_TRUE(failed_with(forward(problem.grid, {.supersampling = 0}), "supersampling is 0"));
  EXPECT_TRUE(failed_with(forward(problem.grid, {.interpolate = true}), "interpolate"));
  EXPECT_TRUE(failed_with(forward(problem.grid, {.streams = -1}), "streams is -1"));
  EXPECT_TRUE(failed_with(forward(Grid({4, 5}), {}), "grid is 2D"));
}

}  // namespace
}  // namespace raysum::testing
