// raysum._core: the C++ API with plain arguments. The package around it checks types and holds the documentation.
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <variant>
#include <vector>

#include "python/glue/bindings.hpp"
#include "python/glue/borrowed.hpp"
#include "python/glue/interpreter.hpp"
#include "raysum/raysum.hpp"
#include "src/operators/operator.hpp"
#include "src/support/host_memory.hpp"

namespace py = pybind11;

namespace raysum::python {
namespace {

void bind_errors(py::module_& module) {
  // Never released: an error can be raised as long as the interpreter runs.
  static PyObject* const device_error = PyErr_NewExceptionWithDoc(
      "raysum.DeviceError", "A GPU is missing or has failed. The message says why.", PyExc_RuntimeError, nullptr);
  module.add_object("DeviceError", device_error);
  static const py::handle argument_error =
      py::object(py::module_::import("raysum._errors").attr("ArgumentError")).release();
  py::register_local_exception_translator([](std::exception_ptr thrown) {  // NOLINT(performance-*): a fixed signature
    try {
      if (thrown) std::rethrow_exception(thrown);
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::invalid_argument && !error.argument().empty()) {
        // The complaint may quote a path, which need not be UTF-8.
        const py::object complaint = py::bytes(error.complaint()).attr("decode")("utf-8", "replace");
        return PyErr_SetObject(argument_error.ptr(), py::make_tuple(error.argument(), complaint).ptr());
      }
      PyObject* type = device_error;
      if (error.kind() == ErrorKind::invalid_argument) type = PyExc_ValueError;
      if (error.kind() == ErrorKind::out_of_memory) type = PyExc_MemoryError;
      PyErr_SetString(type, error.what());
    }
  });
}

void bind_arrays(py::module_& module) {
  py::class_<Borrowed>(module, "Borrowed")
      .def_property_readonly("shape", [](const Borrowed& array) { return array.unchecked.shape(); })
      .def_property_readonly("is_aligned", &Borrowed::is_aligned)
      .def_property_readonly("is_float32", &Borrowed::is_float32)
      .def_property_readonly("has_known_type", [](const Borrowed& array) { return array.type.has_value(); })
      .def_readonly("is_complex", &Borrowed::is_complex)
      .def_readonly("is_read_only", &Borrowed::is_read_only)
      .def_readonly("is_copy", &Borrowed::is_copy);
  module.def("borrow_buffer", &borrow_buffer);
  module.def("borrow_capsule", &borrow_capsule);
}

void bind_devices(py::module_& module) {
  py::class_<Device>(module, "Device")
      .def_static("automatic", &Device::automatic)
      .def_static("cpu", &Device::cpu)
      .def_static("cuda", &Device::cuda);
  module.def(
      "gpus",
      [] {
        std::vector<std::tuple<int, std::string, Index>> found;
        for (const GpuInfo& gpu : gpus()) found.emplace_back(gpu.index, gpu.name, gpu.memory_bytes);
        return found;
      },
      Released());
  module.def("release_cached_memory", &release_cached_memory, Released());
  module.def("host_memory_bytes", &detail::host_memory_bytes, py::arg("groups") = detail::kControlGroups);
}

template <auto list>
py::bytearray list_of(const SparseMatrix& matrix) {
  const auto& values = matrix.*list;
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(values[0])};
}

void bind_matrix(py::module_& module) {
  py::class_<SparseMatrix>(module, "SparseMatrix")
      .def_readonly("rows", &SparseMatrix::rows)
      .def_readonly("cols", &SparseMatrix::cols)
      .def_property_readonly("row_starts", &list_of<&SparseMatrix::row_starts>)
      .def_property_readonly("columns", &list_of<&SparseMatrix::columns>)
      .def_property_readonly("values", &list_of<&SparseMatrix::values>);
}

// One number for both, or (rows, cols).
using Rays = std::variant<int, std::pair<int, int>>;

std::optional<Supersampling> to_supersampling(const std::optional<Rays>& rays) {
  if (!rays) return std::nullopt;
  if (const int* both = std::get_if<int>(&*rays)) return *both;
  return std::make_from_tuple<Supersampling>(std::get<1>(*rays));
}

Rays rays_of(const Projector& projector) {
  const auto [rows, cols] = projector.options().supersampling.value_or(1);
  return rows == cols ? Rays{cols} : Rays{std::pair{rows, cols}};
}

void bind_projector(py::module_& module) {
  py::class_<Projector, std::unique_ptr<Projector, DeleteWithoutGil>>(module, "Projector")
      .def(py::init([](const Grid& grid, const Scan& scan, Device device, bool exact,
                       const std::optional<Rays>& supersampling, int threads, int streams, Index memory_limit,
                       const std::vector<Device>& devices, int voxel_supersampling, std::optional<Model> model) {
        const WithoutGil released;
        return Projector(grid, scan,
                         {.device = device,
                          .precision = exact ? Precision::exact : Precision::fast,
                          .supersampling = to_supersampling(supersampling),
                          .threads = threads,
                          .streams = streams,
                          .memory_limit = memory_limit,
                          .devices = devices,
                          .voxel_supersampling = voxel_supersampling,
                          .model = model});
      }))
      .def("supersampling", &rays_of)
      .def("model", [](const Projector& projector) { return projector.options().model; })
      .def("subset", &Projector::subset)
      .def(
          "slab",
          [](const Projector& whole, Index first_slice, Index end_slice, Index first_row, Index end_row) {
            const auto slab = detail::VoxelBox::slab(whole.grid(), {first_slice, end_slice});
            return detail::Operator::part(whole, slab, {first_row, end_row});
          },
          Released())
      .def(
          "cropped",
          [](const Projector& whole, Index first_y, Index end_y, Index first_x, Index end_x) {
            const detail::VoxelBox box{{0, whole.grid().shape().front()}, {first_y, end_y}, {first_x, end_x}};
            return detail::Operator::part(whole, box, {0, whole.scan().detector().front()});
          },
          Released())
      .def("scan", [](const Projector& projector) { return projector.scan(); })
      .def("squared_row_norms",
           [](const Projector& projector, const Borrowed& out, std::uintptr_t stream) {
             interruptibly([&](auto poll) {
               projector.squared_row_norms(out.view(), {.stream = to_stream(stream), .poll = poll});
             });
           })
      .def("shapes",
           [](const Projector& projector) {
             const detail::Shapes& shapes = detail::Operator::of(projector).shapes();
             return std::pair{shapes.volume, shapes.projections};
           })
      .def(
          "synchronize",
          [](const Projector& projector) {
            if (!projector.synchronize()) throw Error(ErrorKind::device_failure, last_error());
          },
          Released())
      .def("matrix", &Projector::matrix, Released())
      .def("workspace_bytes", &Projector::workspace_bytes, Released())
      .def("describe", &Projector::describe, Released());
}

}  // namespace
}  // namespace raysum::python

PYBIND11_MODULE(_core, module) {
  using namespace raysum::python;
  module.attr("version") = RAYSUM_VERSION;
  bind_errors(module);
  bind_arrays(module);
  bind_geometry(module);
  bind_devices(module);
  bind_matrix(module);
  bind_projector(module);
  bind_linear_maps(module);
  bind_gradients(module);
  bind_solvers(module);
  bind_ranks(module);
  bind_device_memory(module);
  bind_preparing(module);
}
