#include "cuda/runtime/runtime.hpp"

#include <optional>
#include <string>
#include <utility>

#include "src/support/message.hpp"

namespace raysum::detail::gpu {
namespace {

constexpr int kLeastCapability = 75;

template <class... Parts>
[[noreturn]] void unavailable(const Parts&... parts) {
  throw Error(ErrorKind::device_unavailable, text(parts...));
}

std::string version_text(int version) { return text(version / 1000, ".", version % 1000 / 10); }

// A program runs on every driver of its major version of CUDA.
constexpr int kLeastDriverCuda = CUDART_VERSION / 1000 * 1000;

std::string least_driver_text() {
  const std::string cuda = "CUDA " + version_text(kLeastDriverCuda);
  if (kLeastDriverCuda == 12000) return "driver 525 (" + cuda + ")";
  return kLeastDriverCuda == 13000 ? "driver 580 (" + cuda + ")" : "a driver for " + cuda;
}

// Why Raysum cannot use a device, if it cannot.
std::optional<std::string> lack_of(const DeviceProperties& properties) {
  if (properties.capability < kLeastCapability) {
    return text("has compute capability ", properties.capability / 10, ".", properties.capability % 10,
                ", but Raysum needs 7.5 or later.");
  }
  if (properties.has_memory_pools) return std::nullopt;
  return "has no CUDA memory pools, which Raysum needs. A virtual GPU may get them once its administrator enables "
         "unified memory. Until then, use another GPU or the CPU.";
}

int count_devices(Api& api) {
  int count = 0;
  const cudaError_t code = api.count_devices(&count);
  if (code == cudaSuccess && count > 0) return count;
  if (code == cudaSuccess || code == cudaErrorNoDevice) {
    unavailable("The NVIDIA driver shows no GPU to this process. Is CUDA_VISIBLE_DEVICES hiding it?");
  }
  if (code == cudaErrorInsufficientDriver || code == cudaErrorStubLibrary) {
    const int version = code == cudaErrorStubLibrary ? 0 : api.driver_version();
    if (version == 0) unavailable("No NVIDIA driver was found, so CUDA cannot be used on this machine.");
    unavailable("The NVIDIA driver is too old: it supports CUDA ", version_text(version),
                ", but this build of Raysum needs ", least_driver_text(), " or later. Update the driver.");
  }
  try {
    raise({code, "start"});
  } catch (const Error& error) {
    unavailable(error.what());
  }
}

}  // namespace

void Runtime::refuse_if_forked() const {
  if (!forked_) return;
  unavailable("CUDA cannot be used in a process that was forked after its parent had used it. ",
              "Spawn the process instead, or use the CPU there.");
}

void Runtime::start() {
  refuse_if_forked();
  if (listed_) return;
  const int count = count_devices(api_);
  started_ = true;  // before any lock is taken, since a forked child would wait for that lock forever

  const std::scoped_lock lock(listing_);
  if (listed_) return;
  std::vector<Slot> slots(count);
  for (int device = 0; device < count; ++device) {
    check({api_.describe_device(device, &slots[device].properties), "describe a device"});
  }
  slots_ = std::move(slots);
  listed_ = true;
}

Runtime::Slot& Runtime::usable_slot(int device) {
  start();
  if (device < 0 || std::cmp_greater_equal(device, slots_.size())) {
    unavailable("There is no device cuda:", device, ": the last one is cuda:", slots_.size() - 1, ".");
  }
  const DeviceProperties& properties = slots_[device].properties;
  if (const auto lack = lack_of(properties)) unavailable("cuda:", device, " (", properties.name, ") ", *lack);
  return slots_[device];
}

std::vector<GpuInfo> Runtime::usable_devices() {
  try {
    start();
  } catch (const Error&) {
    return {};
  }
  std::vector<GpuInfo> usable;
  for (int device = 0; std::cmp_less(device, slots_.size()); ++device) {
    const DeviceProperties& properties = slots_[device].properties;
    if (lack_of(properties)) continue;
    usable.push_back({device, properties.name, static_cast<Index>(properties.memory_bytes)});
  }
  return usable;
}

int Runtime::current_device() {
  start();
  int device = 0;
  check({api_.current_device(&device), "name the current device"});
  return device;
}

int Runtime::device_of(const void* address) {
  start();
  int device = -1;
  check({api_.device_of(address, &device), "locate an array"});
  return device;
}

Context Runtime::context(int device) {
  Slot& slot = usable_slot(device);
  const std::scoped_lock lock(slot.mutex);
  if (slot.context == nullptr) {
    Context retained = nullptr;
    check({api_.retain_context(device, &retained), "start the device"});
    slot.context = retained;
  }
  return slot.context;
}

Gpu& Runtime::gpu(int device) {
  Context retained = context(device);
  Slot& slot = slots_[device];
  const std::scoped_lock lock(slot.mutex);
  if (!slot.gpu) slot.gpu = std::make_unique<Gpu>(api_, device, slot.properties, retained, staging_bytes_);
  return *slot.gpu;
}

void Runtime::release_cached_memory() {
  if (forked_ || !listed_) return;
  for (Slot& slot : slots_) {
    const std::scoped_lock lock(slot.mutex);
    if (slot.gpu) slot.gpu->release_cached_memory();
  }
}

}  // namespace raysum::detail::gpu
