// What only a real GPU can show: times, large copies, and the driver's own account of who waited.
#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "cuda/runtime/runtime.hpp"
#include "tests/cpp/oracle.hpp"
#include "tests/runtime/expectations.hpp"
#include "tests/runtime/needs_gpu.hpp"
#include "tests/runtime/problem.hpp"

#ifdef RAYSUM_HAS_CUPTI
#include <cupti.h>
#endif

namespace raysum::testing {
namespace {

// After one run to warm up.
template <class Work>
double median_milliseconds(int runs, Work work) {
  work();
  std::vector<double> times(runs);
  for (double& time : times) {
    const auto start = std::chrono::steady_clock::now();
    work();
    time = std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
  }
  std::ranges::sort(times);
  return times[runs / 2];
}

TEST(ExclusiveTiming, APitchedCallUsesSeveralStreamsAndCostsLittleMoreThanAPreparedOne) {
  constexpr Index kSize = 512;
  constexpr Index kPlane = kSize * kSize;
  const std::unique_ptr<Rig> rig = make_rig();
  const Grid grid({kSize, kSize, kSize});
  const Scan scan = parallel_beam(half_turn(kSize), {kSize, kSize});
  const Projector projector(grid, scan);
  const OutputView from(rig->allocate(grid.size()), grid.shape(), Device::cuda());
  const OutputView to(rig->allocate(grid.size()), grid.shape(), Device::cuda());
  const std::vector<float> planes = oracle::noise(8 * kPlane, 1);
  for (Index plane = 0; plane < kSize; plane += 8) rig->write(from.data() + plane * kPlane, planes);
  const auto pitched = [](const OutputView& array) {
    return cudaPitchedPtr{array.data(), kSize * sizeof(float), kSize * sizeof(float), kSize};
  };
  const auto middle_of_output = [&] { return rig->read(to.data() + kSize / 2 * kPlane, std::ssize(planes)); };

  for (const bool forward : {true, false}) {
    const double prepared_time = median_milliseconds(11, [&] {
      forward ? projector.forward_project(from, to) : projector.back_project(from, to);
      ASSERT_TRUE(succeeded(projector.synchronize()));
    });
    const std::vector<float> expected = middle_of_output();
    rig->write(to.data() + kSize / 2 * kPlane, planes);

    StreamUse use;
    const double pitched_time = median_milliseconds(11, [&] {
      ASSERT_TRUE(succeeded(forward ? cuda::forward_project(pitched(from), pitched(to), grid, scan)
                                    : cuda::back_project(pitched(to), pitched(from), grid, scan)));
      use = rig->take_stream_use();
    });
    std::printf("512^3 x 512 views, %s: prepared %.2f ms, pitched %.2f ms on %d streams, ratio %.3f\n",
                forward ? "forward" : "back", prepared_time, pitched_time, use.launched_on,
                pitched_time / prepared_time);
    EXPECT_TRUE(middle_of_output() == expected);
    EXPECT_GE(use.launched_on, 2);
    EXPECT_LE(pitched_time, 1.25 * prepared_time);
  }
}

TEST(ExclusiveTiming, FbpCostsLittleMoreThanItsBackProjection) {
  for (const Index size : {128, 256, 512, 520}) {
    const std::unique_ptr<Rig> rig = make_rig();
    const Grid grid({size, size, size});
    const Projector projector(grid, parallel_beam(half_turn(size), {size, size}));
    const OutputView from(rig->allocate(grid.size()), grid.shape(), Device::cuda());
    const OutputView to(rig->allocate(grid.size()), grid.shape(), Device::cuda());
    const std::vector<float> planes = oracle::noise(8 * size * size, 1);
    for (Index plane = 0; plane < size; plane += 8) rig->write(from.data() + plane * size * size, planes);
    const auto time_of = [&](const Projector& a, bool filters) {
      return median_milliseconds(11, [&] {
        filters ? static_cast<void>(fbp(a, from, to)) : a.back_project(from, to, {.interpolate = true});
        ASSERT_TRUE(succeeded(a.synchronize()));
      });
    };
    const double back = time_of(projector, false);
    setenv("RAYSUM_FILTER", "", 1);
    const double usual = time_of(projector, true);
    setenv("RAYSUM_FILTER", "cufft", 1);
    const double with_cufft = time_of(Projector(grid, projector.scan()), true);
    std::printf("%d^3: back projection %.2f ms, fbp %.2f ms, ratio %.3f; with cuFFT %.2f ms\n", static_cast<int>(size),
                back, usual, usual / back, with_cufft);
    EXPECT_LE(usual, 1.4 * back);
  }
}

TEST(ExclusiveTiming, AWarmPreparedCallTakesLittleHostTime) {
  const std::unique_ptr<Rig> rig = make_rig();
  unsetenv("RAYSUM_KERNELS");
  for (const Problem& problem : {tilted(), upright(8, 16, 8)}) {
    const Call call(*rig, problem, Operation::forward);
    const Projector projector = call.projector();
    const double time = median_milliseconds(51, [&] { call.prepared(projector); });
    std::printf("A warm call on %s took %.1f microseconds of host time\n", projector.describe().c_str(), 1e3 * time);
    EXPECT_LT(time, 0.05);
  }
  setenv("RAYSUM_KERNELS", "large", 1);
}

std::size_t free_bytes() {
  std::size_t free = 0;
  std::size_t total = 0;
  EXPECT_EQ(cudaMemGetInfo(&free, &total), cudaSuccess);
  return free;
}

TEST(ExclusiveMemory, ALargeWorkspaceStaysWarmUntilItIsReleased) {
  constexpr Index kSlices = 64;
  constexpr Index kWidth = 2304;
  constexpr Index kPlane = kWidth * kWidth;
  constexpr std::size_t kPitch = kWidth * sizeof(float);
  constexpr Index kGibibyte = Index{1} << 30;
  const std::unique_ptr<Rig> rig = make_rig();
  const Grid grid({kSlices, kWidth, kWidth});
  const Scan scan = parallel_beam(half_turn(8), {kSlices, kWidth});
  const Stream stream = rig->make_stream();
  float* const volume = rig->allocate(grid.size());
  rig->write(volume, oracle::noise(kPlane, 1));
  for (Index slice = 1; slice < kSlices; ++slice) rig->copy(volume + slice * kPlane, volume, kPlane, stream);
  rig->synchronize(stream);
  const PitchedArray projections(*rig, scan.shape());
  {
    const Projector projector(grid, scan);
    projector.forward_project({volume, grid.shape(), Device::cuda()}, projections.view());
    ASSERT_GT(projector.workspace_bytes(), kGibibyte + kGibibyte / 8);
  }
  const std::vector<float> expected = projections.get();
  const auto pitched = [&] {
    EXPECT_TRUE(succeeded(cuda::forward_project({volume, kPitch, kPitch, kWidth}, projections.pointer(), grid, scan)));
  };
  pitched();
  projections.set({});

  rig->close_gate(stream);
  pitched();
  EXPECT_TRUE(rig->open_gate());
  rig->synchronize(stream);
  EXPECT_TRUE(projections.get() == expected);

  const std::size_t while_kept = free_bytes();
  release_cached_memory();
  EXPECT_GT(free_bytes(), while_kept + kGibibyte + kGibibyte / 8);
}

TEST(HostArrays, OfManyPinnedBuffersGiveTheResultOfDeviceArrays) {
  const std::unique_ptr<Rig> rig = make_rig();
  const Call call(*rig, upright(513, 131, 130), Operation::forward);
  ASSERT_GT(call.output().size() * sizeof(float), 8 * detail::gpu::Runtime::kStagingBytes);
  ASSERT_TRUE(succeeded(call.pitched()));
  EXPECT_TRUE(call.on_host(call.projector()) == call.take());
}

#ifdef RAYSUM_HAS_CUPTI
void CUPTIAPI count_context_waits(void* counter, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) {
  const bool waits = domain == CUPTI_CB_DOMAIN_SYNCHRONIZE
                         ? id == CUPTI_CBID_SYNCHRONIZE_CONTEXT_SYNCHRONIZED
                         : std::string_view(static_cast<const CUpti_CallbackData*>(data)->functionName)
                               .starts_with("cuCtxSynchronize");
  if (waits) ++*static_cast<std::atomic<int>*>(counter);
}
#endif

TEST(ExclusiveProfile, TheDriverReportsNoWaitForTheContext) {
#ifdef RAYSUM_HAS_CUPTI
  const std::unique_ptr<Rig> rig = make_rig();
  const Call call(*rig, spread(), Operation::forward);
  const auto every_form = [&] {
    EXPECT_TRUE(succeeded(call.pitched()));
    call.prepared(call.projector());
    return call.on_host(call.projector());
  };
  every_form();

  std::atomic<int> waits = 0;
  CUpti_SubscriberHandle subscriber = nullptr;
  const CUptiResult subscribed = cuptiSubscribe(&subscriber, count_context_waits, &waits);
  if (subscribed != CUPTI_SUCCESS) {
    ASSERT_FALSE(is_set("RAYSUM_REQUIRE_GPU")) << "CUPTI is installed, but gives error " << subscribed;
    GTEST_SKIP() << "CUPTI is unavailable here: error " << subscribed;
  }
  EXPECT_EQ(cuptiEnableDomain(1, subscriber, CUPTI_CB_DOMAIN_SYNCHRONIZE), CUPTI_SUCCESS);
  EXPECT_EQ(cuptiEnableDomain(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API), CUPTI_SUCCESS);
  every_form();
  EXPECT_EQ(waits, 0);
  rig->sabotage(Sabotage::device_synchronize);
  EXPECT_TRUE(succeeded(call.pitched()));
  EXPECT_GT(waits, 0);
  cuptiUnsubscribe(subscriber);
#else
  ASSERT_FALSE(is_set("RAYSUM_REQUIRE_ALL")) << "This CUDA Toolkit has no CUPTI.";
  GTEST_SKIP() << "NOT CHECKED: the driver's account of waits, since this CUDA Toolkit has no CUPTI";
#endif
}

}  // namespace
}  // namespace raysum::testing

int main(int argc, char** argv) {
  setenv("CUDA_DEVICE_MAX_CONNECTIONS", "32", 0);  // streams that share a hardware queue can hold each other up
  ::testing::InitGoogleTest(&argc, argv);
  if (GTEST_FLAG_GET(list_tests) || !raysum::gpus().empty()) return RUN_ALL_TESTS();
  return raysum::testing::exit_code_without_gpu();
}
