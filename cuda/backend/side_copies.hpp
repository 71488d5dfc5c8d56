#pragma once

#include <functional>

#include "cuda/runtime/gpu.hpp"
#include "src/support/strided.hpp"

namespace raysum::detail::gpu {

/// Copies that run beside the work of a hub, on a stream for each direction. See `WorkQueue::upload_later`.
class SideCopies {
 public:
  SideCopies(Gpu& gpu, cudaStream_t hub, int threads) : gpu_(gpu), hub_(hub), threads_(threads) {}

  [[nodiscard]] std::function<void()> upload(const Input& host, float* device);
  [[nodiscard]] std::function<void()> download(const float* device, const Output& host);

  /// Synchronizes the streams, then destroys them. It must come before the destructor.
  Status close() noexcept;

 private:
  std::function<void()> after_hub(OwnedStream& stream, std::function<void(cudaStream_t)> copy);

  Gpu& gpu_;
  cudaStream_t hub_;
  int threads_;
  OwnedStream up_, down_;
};

}  // namespace raysum::detail::gpu
