// CUDA without a GPU: the seam on a `Timeline`, with a trace, injected failures and checks of CUDA's rules.
#pragma once

#include <cstdlib>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "cuda/runtime/runtime.hpp"
#include "tests/runtime/rig.hpp"
#include "tests/runtime/timeline.hpp"

namespace raysum::testing {

using detail::gpu::Context;
using detail::gpu::DeviceProperties;
using detail::gpu::Direction;
using detail::gpu::FftHandle;
using detail::gpu::FftResult;
using detail::gpu::KernelInfo;
using detail::gpu::LaunchShape;
using detail::gpu::TransformShape;

struct FakeOptions {
  void (*run_kernel)(const KernelInfo&, LaunchShape, const void*) = nullptr;  ///< Without one, kernels do nothing.
  Order order = Order::newest_first;
  int driver_version = CUDART_VERSION;
  std::vector<int> capabilities{90};  ///< One for each device.
  int compiled_for = 90;
  std::size_t memory_bytes = std::size_t{1} << 36;  ///< What it says it has.
  bool has_cufft = true;
  std::size_t staging_bytes = 64;
  bool has_memory_pools = true;
};

/// Ends the process with a message unless a rule of CUDA holds.
void require(bool holds, const char* rule);

/// A broken rule of CUDA ends the process.
class FakeCuda final : public Rig, private detail::gpu::Api, private detail::gpu::FftApi {
 public:
  static constexpr cudaError_t kFirstFailure = cudaErrorIllegalState;
  static constexpr cudaError_t kLaterFailure = cudaErrorUnknown;
  static constexpr FftResult kFirstFftFailure{5};
  static constexpr FftResult kLaterFftFailure{6};

  struct Entry {
    std::string_view call;
    cudaStream_t stream;
  };

  explicit FakeCuda(FakeOptions options = {});
  ~FakeCuda() override;

  /// Fails the call that has `calls` others before it from now, and if `persistently` all later ones too.
  /// As in CUDA, a synchronization that fails has still outlasted the work; a release that fails still releases.
  /// Threads have no order among them, so the first failure that each one meets is `kFirstFailure`.
  void fail_after(std::size_t calls, bool persistently);

  /// Ends the failures, and tells whether there was any.
  bool heal();

  std::vector<Entry> take_trace();

  /// Runs in the calling thread ahead of each call that needs a context. Other threads go on while it blocks.
  void observe(std::function<void(const Entry&)> observer) { observer_ = std::move(observer); }

  /// The library's streams, device buffers and events, except for one event with each pinned buffer; and its
  /// cuFFT handles without a plan.
  [[nodiscard]] std::size_t resources() const;
  [[nodiscard]] bool in_flight() const;

  /// What the library has from a device's pool now, and the most that it has had at once.
  [[nodiscard]] Index pooled_bytes(int device = 0) const { return pools_.at(device).bytes; }
  [[nodiscard]] Index peak_bytes(int device = 0) const { return pools_.at(device).peak; }

  /// Counts freed memory too until its stream has come that far: a real pool can give it only to a smaller allocation.
  [[nodiscard]] Index peak_claimed_bytes() const { return pools_.at(0).peak_claimed; }

  float* allocate_on(int device, Index count);

  /// -1 stands for no context.
  void make_current(int device);
  [[nodiscard]] int device_in_context() const;

  [[nodiscard]] bool emulated() const override { return true; }
  float* allocate(Index count) override { return allocate_on(0, count); }
  void write(float* to, const std::vector<float>& values) override;
  std::vector<float> read(const float* from, Index count) override;
  Stream make_stream() override;
  void copy(float* to, const float* from, Index count, Stream stream) override;
  void synchronize(Stream stream) override;
  void close_gate(Stream stream) override;
  void close_crowded_gate(Stream stream) override { close_gate(stream); }
  bool open_gate() override { return !gate_passed_; }
  void disturb() override {}
  void begin_capture(Stream stream) override;
  bool end_capture(Stream stream) override;
  void replay(Stream stream) override;
  void exhaust_memory() override { exhausted_ = true; }
  void restore_memory() override { exhausted_ = false; }
  void sabotage(Sabotage sabotage) override { sabotage_ = sabotage; }
  StreamUse take_stream_use() override;

 private:
  struct FakeStream {
    std::size_t queue;
    std::optional<int> library_device{};  // empty for the test's own
    bool destroyed = false;
    bool synchronized = false;  // since its latest work
    bool capturing = false;
    bool capture_spoilt = false;
  };
  struct FakeEvent {
    Timeline::Mark mark;
    bool destroyed = false;
  };
  struct FakePlan {
    int device;
    bool allocates = true;
    bool destroyed = false;
    TransformShape shape{};  // once it is made
    Direction direction{};
    cudaStream_t stream = nullptr;
    void* work_area = nullptr;
  };
  struct Pool {
    Index bytes = 0;
    Index peak = 0;
    Index claimed = 0;
    Index peak_claimed = 0;
  };
  struct Memory {
    std::unique_ptr<std::byte, decltype(&std::free)> data;
    std::size_t bytes;
    int device;  // -1 if pinned
  };

