#include <cuda_runtime_api.h>

#include <stdexcept>

#include "cuda/runtime/cudart_api.hpp"
#include "cuda/runtime/transforms.hpp"
#include "tests/kernels/machine.hpp"

namespace raysum::testing {

using namespace detail::gpu;

namespace {

void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

Transforms& transforms() {
  static CudartApi api;
  static Transforms plans(api);
  if (api.fft() == nullptr) throw std::runtime_error("cuFFT cannot be opened");
  return plans;
}

class DefaultStreamDispatcher final : public Dispatcher {
  void zero(int /*stream*/, void* data, std::size_t bytes) override { check(cudaMemset(data, 0, bytes)); }
  void transform(int /*stream*/, const Transform& transform) override { transforms().run(transform, nullptr); }
  void record(int /*stream*/, int /*event*/) override {}
  void wait(int /*stream*/, int /*event*/) override {}
  void launch_untyped(int /*stream*/, const KernelInfo& kernel, LaunchShape shape, const void* arguments) override {
    check(cudaFuncSetAttribute(kernel.entry, cudaFuncAttributeMaxDynamicSharedMemorySize,
                               static_cast<int>(shape.shared_bytes)));
    void* list[] = {const_cast<void*>(arguments)};
    check(cudaLaunchKernel(kernel.entry, dim3(shape.blocks, shape.members), dim3(shape.threads), list,
                           shape.shared_bytes, nullptr));
  }
};

}  // namespace

std::optional<DeviceLimits> machine_limits() {
  cudaDeviceProp device{};
  if (cudaGetDeviceProperties(&device, 0) != cudaSuccess) return std::nullopt;
  return DeviceLimits{static_cast<int>(device.sharedMemPerBlockOptin), device.major >= 8,
                      10 * device.major + device.minor == kWarpgroupCapability};
}

std::unique_ptr<Dispatcher> make_dispatcher() { return std::make_unique<DefaultStreamDispatcher>(); }

std::size_t prepare_transforms(TransformShape shape) { return transforms().prepare(shape); }

std::shared_ptr<std::byte> allocate(std::size_t bytes) {
  void* data = nullptr;
  check(cudaMalloc(&data, bytes));
  return {static_cast<std::byte*>(data), cudaFree};
}

void copy_bytes(void* to, const void* from, std::size_t bytes) {
  check(cudaMemcpy(to, from, bytes, cudaMemcpyDefault));
}

}  // namespace raysum::testing
