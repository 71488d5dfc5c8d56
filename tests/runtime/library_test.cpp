// The shared library in a program with a CUDA runtime of its own. The suite `NoGpu` hides the GPU; `Process` needs one.
#include <dlfcn.h>
#include <unistd.h>

#include <cmath>
#include <cstdlib>
#include <thread>
#include <vector>

#include "raysum/cuda.hpp"
#include "tests/runtime/expectations.hpp"
#include "tests/runtime/needs_gpu.hpp"

namespace raysum::testing {
namespace {

using ::testing::ExitedWithCode;

constexpr Index kSize = 8;
constexpr Index kCount = kSize * kSize * kSize;
constexpr std::size_t kLineBytes = kSize * sizeof(float);

Grid cube() { return Grid({kSize, kSize, kSize}); }
Scan head_on() { return parallel_beam(std::vector<double>(kSize, 0.0), {kSize, kSize}); }
cudaPitchedPtr pitched(float* data) { return {data, kLineBytes, kLineBytes, kSize}; }

// A cube of ones projects to its width.
std::vector<float> ones() { return std::vector<float>(kCount, 1); }
std::vector<float> widths() { return std::vector<float>(kCount, kSize); }

std::vector<float> to_hundredths(std::vector<float> values) {
  for (float& value : values) value = std::round(100 * value) / 100;
  return values;
}

std::vector<float> project_ones(const Projector& projector) {
  std::vector<float> projections(kCount);
  projector.forward_project({ones().data(), cube().shape()}, {projections.data(), head_on().shape()});
  return to_hundredths(projections);
}

// Runs `checks` in a child process, which also has to end in good order.
template <class Checks>
void in_child(const char* style, Checks checks) {
  GTEST_FLAG_SET(death_test_style, style);
  const auto child = [&] {
    alarm(60);
    const ::testing::AssertionResult result = checks();
    std::fputs(result.message(), stderr);
    // A fork carries the exit handlers of the parent's CUDA runtimes, which are not the subject here.
    if (std::string_view(style) == "fast") _exit(result ? 0 : 1);
    std::exit(result ? 0 : 1);
  };
  EXPECT_EXIT(child(), ExitedWithCode(0), "");
}

template <class... Arguments>
int call_driver(const char* name, Arguments... arguments) {
  return reinterpret_cast<int (*)(Arguments...)>(dlsym(dlopen("libcuda.so.1", RTLD_NOW), name))(arguments...);
}

TEST(NoGpu, CallsFailWithTheCauseAndTheCpuTakesOver) {
  in_child("threadsafe", [] {
    setenv("CUDA_VISIBLE_DEVICES", "", 1);
    std::vector<float> volume = ones();
    std::vector<float> projections = ones();
    const cudaPitchedPtr x = pitched(volume.data());
    const cudaPitchedPtr y = pitched(projections.data());
    release_cached_memory();
    const bool as_promised = gpus().empty() &&
                             failed_with(cuda::forward_project(x, y, cube(), head_on()), "NVIDIA driver") &&
                             failed_with(cuda::back_project(x, y, cube(), head_on()), "NVIDIA driver") &&
                             failed_with(cuda::squared_row_norms(y, cube(), head_on()), "NVIDIA driver") &&
                             throws(ErrorKind::device_unavailable, "NVIDIA driver",
                                    [] { return Projector(cube(), head_on(), {.device = Device::cuda()}); }) &&
                             project_ones({cube(), head_on()}) == widths();
    return ::testing::AssertionResult(as_promised) << last_error();
  });
}

class Process : public ::testing::Test {
 protected:
  static float* device_ones() {
    void* data = nullptr;
    EXPECT_EQ(cudaMalloc(&data, kCount * sizeof(float)), cudaSuccess);
    EXPECT_EQ(cudaMemcpy(data, ones().data(), kCount * sizeof(float), cudaMemcpyHostToDevice), cudaSuccess);
    return static_cast<float*>(data);
  }

