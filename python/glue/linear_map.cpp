#include "python/glue/linear_map.hpp"

#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "python/glue/bindings.hpp"
#include "python/glue/borrowed.hpp"
#include "python/glue/interpreter.hpp"
#include "python/glue/xla_handler.hpp"

namespace py = pybind11;

namespace raysum::python {

void bind_linear_maps(py::module_& module) {
  py::class_<FbpOptions>(module, "FbpOptions")
      .def(py::init([](int filter, double cutoff, const std::vector<Numbers>& response, std::optional<Index> padding,
                       bool uniform, const std::vector<Numbers>& kernel) {
        return FbpOptions{.filter = static_cast<Filter>(filter),
                          .cutoff = cutoff,
                          .response = response,
                          .padding = padding,
                          .weighting = uniform ? Weighting::uniform : Weighting::automatic,
                          .kernel = kernel};
      }));
  using Kind = LinearMap::Kind;
  py::class_<LinearMap, std::unique_ptr<LinearMap, DeleteWithoutGil>>(module, "LinearMap")
      .def(py::init([](const Projector& projector, bool interpolate) {
        return LinearMap(projector, interpolate ? Kind::interpolating : Kind::joseph);
      }))
      .def_static("fbp", [](const Projector& projector,
                            const FbpOptions& options) { return LinearMap(projector, Kind::fbp, options); })
      .def(
          "warnings", [](const LinearMap& map) { return map.report().warnings; }, Released())
      .def(
          "needs_solver", [](const LinearMap& map) { return map.report().needs_solver; }, Released())
      .def("apply",
           [](const LinearMap& map, bool back, bool accumulate, const Borrowed& from, const Borrowed& to,
              std::uintptr_t stream) {
             interruptibly([&](auto poll) {
               map.apply(back, from.view(), to.view(),
                         {.accumulate = accumulate, .stream = to_stream(stream), .poll = poll});
             });
           })
      .def("apply_at",
           [](const LinearMap& map, bool back, std::uintptr_t from, Shape from_shape, Shape from_strides,
              std::uintptr_t to, Shape to_shape, Shape to_strides, bool on_gpu, std::uintptr_t stream) {
             const Device device = on_gpu ? Device::cuda() : Device::cpu();
             const InputView input{reinterpret_cast<const float*>(from), std::move(from_shape), std::move(from_strides),
                                   device};
             const OutputView output{reinterpret_cast<float*>(to), std::move(to_shape), std::move(to_strides), device};
             interruptibly(
                 [&](auto poll) { map.apply(back, input, output, {.stream = to_stream(stream), .poll = poll}); });
           })
      .def_property_readonly("address", [](const LinearMap& map) { return reinterpret_cast<std::intptr_t>(&map); });
  module.def("xla_handler", [](bool on_gpu) { return py::capsule(reinterpret_cast<void*>(xla_handler(on_gpu))); });
}

}  // namespace raysum::python
