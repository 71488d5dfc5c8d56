// Times each kernel of the footprint family on a cube or a flat box, and holds the result against that of the float32
// kernels. Usage: footprint_steps KERNELS:N:VIEWS:WIDTHS:TILT:ROLL[:SLICES[:BATCH]] ...    See README.md.
#include <cuda_runtime_api.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <map>
#include <memory>
#include <numbers>
#include <random>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

#include "cuda/dispatch/choice.hpp"
#include "raysum/raysum.hpp"
#include "src/geometry/model_choice.hpp"

namespace {

using namespace raysum;
using namespace raysum::detail;
using namespace raysum::detail::gpu;

constexpr double kDegree = std::numbers::pi / 180;
constexpr Index kCompared = Index{1} << 22;  // elements from the middle of an output
constexpr double kMostComparedUpdates = 1e10;

void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

template <class T>
std::shared_ptr<T> device_array(std::size_t count) {
  void* data = nullptr;
  check(cudaMalloc(&data, count * sizeof(T)));
  return {static_cast<T*>(data), cudaFree};
}

// To time each kernel it runs all on the default stream. The total has the plan's streams, which follow and lead that
// one.
class Stopwatch final : public Dispatcher {
 public:
  explicit Stopwatch(bool times_each) : times_each_(times_each) { mark(""); }

  std::map<std::string, float> milliseconds() {
    mark("all");
    check(cudaEventSynchronize(marks_.back().second));
    std::map<std::string, float> sums;
    for (std::size_t i = 1; i < marks_.size(); ++i) {
      float time = 0;
      check(cudaEventElapsedTime(&time, marks_[i - 1].second, marks_[i].second));
      sums[marks_[i].first] += time;
    }
    for (const auto& [name, event] : marks_) check(cudaEventDestroy(event));
    return sums;
  }

 private:
  void mark(const char* name) {
    check(cudaEventCreate(&marks_.emplace_back(name, nullptr).second));
    check(cudaEventRecord(marks_.back().second));
  }

  template <class Handle>
  static Handle numbered(int number, cudaError_t (*create)(Handle*)) {
    static std::map<int, Handle> handles;
    if (!handles.contains(number)) check(create(&handles[number]));
    return handles[number];
  }

  [[nodiscard]] cudaStream_t stream_of(int stream) const {
    return times_each_ ? nullptr : numbered(stream, cudaStreamCreate);
  }
  static cudaEvent_t event_of(int event) { return numbered<cudaEvent_t>(event, cudaEventCreate); }

  void zero(int stream, void* data, std::size_t bytes) override {
    check(cudaMemsetAsync(data, 0, bytes, stream_of(stream)));
  }
  void transform(int /*stream*/, const Transform& /*transform*/) override { throw std::logic_error("a transform"); }
  void record(int stream, int event) override { check(cudaEventRecord(event_of(event), stream_of(stream))); }
  void wait(int stream, int event) override { check(cudaStreamWaitEvent(stream_of(stream), event_of(event))); }

  void launch_untyped(int stream, const KernelInfo& kernel, LaunchShape shape, const void* arguments) override {
    if (shape.shared_bytes > 48 << 10) {
      check(cudaFuncSetAttribute(kernel.entry, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                 static_cast<int>(shape.shared_bytes)));
    }
    void* list[] = {const_cast<void*>(arguments)};
    check(cudaLaunchKernel(kernel.entry, dim3(shape.blocks, shape.members), dim3(shape.threads), list,
                           shape.shared_bytes, stream_of(stream)));
    if (times_each_) mark(kernel.name);
  }

  bool times_each_;
  std::vector<std::pair<const char*, cudaEvent_t>> marks_;
};

struct Problem {
  std::string kernels;
  Index side = 0, views = 0, slices = 0, batch = 1;
  double widths = 0, tilt = 0, roll = 0;

  explicit Problem(std::string words) {
    std::ranges::replace(words, ':', ' ');
    std::istringstream fields(words);
    if (!(fields >> kernels >> side >> views >> widths >> tilt >> roll))
      throw std::invalid_argument("A problem is KERNELS:N:VIEWS:WIDTHS:TILT:ROLL[:SLICES[:BATCH]].");
    slices = side;
    fields >> slices >> batch;
  }

