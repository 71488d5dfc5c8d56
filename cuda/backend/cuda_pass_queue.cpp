// Passes on a GPU. They run on a single stream: the caller's, or one that lives as long as the queue.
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

  // The error that ended the call is on its way to the caller, so later ones are dropped.
  ~CudaPassQueue() override {
    const DeviceGuard guard = gpu_.enter();
    free_from(0);
    bool is_captured = false;
    if (!finished_) gpu_.api().is_capturing(stream(), &is_captured);
    if (!finished_ && !is_captured) gpu_.api().synchronize_stream(stream());
    streams_.close();
  }

  float* allocate(Index count) override {
    const DeviceGuard guard = gpu_.enter();
    return reinterpret_cast<float*>(buffers_.emplace_back(gpu_.allocate(count * sizeof(float), stream())).get());
  }

  void upload(const float* host, float* to, Index count) override {
    before_waiting();
    copy_to_device(gpu_, stream(), options_.threads, contiguous(host, {1, 1, 1, count}), to);
  }

  void download(const float* from, float* host, Index count) override {
    before_waiting();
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
    before_waiting();
    const DeviceGuard guard = gpu_.enter();
    check({gpu_.api().synchronize_stream(stream()), "complete a stream's work"});
  }

  void finish(bool wait) override {
    const DeviceGuard guard = gpu_.enter();
    check(free_from(0));
    if (wait) synchronize();
    check(streams_.close());
    finished_ = true;
  }

 private:
  void before_waiting() {
    const DeviceGuard guard = gpu_.enter();
    if (!is_capturing(gpu_.api(), "stream", stream())) return;
    refuse_argument("stream", "is being captured into a CUDA graph, but this call must wait for the GPU. ",
                    "A step can be captured if all its arrays lie on the GPU.");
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
  bool finished_ = false;
};

}  // namespace
}  // namespace gpu

std::unique_ptr<PassQueue> make_cuda_pass_queue(const PrepareOptions& options, int device, const Stream* stream) {
  cudaStream_t borrowed = nullptr;
  if (stream != nullptr) borrowed = *stream != nullptr ? *stream : cudaStreamLegacy;
  return std::make_unique<gpu::CudaPassQueue>(gpu::runtime().gpu(device), options, borrowed);
}

}  // namespace raysum::detail
