// What the rest of the library asks about devices.
#include "cuda/runtime/runtime.hpp"
#include "src/backend/backend.hpp"
#include "src/support/message.hpp"

namespace raysum {

std::vector<GpuInfo> gpus() { return detail::gpu::runtime().usable_devices(); }

void release_cached_memory() { detail::gpu::runtime().release_cached_memory(); }

namespace detail {

int current_cuda_device() { return gpu::runtime().current_device(); }

// Looking at both ends also catches many a wrong shape or stride, which would otherwise cost the process its context.
int cuda_device_of(const char* name, const Input& array) {
  if (array.size() == 0) return current_cuda_device();
  Index lowest = 0;
  Index highest = 0;
  for (int axis = 0; axis < 4; ++axis) {
    const Index reach = (array.shape[axis] - 1) * array.stride[axis];
    (reach < 0 ? lowest : highest) += reach;
  }
  gpu::Runtime& runtime = gpu::runtime();
  const int device = runtime.device_of(array.data + lowest);
  const int device_at_end = runtime.device_of(array.data + highest);
  if (device < 0 && device_at_end < 0) {
    refuse_argument(name, "is at ", static_cast<const void*>(array.data),
                    ", which is not device memory. Is it a host pointer, or has it been freed?");
  }
  if (device != device_at_end) {
    refuse_argument(
        name, "spans ", (highest - lowest + 1) * sizeof(float),
        " bytes, which is more than its device allocation holds. Do its shape and strides match the allocation?");
  }
  return device;
}

}  // namespace detail
}  // namespace raysum