  int driver_version() override { return options_.driver_version; }
  cudaError_t count_devices(int* count) override;
  cudaError_t describe_device(int device, DeviceProperties* properties) override;
  cudaError_t current_device(int* device) override;
  cudaError_t device_of(const void* address, int* device) override;
  Context exchange_context(Context context) override;
  cudaStreamCaptureMode exchange_capture_mode(cudaStreamCaptureMode mode) override;
  void spoil_captures_unless_relaxed();
  cudaError_t retain_context(int device, Context* context) override;
  cudaError_t load_kernel(const KernelInfo& kernel, int shared_bytes, int* capability) override;
  cudaError_t create_pool(int device, cudaMemPool_t* pool) override;
  cudaError_t trim_pool(cudaMemPool_t pool) override;
  cudaError_t free_memory(cudaMemPool_t pool, std::size_t* bytes) override;
  cudaError_t allocate(cudaMemPool_t pool, std::size_t bytes, cudaStream_t stream, void** data) override;
  cudaError_t deallocate(void* data, cudaStream_t stream) override;
  cudaError_t allocate_pinned(std::size_t bytes, void** data) override;
  cudaError_t create_stream(cudaStream_t* stream) override;
  cudaError_t destroy_stream(cudaStream_t stream) override;
  cudaError_t synchronize_stream(cudaStream_t stream) override;
  cudaError_t is_capturing(cudaStream_t stream, bool* capturing) override;
  cudaError_t create_event(cudaEvent_t* event) override;
  cudaError_t destroy_event(cudaEvent_t event) override;
  cudaError_t synchronize_event(cudaEvent_t event) override;
  cudaError_t record(cudaEvent_t event, cudaStream_t stream) override;
  cudaError_t wait(cudaStream_t stream, cudaEvent_t event) override;
  cudaError_t launch(const KernelInfo& kernel, LaunchShape shape, const void* arguments, cudaStream_t stream) override;
  cudaError_t zero(void* data, std::size_t bytes, cudaStream_t stream) override;
  cudaError_t copy(void* to, const void* from, std::size_t bytes, cudaStream_t stream) override;

  FftApi* fft() override { return options_.has_cufft ? this : nullptr; }
  FftResult create(FftHandle* plan) override;
  FftResult disable_allocation(FftHandle plan) override;
  FftResult make_plan(FftHandle plan, TransformShape shape, Direction direction, std::size_t* work_bytes) override;
  FftResult destroy(FftHandle plan) override;
  FftResult set_stream(FftHandle plan, cudaStream_t stream) override;
  FftResult set_work_area(FftHandle plan, void* work_area) override;
  FftResult execute(FftHandle plan, Direction direction, float* real, float* complex) override;
  FakePlan& find_plan(FftHandle handle);

  /// Traces a call and decides whether it fails.
  cudaError_t admit(std::string_view call, cudaStream_t stream = nullptr);

  /// `effect` happens only if the call is admitted, and needs a context unless the call is a query.
  cudaError_t query(std::string_view call, const std::function<void()>& effect);
  cudaError_t attempt(std::string_view call, cudaStream_t stream, const std::function<void()>& effect);

  /// `effect` happens even if the call fails.
  cudaError_t insist(std::string_view call, cudaStream_t stream, const std::function<void()>& effect);

  FakeStream& find(cudaStream_t handle);
  static FakeEvent& find(cudaEvent_t handle);
  [[nodiscard]] const Memory* find(const void* address) const;
  void enqueue(cudaStream_t handle, std::function<void()> action, std::vector<Timeline::Mark> after = {});
  std::byte* reserve(std::size_t bytes, int device);
  void scribble(void* data, cudaStream_t stream);
  void require_own_context(cudaStream_t stream);

  FakeOptions options_;
  mutable std::recursive_mutex mutex_;
  Timeline timeline_;
  std::vector<std::function<void()>> graph_;
  std::deque<FakeStream> streams_;  // the legacy and the per-thread stream come first
  std::deque<FakeEvent> events_;
  std::deque<FakePlan> plans_;
  std::map<const void*, Memory> memory_;  // kept to the end, so that a use after free reads rubbish
  std::set<const void*> pooled_;
  std::map<std::thread::id, Context> contexts_;
  std::map<std::pair<int, const void*>, unsigned> shared_limits_;  // by device and loaded kernel
  std::vector<Pool> pools_{options_.capabilities.size()};
  std::size_t pinned_ = 0;
  std::vector<Entry> trace_;
  std::function<void(const Entry&)> observer_;
  std::optional<std::size_t> failing_in_;
  bool persistent_ = false;
  bool failed_ = false;
  bool faulted_ = false;
  bool exhausted_ = false;
  bool gate_passed_ = false;
  Sabotage sabotage_ = Sabotage::none;
  std::optional<detail::gpu::Runtime> runtime_;
};

}  // namespace raysum::testing
