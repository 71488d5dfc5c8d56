#pragma once

#include "cuda/runtime/api.hpp"

namespace raysum::detail::gpu {

/// The seam's real side: the CUDA runtime, and the few driver calls that the runtime has no equal of.
class CudartApi : public Api {
 public:
  int driver_version() override;
  cudaError_t count_devices(int* count) override;
  cudaError_t describe_device(int device, DeviceProperties* properties) override;
  cudaError_t current_device(int* device) override;
  cudaError_t device_of(const void* address, int* device) override;
  Context exchange_context(Context context) override;
  cudaStreamCaptureMode exchange_capture_mode(cudaStreamCaptureMode mode) override;
  cudaError_t retain_context(int device, Context* context) override;
  FftApi* fft() override;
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
};

}  // namespace raysum::detail::gpu
