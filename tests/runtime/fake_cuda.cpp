#include "tests/runtime/fake_cuda.hpp"

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <utility>

namespace raysum {
namespace {

constexpr int kSharedBytes = 227 << 10;
constexpr std::size_t kAlignment = 256;

thread_local cudaStreamCaptureMode capture_mode = cudaStreamCaptureModeGlobal;

// Counts the calls of `fail_after`.
int failure_round = 0;
thread_local int last_failed_round = 0;

detail::gpu::Runtime* runtime_of_fake = nullptr;

testing::Context context_of(int device) { return reinterpret_cast<testing::Context>(std::intptr_t{device} + 1); }

}  // namespace

detail::gpu::Runtime& detail::gpu::runtime() {
  testing::require(runtime_of_fake != nullptr, "a FakeCuda must exist while the library runs");
  return *runtime_of_fake;
}

namespace testing {

void require(bool holds, const char* rule) {
  if (holds) return;
  std::fprintf(stderr, "Broken rule of CUDA: %s\n", rule);
  std::abort();
}

FakeCuda::FakeCuda(FakeOptions options) : options_(std::move(options)), timeline_(options_.order) {
  streams_.push_back({Timeline::kLegacy});
  streams_.push_back({timeline_.add_stream(true)});
  runtime_of_fake = &runtime_.emplace(static_cast<Api&>(*this), options_.staging_bytes);
}

FakeCuda::~FakeCuda() {
  require(resources() == 0, "what the library creates, it must release");
  runtime_.reset();
  runtime_of_fake = nullptr;
}

// Failures and the trace

void FakeCuda::fail_after(std::size_t calls, bool persistently) {
  ++failure_round;
  failing_in_ = calls;
  persistent_ = persistently;
}

bool FakeCuda::heal() {
  failing_in_.reset();
  return std::exchange(failed_, false);
}

cudaError_t FakeCuda::admit(std::string_view call, cudaStream_t stream) {
  trace_.push_back({call, stream});
  if (faulted_) return cudaErrorLaunchFailure;
  if (failed_ && !persistent_) return cudaSuccess;
  failed_ = failed_ || (failing_in_ && (*failing_in_)-- == 0);
  if (!failed_) return cudaSuccess;
  return std::exchange(last_failed_round, failure_round) == failure_round ? kLaterFailure : kFirstFailure;
}

cudaError_t FakeCuda::query(std::string_view call, const std::function<void()>& effect) {
  const std::scoped_lock lock(mutex_);
  const cudaError_t code = admit(call);
  if (code == cudaSuccess) effect();
  return code;
}

cudaError_t FakeCuda::attempt(std::string_view call, cudaStream_t stream, const std::function<void()>& effect) {
  if (observer_) observer_({call, stream});
  const std::scoped_lock lock(mutex_);
  require_own_context(stream);
  const cudaError_t code = admit(call, stream);
  if (code == cudaSuccess) effect();
  return code;
}

cudaError_t FakeCuda::insist(std::string_view call, cudaStream_t stream, const std::function<void()>& effect) {
  if (observer_) observer_({call, stream});
  const std::scoped_lock lock(mutex_);
  require_own_context(stream);
  effect();
  return admit(call, stream);
}

void FakeCuda::require_own_context(cudaStream_t stream) {
  const int device = device_in_context();
  require(device >= 0, "a call without a current context starts a stray one");
  require(find(stream).library_device.value_or(device) == device, "a stream is used in its own context");
}

std::vector<FakeCuda::Entry> FakeCuda::take_trace() { return std::exchange(trace_, {}); }

StreamUse FakeCuda::take_stream_use() {
  int created = 0;
  std::set<cudaStream_t> launched_on;
  for (const Entry& entry : take_trace()) {
    if (entry.call == "create_stream") ++created;
    if (entry.call == "launch") launched_on.insert(entry.stream);
  }
  return {created, static_cast<int>(launched_on.size())};
}

std::size_t FakeCuda::resources() const {
  const auto live = [](const FakeStream& stream) { return stream.library_device && !stream.destroyed; };
  const auto unmade = [](const FakePlan& plan) { return plan.shape.rows == 0 && !plan.destroyed; };
  return std::ranges::count_if(streams_, live) + std::ranges::count(events_, false, &FakeEvent::destroyed) - pinned_ +
         pooled_.size() + std::ranges::count_if(plans_, unmade);
}

bool FakeCuda::in_flight() const {
  return std::ranges::any_of(
      streams_, [&](const FakeStream& stream) { return stream.library_device && !timeline_.idle(stream.queue); });
}

// Devices

cudaError_t FakeCuda::count_devices(int* count) {
  if (options_.driver_version < CUDART_VERSION / 1000 * 1000) return cudaErrorInsufficientDriver;
  if (options_.capabilities.empty()) return cudaErrorNoDevice;
  return query("count_devices", [&] { *count = static_cast<int>(options_.capabilities.size()); });
}

cudaError_t FakeCuda::describe_device(int device, DeviceProperties* properties) {
  return query("describe_device", [&] {
    *properties = {"Fake", options_.capabilities.at(device), kSharedBytes, options_.memory_bytes,
                   options_.has_memory_pools};
  });
}

cudaError_t FakeCuda::current_device(int* device) {
  return query("current_device", [&] { *device = std::max(device_in_context(), 0); });
}

cudaError_t FakeCuda::device_of(const void* address, int* device) {
  return query("device_of", [&] { *device = find(address) != nullptr ? find(address)->device : -1; });
}

Context FakeCuda::exchange_context(Context context) {
  const std::scoped_lock lock(mutex_);
  return std::exchange(contexts_[std::this_thread::get_id()], context);
}

cudaStreamCaptureMode FakeCuda::exchange_capture_mode(cudaStreamCaptureMode mode) {
  return std::exchange(capture_mode, mode);
}

void FakeCuda::spoil_captures_unless_relaxed() {
  for (FakeStream& stream : streams_)
    stream.capture_spoilt |= stream.capturing && capture_mode != cudaStreamCaptureModeRelaxed;
}

void FakeCuda::make_current(int device) { exchange_context(context_of(device)); }

int FakeCuda::device_in_context() const {
  const std::scoped_lock lock(mutex_);
  const auto found = contexts_.find(std::this_thread::get_id());
  return found == contexts_.end() ? -1 : static_cast<int>(reinterpret_cast<std::intptr_t>(found->second)) - 1;
}

cudaError_t FakeCuda::retain_context(int device, Context* context) {
  return query("retain_context", [&] { *context = context_of(device); });
}

cudaError_t FakeCuda::load_kernel(const KernelInfo& kernel, int shared_bytes, int* capability) {
  return attempt("load_kernel", nullptr, [&] {
    spoil_captures_unless_relaxed();
    shared_limits_[{device_in_context(), kernel.entry}] = shared_bytes;
    *capability = options_.compiled_for;
  });
}

// Memory

std::byte* FakeCuda::reserve(std::size_t bytes, int device) {
  auto* data = static_cast<std::byte*>(std::aligned_alloc(kAlignment, (bytes / kAlignment + 1) * kAlignment));
  memory_.emplace(data, Memory{{data, &std::free}, bytes, device});
  return data;
}

const FakeCuda::Memory* FakeCuda::find(const void* address) const {
  const auto next = memory_.upper_bound(address);
  if (next == memory_.begin()) return nullptr;
  const Memory& memory = std::prev(next)->second;
  return std::less<const void*>()(address, memory.data.get() + memory.bytes) ? &memory : nullptr;
}

// Outside its lifetime in stream order, pool memory is somebody else's.
void FakeCuda::scribble(void* data, cudaStream_t stream) {
  const std::size_t bytes = options_.run_kernel != nullptr ? memory_.at(data).bytes : 0;
  enqueue(stream, [data, bytes] { std::memset(data, 0xff, bytes); });
}

cudaError_t FakeCuda::create_pool(int device, cudaMemPool_t* pool) {
  return attempt("create_pool", nullptr, [&] { *pool = reinterpret_cast<cudaMemPool_t>(context_of(device)); });
}

cudaError_t FakeCuda::trim_pool(cudaMemPool_t /*pool*/) {
  return attempt("trim_pool", nullptr, [] {});
}

cudaError_t FakeCuda::free_memory(cudaMemPool_t /*pool*/, std::size_t* bytes) {
  return attempt("free_memory", nullptr, [&] {
    const auto used = static_cast<std::size_t>(pooled_bytes(device_in_context()));
    *bytes = exhausted_ ? 0 : options_.memory_bytes - std::min(used, options_.memory_bytes);
  });
}

cudaError_t FakeCuda::allocate(cudaMemPool_t pool, std::size_t bytes, cudaStream_t stream, void** data) {
  if (exhausted_) return cudaErrorMemoryAllocation;
  return attempt("allocate", stream, [&] {
    require(reinterpret_cast<Context>(pool) == context_of(device_in_context()), "a pool serves its own device");
    *data = reserve(bytes, device_in_context());
    pooled_.insert(*data);
    Pool& use = pools_.at(device_in_context());
    use.bytes += static_cast<Index>(bytes);
    use.peak = std::max(use.peak, use.bytes);
    use.claimed += static_cast<Index>(bytes);
    use.peak_claimed = std::max(use.peak_claimed, use.claimed);
    scribble(*data, stream);
  });
}

cudaError_t FakeCuda::deallocate(void* data, cudaStream_t stream) {
  return insist("deallocate", stream, [&] {
    require(pooled_.erase(data) == 1, "memory is freed once");
    Pool& use = pools_.at(memory_.at(data).device);
    const auto bytes = static_cast<Index>(memory_.at(data).bytes);
    use.bytes -= bytes;
    scribble(data, stream);
    enqueue(stream, [&use, bytes] { use.claimed -= bytes; });
  });
}

cudaError_t FakeCuda::allocate_pinned(std::size_t bytes, void** data) {
  return attempt("allocate_pinned", nullptr, [&] {
    *data = reserve(bytes, -1);
    ++pinned_;
  });
}

float* FakeCuda::allocate_on(int device, Index count) {
  const std::scoped_lock lock(mutex_);
  return reinterpret_cast<float*>(reserve(count * sizeof(float), device));
}

void FakeCuda::write(float* to, const std::vector<float>& values) { std::ranges::copy(values, to); }

std::vector<float> FakeCuda::read(const float* from, Index count) { return {from, from + count}; }

// Streams and events

FakeCuda::FakeStream& FakeCuda::find(cudaStream_t handle) {
  if (handle == nullptr || handle == cudaStreamLegacy) return streams_[0];
  if (handle == cudaStreamPerThread) return streams_[1];
  auto& stream = *reinterpret_cast<FakeStream*>(handle);
  require(!stream.destroyed, "a destroyed stream is not used");
  return stream;
}

FakeCuda::FakeEvent& FakeCuda::find(cudaEvent_t handle) {
  auto* event = reinterpret_cast<FakeEvent*>(handle);
  require(event != nullptr && !event->destroyed, "a destroyed event is not used");
  return *event;
}

void FakeCuda::enqueue(cudaStream_t handle, std::function<void()> action, std::vector<Timeline::Mark> after) {
  FakeStream& stream = find(handle);
  stream.synchronized = false;
  if (!stream.capturing) return timeline_.push(stream.queue, std::move(action), std::move(after));
  stream.capture_spoilt |= !action;  // an event, which would draw another stream into the capture
  graph_.push_back(std::move(action));
}

Stream FakeCuda::make_stream() {
  const std::scoped_lock lock(mutex_);
  streams_.push_back({timeline_.add_stream(false)});
  return reinterpret_cast<Stream>(&streams_.back());
}

cudaError_t FakeCuda::create_stream(cudaStream_t* stream) {
  return attempt("create_stream", nullptr, [&] {
    *stream = make_stream();
    find(*stream).library_device = device_in_context();
  });
}

cudaError_t FakeCuda::destroy_stream(cudaStream_t stream) {
  return insist("destroy_stream", stream, [&] {
    require(find(stream).synchronized, "a stream is synchronized before it is destroyed, or its errors are lost");
    find(stream).destroyed = true;
  });
}

void FakeCuda::synchronize(Stream stream) {
  const std::scoped_lock lock(mutex_);
  timeline_.run_to(timeline_.end_of(find(stream).queue));
  find(stream).synchronized = true;
}

cudaError_t FakeCuda::synchronize_stream(cudaStream_t stream) {
  return insist("synchronize_stream", stream, [&] {
    require(find(stream).library_device.has_value(), "the library waits for its own streams only");
    spoil_captures_unless_relaxed();
    synchronize(stream);
  });
}

cudaError_t FakeCuda::is_capturing(cudaStream_t stream, bool* capturing) {
  return attempt("is_capturing", stream, [&] { *capturing = find(stream).capturing; });
}

void FakeCuda::begin_capture(Stream stream) {
  find(stream).capturing = true;
  graph_.clear();
}

void FakeCuda::replay(Stream stream) {
  for (const std::function<void()>& action : graph_) enqueue(stream, action);
}

bool FakeCuda::end_capture(Stream stream) {
  find(stream).capturing = false;
  return !std::exchange(find(stream).capture_spoilt, false);
}

// Nothing runs unless somebody waits for it, so passing the gate is its timeout.
void FakeCuda::close_gate(Stream stream) {
  gate_passed_ = false;
  enqueue(stream, [this] { gate_passed_ = true; });
}

cudaError_t FakeCuda::create_event(cudaEvent_t* event) {
  return attempt("create_event", nullptr, [&] { *event = reinterpret_cast<cudaEvent_t>(&events_.emplace_back()); });
}

cudaError_t FakeCuda::destroy_event(cudaEvent_t event) {
  const std::scoped_lock lock(mutex_);
  find(event).destroyed = true;
  return admit("destroy_event");
}

cudaError_t FakeCuda::synchronize_event(cudaEvent_t event) {
  return insist("synchronize_event", nullptr, [&] { timeline_.run_to(find(event).mark); });
}

cudaError_t FakeCuda::record(cudaEvent_t event, cudaStream_t stream) {
  return attempt("record", stream, [&] {
    enqueue(stream, {});
    find(event).mark = timeline_.end_of(find(stream).queue);
  });
}

cudaError_t FakeCuda::wait(cudaStream_t stream, cudaEvent_t event) {
  return attempt("wait", stream, [&] { enqueue(stream, {}, {find(event).mark}); });
}

// Work

cudaError_t FakeCuda::launch(const KernelInfo& kernel, LaunchShape shape, const void* arguments, cudaStream_t stream) {
  if (sabotage_ == Sabotage::invalid_block) return cudaErrorInvalidConfiguration;
  return attempt("launch", stream, [&] {
    const auto limit = shared_limits_.find({device_in_context(), kernel.entry});
    require(limit != shared_limits_.end(), "a kernel is loaded ahead, since loading can wait for the device");
    require(shape.shared_bytes <= limit->second && shape.threads >= 1 && shape.threads <= 1024 &&
                shape.blocks <= INT32_MAX && shape.members <= UINT16_MAX && kernel.argument_bytes <= 32764,
            "a launch keeps within the device's limits");
    std::vector<std::max_align_t> kept(kernel.argument_bytes / sizeof(std::max_align_t) + 1);
    std::memcpy(kept.data(), arguments, kernel.argument_bytes);
    enqueue(stream, [this, kernel, shape, kept = std::move(kept), traps = sabotage_ == Sabotage::trap] {
      faulted_ |= traps;
      if (options_.run_kernel != nullptr && !faulted_) options_.run_kernel(kernel, shape, kept.data());
    });
    if (sabotage_ == Sabotage::device_synchronize) timeline_.run_all();
  });
}

cudaError_t FakeCuda::zero(void* data, std::size_t bytes, cudaStream_t stream) {
  if (options_.run_kernel == nullptr) bytes = 0;
  return attempt("zero", stream, [&] { enqueue(stream, [=] { std::memset(data, 0, bytes); }); });
}

cudaError_t FakeCuda::copy(void* to, const void* from, std::size_t bytes, cudaStream_t stream) {
  return attempt("copy", stream, [&] {
    for (const void* start : {static_cast<const void*>(to), from}) {
      require(find(start) != nullptr && find(start) == find(static_cast<const std::byte*>(start) + bytes - 1),
              "a copy stays within device and pinned memory, or it may block");
      require(find(start)->device == -1 || find(start)->device == device_in_context(), "a copy stays on its device");
    }
    enqueue(stream, [=] { std::memcpy(to, from, bytes); });
  });
}

void FakeCuda::copy(float* to, const float* from, Index count, Stream stream) {
  const std::scoped_lock lock(mutex_);
  enqueue(stream, [=] { std::copy_n(from, count, to); });
}

}  // namespace testing
}  // namespace raysum