  [[nodiscard]] Geometry geometry() const {
    std::vector<double> angles(views);
    for (Index i = 0; i < views; ++i) angles[i] = 360 * kDegree * static_cast<double>(i) / static_cast<double>(views);
    const std::vector<double> zeros(views);
    const double distance = widths * static_cast<double>(side);
    const Scan one = widths == 0
                         ? parallel_beam(zeros, {slices, side})
                         : cone_beam(zeros, {slices, side}, {.source_distance = distance, .detector_distance = 0});
    const Scan scan =
        one.corrected({.roll = roll * kDegree}).rotated(tilt * kDegree, {.axis = {1, 0, 0}}).rotated(angles);
    return lower_by_model(Grid({slices, side, side}), scan, {.model = Model::footprint});
  }
};

std::shared_ptr<float> device_noise(Index count) {
  std::mt19937 random(1);
  std::uniform_real_distribution<float> draw(-1, 1);
  static const std::vector<float> values = [&] {
    std::vector<float> all(1000003);
    std::ranges::generate(all, [&] { return draw(random); });
    return all;
  }();
  auto array = device_array<float>(count);
  Index done = std::min(count, std::ssize(values));
  check(cudaMemcpy(array.get(), values.data(), done * sizeof(float), cudaMemcpyDefault));
  for (; done < count; done *= 2)
    check(cudaMemcpy(array.get() + done, array.get(), std::min(done, count - done) * sizeof(float), cudaMemcpyDefault));
  return array;
}

// Returns a part of the output.
std::vector<float> run(const Plan& plan, const Input& input, const Output& output, bool is_timed) {
  const auto table = device_array<std::byte>(plan.table().size());
  const auto workspace = device_array<std::byte>(plan.needs(output.shape[0]).workspace_bytes);
  check(cudaMemcpy(table.get(), plan.table().data(), plan.table().size(), cudaMemcpyDefault));
  const auto time = [&](bool each) {
    Stopwatch stopwatch(each);
    plan.enqueue(stopwatch, {input, output, false, table.get(), workspace.get()});
    return stopwatch.milliseconds();
  };
  time(false);
  if (is_timed) {
    std::printf(" %.3f ms, %zu MB:", time(false)["all"], plan.needs(output.shape[0]).workspace_bytes >> 20);
    for (const auto& [name, milliseconds] : time(true)) {
      if (name != "all") std::printf(" %s %.3f", name.c_str(), milliseconds);
    }
  }
  std::vector<float> part(std::min(output.size(), kCompared));
  check(cudaMemcpy(part.data(), output.data + (output.size() - part.size()) / 2, part.size() * sizeof(float),
                   cudaMemcpyDefault));
  return part;
}

void measure(const Problem& problem, Operation operation) {
  cudaDeviceProp device{};
  check(cudaGetDeviceProperties(&device, 0));
  const Geometry geometry = problem.geometry();
  const Index n = problem.side;
  const bool forward = operation == Operation::forward;
  const Strided<float> volume = contiguous<float>(nullptr, {problem.batch, problem.slices, n, n});
  const Strided<float> projections = contiguous<float>(nullptr, {problem.batch, problem.views, problem.slices, n});
  Input input = (forward ? volume : projections).read_only();
  Output output = forward ? projections : volume;
  const auto from = device_noise(input.size());
  const auto to = device_array<float>(output.size());
  input.data = from.get();
  output.data = to.get();
  const auto plan = [&](std::string_view kernels, int shared_bytes) {
    return make_plan(
        geometry, operation,
        {.device = {shared_bytes, device.major >= 8, 10 * device.major + device.minor == kWarpgroupCapability},
         .forced = forced_by(kernels),
         .batched = problem.batch > 1,
         .piece_bytes = ample_piece_bytes(geometry)});
  };
  const bool is_in_kb = problem.kernels == "64" || problem.kernels == "99";
  std::printf("  %-7s", forward ? "forward" : "back");
  const std::vector<float> result = run(is_in_kb ? *plan("tensor", std::stoi(problem.kernels) << 10)
                                                 : *plan(problem.kernels == "fast" ? "" : problem.kernels,
                                                         static_cast<int>(device.sharedMemPerBlockOptin)),
                                        input, output, true);
  if (static_cast<double>(problem.views * volume.size()) <= kMostComparedUpdates) {
    const std::vector<float> exact = run(*plan("float32", 0), input, output, false);
    double error = 0;
    double norm = 0;
    for (std::size_t i = 0; i < exact.size(); ++i) {
      error += std::pow(double{result[i]} - exact[i], 2);
      norm += std::pow(exact[i], 2);
    }
    std::printf("; error %.1e", std::sqrt(error / norm));
  }
  std::printf("\n");
}

}  // namespace

int main(int count, char** words) {
  try {
    for (int i = 1; i < count; ++i) {
      std::printf("%s\n", words[i]);
      for (const Operation operation : {Operation::forward, Operation::adjoint}) measure(Problem(words[i]), operation);
      std::fflush(stdout);
    }
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
