// What the package needs of a projector to differentiate for its geometry.
#include <pybind11/pybind11.h>

#include <vector>

#include "python/glue/bindings.hpp"
#include "python/glue/borrowed.hpp"
#include "python/glue/gil.hpp"
#include "raysum/projector.hpp"

namespace py = pybind11;

namespace raysum::python {

void bind_gradients(py::module_& module) {
  module.def("with_scan", &Projector::with_scan, Released());
  module.def("geometry_gradient", [](const Projector& projector, const Borrowed& volume, const Borrowed& projections,
                                     std::uintptr_t stream) {
    std::vector<Vec3> vectors;
    {
      const WithoutGil released;
      const bool cone = projector.scan().beam() == Beam::cone;
      for (const ViewGradient& view : projector.geometry_gradient(volume.view(), projections.view(), to_stream(stream)))
        vectors.insert(vectors.end(), {cone ? view.source : view.ray, view.center, view.u, view.v});
    }
    return py::bytes(reinterpret_cast<const char*>(vectors.data()), vectors.size() * sizeof(Vec3));
  });
}

}  // namespace raysum::python
