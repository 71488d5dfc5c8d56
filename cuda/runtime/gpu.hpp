#pragma once

#include <cstddef>
#include <string>

#include "cuda/runtime/device_guard.hpp"
#include "cuda/runtime/owners.hpp"
#include "cuda/runtime/staging.hpp"
#include "cuda/runtime/transforms.hpp"
#include "cuda/support/plan.hpp"

namespace raysum::detail::gpu {

/// What all calls on one device share. Making it, and planning a transform, may wait for the whole device.
class Gpu {
 public:
  Gpu(Api& api, int index, const DeviceProperties& properties, Context context, std::size_t staging_bytes);

  [[nodiscard]] Api& api() const { return api_; }
  [[nodiscard]] const DeviceLimits& limits() const { return limits_; }
  [[nodiscard]] Index memory_bytes() const { return memory_bytes_; }
  [[nodiscard]] Staging& staging() { return staging_; }
  [[nodiscard]] Transforms& transforms() { return transforms_; }

  /// "cuda:0 (NVIDIA H100)"
  [[nodiscard]] const std::string& label() const { return label_; }

  [[nodiscard]] DeviceGuard enter() const { return {api_, context_}; }

  /// In the order of `stream`. Empty for 0 bytes.
  [[nodiscard]] DeviceBuffer allocate(std::size_t bytes, cudaStream_t stream) const;

  /// What `allocate` could give now.
  [[nodiscard]] Index free_bytes() const;

  void release_cached_memory() const;

 private:
  Api& api_;
  Context context_;
  std::string label_;
  DeviceLimits limits_;
  Index memory_bytes_;
  cudaMemPool_t pool_ = nullptr;  // lives as long as the process
  Staging staging_;
  Transforms transforms_;
};

}  // namespace raysum::detail::gpu
