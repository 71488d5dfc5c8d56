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

// Calls the methods `trade` and `gather` of a Python object, which the package keeps alive until the process ends.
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

// The range (begin, end) along each axis, of this rank's voxels and of its pixels.
auto own_parts(const Projector& projector) {
  const Operator& a = Operator::of(projector);
  const detail::Mapping whole{a.shared_geometry(), detail::Operation::forward};
  const auto ranges = [](const detail::Region& part) {
    std::vector<std::pair<Index, Index>> all;
    for (int axis = 1; axis < 4; ++axis) all.emplace_back(part.begin[axis], part.end[axis]);
    return all;
  };
  const detail::RankGroup& ranks = *a.ranks();
  return std::pair{ranges(ranks.voxels(ranks.rank(), whole.volume(1))),
                   ranges(ranks.pixels(ranks.rank(), whole.projections(1)))};
}

}  // namespace

void bind_ranks(py::module_& module) {
  module.def("shared", [](const Projector& whole, py::handle link, const std::vector<Index>& slices) {
    return Operator::distributed(whole, std::make_shared<PythonCommunicator>(link), slices);
  });
  module.def("own_parts", &own_parts);
  module.def("link_of", [](const Projector& projector) -> py::handle {
    const detail::RankGroup* const ranks = Operator::of(projector).ranks();
    return ranks != nullptr ? dynamic_cast<PythonCommunicator&>(ranks->communicator()).link() : Py_None;
  });
}

}  // namespace raysum::python
