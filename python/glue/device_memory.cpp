// Memory on a GPU for a caller that has no array library for it.
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <memory>
#include <optional>

#include "python/glue/bindings.hpp"
#include "python/glue/borrowed.hpp"
#include "python/glue/gil.hpp"
#include "src/backend/pass_queue.hpp"
#include "src/operators/backends.hpp"

namespace py = pybind11;

namespace raysum::python {
namespace {

// Floats with a stream of their own, which calls on them follow. Without a GPU they lie on the host.
class DeviceMemory {
 public:
  DeviceMemory(Index count, std::optional<int> gpu)
      : device_(gpu ? Device::cuda(*gpu) : Device::cpu()),
        queue_(gpu ? detail::make_cuda_pass_queue({}, *gpu, nullptr) : detail::make_cpu_pass_queue({})),
        data_(queue_->allocate(count)) {
    queue_->synchronize();  // From now on any stream may use them.
  }

  [[nodiscard]] std::uintptr_t stream() const { return reinterpret_cast<std::uintptr_t>(queue_->stream()); }

  [[nodiscard]] Borrowed borrow(Index offset, const Shape& shape, const Shape& strides) const {
    return {.owner = {}, .unchecked = {data_ + offset, shape, strides, device_}, .type = ElementType::float32};
  }

 private:
  Device device_;
  std::unique_ptr<detail::PassQueue> queue_;
  float* data_;
};

}  // namespace

void bind_device_memory(py::module_& module) {
  py::class_<DeviceMemory, std::unique_ptr<DeviceMemory, DeleteWithoutGil>>(module, "DeviceMemory")
      .def(py::init([](Index count, std::optional<int> gpu) {
        const WithoutGil released;
        return DeviceMemory(count, gpu);
      }))
      .def_property_readonly("stream", &DeviceMemory::stream)
      .def("borrow", &DeviceMemory::borrow, py::keep_alive<0, 1>());
  module.def(
      "gpu_of",
      [](Device device) -> std::optional<int> {
        detail::Backends backends({.device = device});
        if (backends.is_cpu(*backends.for_host_arrays().front())) return std::nullopt;
        return device.index() >= 0 ? device.index() : detail::current_cuda_device();
      },
      Released());
  module.def(
      "spare_bytes",
      [](Device device) { return detail::Backends({.device = device}).for_host_arrays().front()->spare_bytes(); },
      Released());
}

}  // namespace raysum::python
