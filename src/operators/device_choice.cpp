#include "src/operators/device_choice.hpp"

#include <algorithm>

#include "src/support/message.hpp"

namespace raysum::detail {

bool DeviceChoice::add(const char* name, Device stated, const Input& array) {
  if (stated.kind() == Device::Kind::cpu) return false;
  const std::vector<Device>& listed = options_.devices;
  const Device work = options_.device;
  if ((listed.empty() ? work : listed.front()) == Device::cpu()) {
    refuse_argument(name, "is on a CUDA device, but this ", owner_, "'s device is the CPU. ",
                    "Copy the array to the host, or leave the device automatic.");
  }
  const int gpu = cuda_device_of(name, array);
  if (stated.index() >= 0 && stated.index() != gpu) {
    refuse_argument(name, "is said to be on cuda:", stated.index(), ", but its memory is on cuda:", gpu, ".");
  }
  if (work.index() >= 0 && work.index() != gpu) {
    refuse_argument(name, "is on cuda:", gpu, ", but this ", owner_, "'s device is cuda:", work.index(), ".");
  }
  if (!listed.empty() && std::ranges::count(listed, Device::cuda(gpu)) == 0) {
    refuse_argument(name, "is on cuda:", gpu, ", but that is none of this projector's devices.");
  }
  if (gpu_ && *gpu_ != gpu) {
    refuse(first_on_gpu_, " is on cuda:", *gpu_, " and ", name, " on cuda:", gpu, ", but both must be on one GPU.");
  }
  if (!gpu_) first_on_gpu_ = name;
  gpu_ = gpu;
  return true;
}

ExecutionTarget DeviceChoice::target(Backends& backends, const Stream& stream, bool input_on_host,
                                     bool output_on_host) const {
  ExecutionTarget target{gpu_ ? backends.for_gpu(*gpu_) : backends.for_host_arrays()};
  target.is_gpu = !backends.is_cpu(*target.backends.front());
  target.stages_input = target.is_gpu && input_on_host;
  target.stages_output = target.is_gpu && output_on_host;
  if (gpu_) target.stream = &stream;
  if (options_.memory_limit > 0) target.limit = options_.memory_limit;
  for (const Device device : options_.devices)
    target.backends_per_device =
        std::max(target.backends_per_device, static_cast<int>(std::ranges::count(options_.devices, device)));
  return target;
}

}  // namespace raysum::detail