  static std::vector<float> take(float* data) {
    std::vector<float> values(kCount);
    EXPECT_EQ(cudaMemcpy(values.data(), data, kCount * sizeof(float), cudaMemcpyDeviceToHost), cudaSuccess);
    EXPECT_EQ(cudaFree(data), cudaSuccess);
    return to_hundredths(values);
  }
};

TEST_F(Process, AForeignErrorIsNeitherReportedNorConsumed) {
  float* const volume = device_ones();
  float* const projections = device_ones();
  void* too_much = nullptr;
  ASSERT_EQ(cudaMalloc(&too_much, std::size_t{1} << 50), cudaErrorMemoryAllocation);
  EXPECT_TRUE(succeeded(cuda::forward_project(pitched(volume), pitched(projections), cube(), head_on())));
  EXPECT_EQ(cudaGetLastError(), cudaErrorMemoryAllocation);
  EXPECT_EQ(take(projections), widths());
  EXPECT_EQ(take(volume), ones());
}

TEST_F(Process, OurOwnErrorDoesNotReachTheCallersRuntime) {
  float* const held = device_ones();
  const Projector vast(Grid({1 << 14, 1 << 14, 1 << 14}), head_on(), {.device = Device::cuda()});
  const std::vector<float> line(3 << 14);
  const std::vector<float> projections(kCount);
  // A projection would pass through in pieces, but this call uploads the whole volume.
  EXPECT_TRUE(throws(ErrorKind::out_of_memory, "17592186044416 bytes", [&] {
    return vast.geometry_gradient({line.data(), vast.grid().shape(), {1, 1, 1}},
                                  {projections.data(), head_on().shape()});
  }));
  EXPECT_EQ(cudaGetLastError(), cudaSuccess);
  EXPECT_EQ(take(held), ones());
  EXPECT_EQ(project_ones({cube(), head_on(), {.device = Device::cuda()}}), widths());
}

TEST_F(Process, AThreadWithoutAContextIsLeftWithout) {
  float* const volume = device_ones();
  float* const projections = device_ones();
  std::thread([&] {
    EXPECT_TRUE(succeeded(cuda::forward_project(pitched(volume), pitched(projections), cube(), head_on())));
    EXPECT_EQ(project_ones({cube(), head_on()}), widths());
    void* context = &context;
    EXPECT_EQ(call_driver("cuCtxGetCurrent", &context), 0);
    EXPECT_EQ(context, nullptr);
  }).join();
  EXPECT_EQ(take(projections), widths());
  EXPECT_EQ(take(volume), ones());
}

TEST_F(Process, ListingTheGpusStartsNoContext) {
  in_child("threadsafe", [] {
    const bool found = !gpus().empty();
    release_cached_memory();
    unsigned flags = 0;
    int active = -1;
    call_driver("cuDevicePrimaryCtxGetState", 0, &flags, &active);
    return ::testing::AssertionResult(found && active == 0) << "active: " << active;
  });
}

TEST_F(Process, AForkedChildGetsAnErrorOrTheCpu) {
  auto inherited = std::make_unique<Projector>(cube(), head_on(), ProjectorOptions{.device = Device::cuda()});
  ASSERT_EQ(project_ones(*inherited), widths());
  in_child("fast", [&] {
    const ::testing::AssertionResult refused =
        throws(ErrorKind::device_unavailable, "forked", [&] { project_ones(*inherited); });
    inherited.reset();
    return refused ? ::testing::AssertionResult(gpus().empty() && project_ones({cube(), head_on()}) == widths())
                   : refused;
  });
  EXPECT_EQ(project_ones(*inherited), widths());
}

TEST_F(Process, ItMayEndWithAProjectorAliveAndWorkPending) {
  in_child("threadsafe", [] {
    static std::unique_ptr<Projector> survivor;  // made before CUDA starts, so destroyed after it has stopped
    survivor = std::make_unique<Projector>(cube(), head_on());
    survivor->forward_project({device_ones(), cube().shape(), Device::cuda()},
                              {device_ones(), head_on().shape(), Device::cuda()});
    return ::testing::AssertionSuccess();
  });
}

}  // namespace
}  // namespace raysum::testing

int main(int argc, char** argv) {
  ::testing::InitGoogleTest(&argc, argv);
  const bool needs_gpu = !GTEST_FLAG_GET(list_tests) && !GTEST_FLAG_GET(filter).starts_with("NoGpu");
  return needs_gpu && raysum::gpus().empty() ? raysum::testing::exit_code_without_gpu() : RUN_ALL_TESTS();
}
