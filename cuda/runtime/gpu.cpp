#include "cuda/runtime/gpu.hpp"

#include "cuda/dispatch/all_kernels.hpp"
#include "src/support/message.hpp"

namespace raysum::detail::gpu {
namespace {

constexpr int kTensorCapability = 80;

}  // namespace

Gpu::Gpu(Api& api, int index, const DeviceProperties& properties, Context context, std::size_t staging_bytes)
    : api_(api),
      context_(context),
      label_(text("cuda:", index, " (", properties.name, ")")),
      limits_{properties.shared_bytes, properties.capability >= kTensorCapability,
              properties.capability == kWarpgroupCapability},
      memory_bytes_(static_cast<Index>(properties.memory_bytes)),
      staging_(api, staging_bytes),
      transforms_(api) {
  const DeviceGuard guard = enter();
  for (const KernelInfo& kernel : all_kernels(limits_)) {
    int compiled_for = 0;
    check({api.load_kernel(kernel, properties.shared_bytes, &compiled_for), "load the kernel ", kernel.name});
    // A build for older cards runs on this one through its PTX, which has no tensor instructions.
    if (compiled_for < kTensorCapability) limits_.tensor_cores = false;
  }
  check({api.create_pool(index, &pool_), "create a memory pool"});
}

DeviceBuffer Gpu::allocate(std::size_t bytes, cudaStream_t stream) const {
  if (bytes == 0) return {};
  void* data = nullptr;
  const cudaError_t code = api_.allocate(pool_, bytes, stream, &data);
  if (code == cudaErrorMemoryAllocation) {
    api_.trim_pool(pool_);  // whatever the attempt has gathered is of more use to the rest of the process
    throw Error(ErrorKind::out_of_memory, text("Out of device memory: ", label_, " cannot provide ", bytes, " bytes (",
                                               ceil_div(bytes, std::size_t{1} << 20), " MiB) more."));
  }
  check({code, "allocate device memory"});
  return {static_cast<std::byte*>(data), {&api_, stream}};
}

Index Gpu::free_bytes() const {
  const DeviceGuard guard = enter();
  std::size_t bytes = 0;
  check({api_.free_memory(pool_, &bytes), "ask for the free memory"});
  return static_cast<Index>(bytes);
}

void Gpu::release_cached_memory() const {
  const DeviceGuard guard = enter();
  check({api_.trim_pool(pool_), "release cached memory"});
}

}  // namespace raysum::detail::gpu
