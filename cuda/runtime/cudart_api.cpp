#include "cuda/runtime/cudart_api.hpp"

#include <cuda.h>

#include <cstdint>

#include "cuda/runtime/cufft_api.hpp"

namespace raysum::detail::gpu {
namespace {

// Clears the thread's last error only when it is ours, so that one pending for other code survives.
cudaError_t consumed(cudaError_t code) {
  if (code != cudaSuccess) cudaGetLastError();
  return code;
}

// The driver and the runtime number their errors alike.
cudaError_t from_driver(CUresult result) { return static_cast<cudaError_t>(result); }

// Looked up rather than linked, so that the library loads without a driver.
template <class Function>
Function* entry_point(const char* name) {
  void* address = nullptr;
#if CUDART_VERSION >= 12050
  consumed(cudaGetDriverEntryPointByVersion(name, &address, 12000, cudaEnableDefault));
#else
  consumed(cudaGetDriverEntryPoint(name, &address, cudaEnableDefault));
#endif
  return reinterpret_cast<Function*>(address);
}

struct Driver {
  decltype(&cuCtxGetCurrent) get_context = entry_point<decltype(cuCtxGetCurrent)>("cuCtxGetCurrent");
  decltype(&cuCtxSetCurrent) set_context = entry_point<decltype(cuCtxSetCurrent)>("cuCtxSetCurrent");
  decltype(&cuDeviceGet) get_device = entry_point<decltype(cuDeviceGet)>("cuDeviceGet");
  decltype(&cuDevicePrimaryCtxRetain) retain_context =
      entry_point<decltype(cuDevicePrimaryCtxRetain)>("cuDevicePrimaryCtxRetain");
  decltype(&cuPointerGetAttributes) pointer_attributes =
      entry_point<decltype(cuPointerGetAttributes)>("cuPointerGetAttributes");
  decltype(&cuThreadExchangeStreamCaptureMode) exchange_capture_mode =
      entry_point<decltype(cuThreadExchangeStreamCaptureMode)>("cuThreadExchangeStreamCaptureMode");

