// The seam through which every CUDA call passes. Tests put a fake behind it.
//
// What it lacks cannot be called: there is no device-wide wait, no reset, no blocking copy and no `cudaFree`.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <string>

#include "cuda/runtime/fft_api.hpp"
#include "cuda/support/kernel.hpp"

struct CUctx_st;

namespace raysum::detail::gpu {

using Context = CUctx_st*;

struct DeviceProperties {
  std::string name;
  int capability = 0;    ///< 75 for compute capability 7.5.
  int shared_bytes = 0;  ///< The most that a block can opt in to.
  std::size_t memory_bytes = 0;
  bool has_memory_pools = false;
};

class Api {
 public:
  virtual ~Api() = default;

  // These start no context. All but the first two need `count_devices` to have succeeded.

  /// 13000 for CUDA 13.0, and 0 without a driver.
  virtual int driver_version() = 0;
  virtual cudaError_t count_devices(int* count) = 0;
  virtual cudaError_t describe_device(int device, DeviceProperties* properties) = 0;
  virtual cudaError_t current_device(int* device) = 0;

  /// -1 unless `address` lies in device or managed memory.
  virtual cudaError_t device_of(const void* address, int* device) = 0;

  /// Makes `context`, which may be null, this thread's current one. Returns the previous one.
  virtual Context exchange_context(Context context) = 0;

  /// Likewise for the calls that this thread may make while some stream is being captured.
  virtual cudaStreamCaptureMode exchange_capture_mode(cudaStreamCaptureMode mode) = 0;

  /// Starts the device's primary context, without making it current.
  virtual cudaError_t retain_context(int device, Context* context) = 0;

  /// cuFFT, which is opened at the first call. Null, then and ever after, if it cannot be.
  virtual FftApi* fft() = 0;

  // The rest act in the current context.

  /// Allows the kernel `shared_bytes` of dynamic shared memory, and tells the capability that it was compiled for.
  virtual cudaError_t load_kernel(const KernelInfo& kernel, int shared_bytes, int* capability) = 0;

  /// The pool never makes one stream wait for another. It keeps its memory until it is trimmed, since growing again may
  /// wait for the whole device.
  virtual cudaError_t create_pool(int device, cudaMemPool_t* pool) = 0;
  virtual cudaError_t trim_pool(cudaMemPool_t pool) = 0;

  /// What the device has free, and what the pool keeps unused.
  virtual cudaError_t free_memory(cudaMemPool_t pool, std::size_t* bytes) = 0;
  virtual cudaError_t allocate(cudaMemPool_t pool, std::size_t bytes, cudaStream_t stream, void** data) = 0;
  virtual cudaError_t deallocate(void* data, cudaStream_t stream) = 0;
  virtual cudaError_t allocate_pinned(std::size_t bytes, void** data) = 0;

  /// A non-blocking stream.
  virtual cudaError_t create_stream(cudaStream_t* stream) = 0;
  virtual cudaError_t destroy_stream(cudaStream_t stream) = 0;
  virtual cudaError_t synchronize_stream(cudaStream_t stream) = 0;
  virtual cudaError_t is_capturing(cudaStream_t stream, bool* capturing) = 0;

  /// An event without timing.
  virtual cudaError_t create_event(cudaEvent_t* event) = 0;
  virtual cudaError_t destroy_event(cudaEvent_t event) = 0;
  virtual cudaError_t synchronize_event(cudaEvent_t event) = 0;
  virtual cudaError_t record(cudaEvent_t event, cudaStream_t stream) = 0;
  virtual cudaError_t wait(cudaStream_t stream, cudaEvent_t event) = 0;

  virtual cudaError_t launch(const KernelInfo& kernel, LaunchShape shape, const void* arguments,
                             cudaStream_t stream) = 0;
  virtual cudaError_t zero(void* data, std::size_t bytes, cudaStream_t stream) = 0;

  /// Between pinned and device memory, either way.
  virtual cudaError_t copy(void* to, const void* from, std::size_t bytes, cudaStream_t stream) = 0;
};

}  // namespace raysum::detail::gpu
