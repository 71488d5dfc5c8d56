// Passes on a GPU. They run on a single stream: one that lives as long as the queue if the call waits, and else the
// caller's.
#include <memory>
#include <vector>

#include "cuda/backend/host_copy.hpp"
#include "cuda/backend/stream_group.hpp"
#include "cuda/prepare/kernels.hpp"
#include "cuda/runtime/runtime.hpp"

namespace raysum::detail {
namespace gpu {
namespace {

constexpr Index kDefaultWorkBytes = Index{512} << 20;

class CudaPassQueue final : public PassQueue {
 public:
  CudaPassQueue(Gpu& gpu, const PrepareOptions& options, cudaStream_t borrowed)
      : gpu_(gpu), options_(options), streams_(make_streams(gpu, borrowed)) {}

  void follow(cudaStream_t caller) {
    const DeviceGuard guard = gpu_.enter();
    if (is_capturing(gpu_.api(), "stream", caller)) {
      refuse_argument("stream", "is being captured into a CUDA graph, but this call must wait for the GPU. ",
                      "A step can be captured if all its arrays lie on the GPU.");
    }
    streams_.order(caller, stream());
  }

  // The error that ended the call is on its way to the caller, so later ones are dropped.
  ~CudaPassQueue() override { close(); }

  float* allocate(Index count) override {
    const DeviceGuard guard = gpu_.enter();
    return reinterpret_cast<float*>(buffers_.emplace_back(gpu_.allocate(count * sizeof(float), stream())).get());
  }

  void upload(const float* host, float* to, Index count) override {
    copy_to_device(gpu_, stream(), options_.threads, contiguous(host, {1, 1, 1, count}), to);
  }

  void download(const float* from, float* host, Index count) override {
    copy_to_host(gpu_, stream(), options_.threads, from, contiguous(host, {1, 1, 1, count}));
  }

  void run(Extent extent, const Pass& pass) override {
    const DeviceGuard guard = gpu_.enter();
    launch_pass(streams_, extent, pass);
  }

  void share(Index count, double /*elements*/, const Task& task) override {
    const std::size_t kept = buffers_.size();
    for (Index index = 0; index < count; ++index) {
      if (index > 0 && options_.poll) options_.poll();
      task(*this, index);
      const DeviceGuard guard = gpu_.enter();
      check(free_from(kept));
    }
  }

  [[nodiscard]] Index task_floats() const override {
    return lesser(options_.memory_limit > 0 ? options_.memory_limit : kNoLimit, kDefaultWorkBytes) /
           Index{sizeof(float)};
  }

  [[nodiscard]] Stream stream() const override { return streams_.hub(); }

  void synchronize() override {
    const DeviceGuard guard = gpu_.enter();
    check(streams_.synchronize());
  }

  void finish() override { check(close()); }

 private:
  Status close() noexcept {
    const DeviceGuard guard = gpu_.enter();
    Status first = free_from(0);
    first.keep_first(streams_.close());
    return first;
  }

  Status free_from(std::size_t first) noexcept {
    Status status;
    for (; buffers_.size() > first; buffers_.pop_back()) status.keep_first(buffers_.back().reset());
    return status;
  }

  Gpu& gpu_;
  PrepareOptions options_;
  StreamGroup streams_;
  std::vector<DeviceBuffer> buffers_;
};

}  // namespace
}  // namespace gpu

std::unique_ptr<PassQueue> make_cuda_pass_queue(const PrepareOptions& options, int device, const Stream* stream) {
  cudaStream_t caller = nullptr;
  if (stream != nullptr) caller = *stream != nullptr ? *stream : cudaStreamLegacy;
  auto queue =
      std::make_unique<gpu::CudaPassQueue>(gpu::runtime().gpu(device), options, options.wait ? nullptr : caller);
  if (options.wait && caller != nullptr) queue->follow(caller);
  return queue;
}

}  // namespace raysum::detail
