// A projector that several processes share. They talk through a Python object, so that nothing here links to MPI.
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <memory>
#include <type_traits>
#include <utility>
#include <vector>

#include "python/glue/bindings.hpp"
#include "python/glue/interpreter.hpp"
#include "src/operators/operator.hpp"

namespace py = pybind11;

namespace raysum::python {
namespace {

using detail::Operator;

template <class T>
py::memoryview bytes_of(std::span<T> values) {
  static std::remove_const_t<T> none = 0;  // Python takes no null pointer.
  return py::memoryview::from_memory(values.empty() ? &none : values.data(),
                                     static_cast<py::ssize_t>(values.size_bytes()));
}

// The package keeps `link` until the process ends.
class PythonCommunicator final : public detail::Communicator {
 public:
  explicit PythonCommunicator(py::handle link)
      : link_(link), rank_(link.attr("rank").cast<int>()), size_(link.attr("size").cast<int>()) {}

  [[nodiscard]] py::handle link() const { return link_; }
  [[nodiscard]] int rank() const override { return rank_; }
  [[nodiscard]] int size() const override { return size_; }

  void trade(std::span<const float> sent, int to, std::span<float> received, int from) override {
    const py::gil_scoped_acquire held;
    call(link_.attr("trade"), py::make_tuple(bytes_of(sent), to, bytes_of(received), from));
  }

  std::vector<double> gather(std::span<const double> values) override {
    std::vector<double> all(values.size() * size_);
    const py::gil_scoped_acquire held;
    call(link_.attr("gather"), py::make_tuple(bytes_of(values), bytes_of(std::span(all))));
    return all;
  }

 private:
  py::handle link_;
  int rank_, size_;
};

// The first and the end of each axis, for this rank's voxels and for its pixels.
auto own_parts(const Projector& projector) {
  const Operator& a = Operator::of(projector);
  const detail::Mapping whole{a.shared_geometry(), detail::Operation::forward};
  const auto ranges = [](const detail::Region& part) {
    std::vector<std::pair<Index, Index>> all;
    for (int axis = 1; axis < 4; ++axis) all.emplace_back(part.begin[axis], part.end[axis]);
    return all;
  };
  const detail::Team& team = *a.team();
  return std::pair{ranges(team.voxels(team.rank(), whole.volume(1))),
                   ranges(team.pixels(team.rank(), whole.projections(1)))};
}

}  // namespace

void bind_ranks(py::module_& module) {
  module.def("shared", [](const Projector& whole, py::handle link, const std::vector<Index>& slices) {
    return Operator::shared(whole, std::make_shared<PythonCommunicator>(link), slices);
  });
  module.def("own_parts", &own_parts);
  module.def("link_of", [](const Projector& projector) -> py::handle {
    const detail::Team* const team = Operator::of(projector).team();
    return team != nullptr ? dynamic_cast<PythonCommunicator&>(team->communicator()).link() : Py_None;
  });
}

}  // namespace raysum::python