  [[nodiscard]] bool complete() const {
    return exchange_capture_mode && get_context && set_context && get_device && retain_context && pointer_attributes;
  }
};

const Driver& driver() {
  static const Driver entry_points;
  return entry_points;
}

}  // namespace

int CudartApi::driver_version() {
  int version = 0;
  consumed(cudaDriverGetVersion(&version));
  return version;
}

cudaError_t CudartApi::count_devices(int* count) {
  const cudaError_t code = consumed(cudaGetDeviceCount(count));
  return code == cudaSuccess && !driver().complete() ? cudaErrorInsufficientDriver : code;
}

cudaError_t CudartApi::describe_device(int device, DeviceProperties* properties) {
  cudaDeviceProp all{};
  const cudaError_t code = consumed(cudaGetDeviceProperties(&all, device));
  *properties = {.name = all.name,
                 .capability = 10 * all.major + all.minor,
                 .shared_bytes = static_cast<int>(all.sharedMemPerBlockOptin),
                 .memory_bytes = all.totalGlobalMem,
                 .has_memory_pools = all.memoryPoolsSupported != 0};
  return code;
}

cudaError_t CudartApi::current_device(int* device) { return consumed(cudaGetDevice(device)); }

// The runtime's own query may start a context on a device that holds neither array.
cudaError_t CudartApi::device_of(const void* address, int* device) {
  unsigned type = 0;
  unsigned managed = 0;
  int ordinal = -1;
  CUpointer_attribute names[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED,
                                 CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL};
  void* values[] = {&type, &managed, &ordinal};
  const CUresult result = driver().pointer_attributes(3, names, values, reinterpret_cast<CUdeviceptr>(address));
  *device = result == CUDA_SUCCESS && (type == CU_MEMORYTYPE_DEVICE || managed != 0) ? ordinal : -1;
  const bool unknown_address = result == CUDA_ERROR_INVALID_VALUE || result == CUDA_ERROR_INVALID_CONTEXT;
  return unknown_address ? cudaSuccess : from_driver(result);
}

// With a retained context these fail only once the driver has shut down, and then so does every later call.
Context CudartApi::exchange_context(Context context) {
  Context previous = nullptr;
  driver().get_context(&previous);
  if (previous != context) driver().set_context(context);
  return previous;
}

cudaStreamCaptureMode CudartApi::exchange_capture_mode(cudaStreamCaptureMode mode) {
  auto exchanged = static_cast<CUstreamCaptureMode>(mode);
  driver().exchange_capture_mode(&exchanged);
  return static_cast<cudaStreamCaptureMode>(exchanged);
}

cudaError_t CudartApi::retain_context(int device, Context* context) {
  CUdevice handle = 0;
  const CUresult result = driver().get_device(&handle, device);
  return from_driver(result == CUDA_SUCCESS ? driver().retain_context(context, handle) : result);
}

// Never destroyed, since other threads may still be filtering when the process exits.
FftApi* CudartApi::fft() {
  static FftApi* const opened = open_cufft(driver_version()).release();
  return opened;
}

cudaError_t CudartApi::load_kernel(const KernelInfo& kernel, int shared_bytes, int* capability) {
  cudaFuncAttributes attributes{};
  const cudaError_t code = consumed(cudaFuncGetAttributes(&attributes, kernel.entry));
  if (code != cudaSuccess) return code;
  *capability = attributes.ptxVersion;
  return consumed(cudaFuncSetAttribute(kernel.entry, cudaFuncAttributeMaxDynamicSharedMemorySize, shared_bytes));
}

cudaError_t CudartApi::create_pool(int device, cudaMemPool_t* pool) {
  cudaMemPoolProps properties{};
  properties.allocType = cudaMemAllocationTypePinned;
  properties.location.type = cudaMemLocationTypeDevice;
  properties.location.id = device;
  cudaError_t code = cudaMemPoolCreate(pool, &properties);
  if (code != cudaSuccess) return consumed(code);

  std::uint64_t threshold = UINT64_MAX;
  int off = 0;
  code = cudaMemPoolSetAttribute(*pool, cudaMemPoolAttrReleaseThreshold, &threshold);
  if (code == cudaSuccess) code = cudaMemPoolSetAttribute(*pool, cudaMemPoolReuseAllowInternalDependencies, &off);
  if (code != cudaSuccess) cudaMemPoolDestroy(*pool);
  return consumed(code);
}

cudaError_t CudartApi::trim_pool(cudaMemPool_t pool) { return consumed(cudaMemPoolTrimTo(pool, 0)); }

cudaError_t CudartApi::free_memory(cudaMemPool_t pool, std::size_t* bytes) {
  std::size_t total = 0;
  std::uint64_t reserved = 0;
  std::uint64_t used = 0;
  cudaError_t code = cudaMemGetInfo(bytes, &total);
  if (code == cudaSuccess) code = cudaMemPoolGetAttribute(pool, cudaMemPoolAttrReservedMemCurrent, &reserved);
  if (code == cudaSuccess) code = cudaMemPoolGetAttribute(pool, cudaMemPoolAttrUsedMemCurrent, &used);
  if (reserved > used) *bytes += reserved - used;
  return consumed(code);
}

cudaError_t CudartApi::allocate(cudaMemPool_t pool, std::size_t bytes, cudaStream_t stream, void** data) {
  return consumed(cudaMallocFromPoolAsync(data, bytes, pool, stream));
}

cudaError_t CudartApi::deallocate(void* data, cudaStream_t stream) { return consumed(cudaFreeAsync(data, stream)); }

cudaError_t CudartApi::allocate_pinned(std::size_t bytes, void** data) {
  return consumed(cudaHostAlloc(data, bytes, cudaHostAllocDefault));
}

cudaError_t CudartApi::create_stream(cudaStream_t* stream) {
  return consumed(cudaStreamCreateWithFlags(stream, cudaStreamNonBlocking));
}

cudaError_t CudartApi::destroy_stream(cudaStream_t stream) { return consumed(cudaStreamDestroy(stream)); }

cudaError_t CudartApi::synchronize_stream(cudaStream_t stream) { return consumed(cudaStreamSynchronize(stream)); }

cudaError_t CudartApi::is_capturing(cudaStream_t stream, bool* capturing) {
  cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
  const cudaError_t code = consumed(cudaStreamIsCapturing(stream, &status));
  const bool implied = code == cudaErrorStreamCaptureImplicit;  // the default stream, while a blocking one captures
  *capturing = implied || status != cudaStreamCaptureStatusNone;
  return implied ? cudaSuccess : code;
}

cudaError_t CudartApi::create_event(cudaEvent_t* event) {
  return consumed(cudaEventCreateWithFlags(event, cudaEventDisableTiming));
}

cudaError_t CudartApi::destroy_event(cudaEvent_t event) { return consumed(cudaEventDestroy(event)); }

cudaError_t CudartApi::synchronize_event(cudaEvent_t event) { return consumed(cudaEventSynchronize(event)); }

cudaError_t CudartApi::record(cudaEvent_t event, cudaStream_t stream) {
  return consumed(cudaEventRecord(event, stream));
}

cudaError_t CudartApi::wait(cudaStream_t stream, cudaEvent_t event) {
  return consumed(cudaStreamWaitEvent(stream, event, cudaEventWaitDefault));
}

cudaError_t CudartApi::launch(const KernelInfo& kernel, LaunchShape shape, const void* arguments, cudaStream_t stream) {
  void* list[] = {const_cast<void*>(arguments)};
  return consumed(cudaLaunchKernel(kernel.entry, dim3(shape.blocks, shape.members), dim3(shape.threads), list,
                                   shape.shared_bytes, stream));
}

cudaError_t CudartApi::zero(void* data, std::size_t bytes, cudaStream_t stream) {
  return consumed(cudaMemsetAsync(data, 0, bytes, stream));
}

cudaError_t CudartApi::copy(void* to, const void* from, std::size_t bytes, cudaStream_t stream) {
  return consumed(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream));
}

}  // namespace raysum::detail::gpu
