// The iterative solvers, which run without the GIL and take it for callbacks and signals.
#include "raysum/solvers.hpp"

#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <algorithm>
#include <cstdint>
#include <string>

#include "python/glue/bindings.hpp"
#include "python/glue/borrowed.hpp"
#include "python/glue/interpreter.hpp"

namespace py = pybind11;

namespace raysum::python {
namespace {

// Calls `function(iterations, residuals, copy_volume)`, which must not keep `copy_volume` after it has returned.
bool report(py::handle function, const SolverProgress& progress) {
  const py::cpp_function copy_volume([&progress](const Borrowed& to) { progress.copy_volume(to.view()); }, Released());
  return call(function, py::make_tuple(progress.iterations, progress.residuals, copy_volume)).ptr() == Py_True;
}

template <class Value>
void read(const py::kwargs& given, const char* name, Value& option) {
  if (given.contains(name)) option = given[name].cast<Value>();
}

void read(const py::kwargs& given, const char* name, NumberOrArray& option) {
  if (!given.contains(name)) return;
  const py::object value = given[name];
  if (py::isinstance<Borrowed>(value)) {
    option = InputView(value.cast<const Borrowed&>().view());
  } else {
    option = value.cast<double>();
  }
}

void solve(const std::string& method, const Projector& projector, const Borrowed& projections, const Borrowed& out,
           std::uintptr_t stream, const py::kwargs& given) {
  const auto* const solver =
      std::ranges::find_if(detail::kNamedSolvers, [&](const detail::NamedSolver& each) { return method == each.name; });
  if (solver == std::end(detail::kNamedSolvers)) throw py::value_error("There is no method " + method + ".");
  const double parameter = solver->parameter != nullptr ? given[solver->parameter].cast<double>() : 0;

  SolverOptions options{.stream = to_stream(stream)};
  read(given, "iterations", options.iterations);
  read(given, "start", options.start);
  read(given, "relaxation", options.relaxation);
  read(given, "min", options.min);
  read(given, "max", options.max);
  read(given, "volume_mask", options.volume_mask);
  read(given, "data_weights", options.data_weights);
  read(given, "tolerance", options.tolerance);
  read(given, "subsets", options.subsets);
  read(given, "interpolate", options.interpolate);
  read(given, "order", options.order);
  read(given, "scratch", options.scratch);
  read(given, "resume", options.resume);

  Interpreter interpreter;
  const py::object callback = given["callback"];
  const py::object poll = given["poll"];
  if (!callback.is_none()) {
    options.callback = [&](const SolverProgress& progress) {
      return interpreter.enter([&] { return report(callback, progress); });
    };
  }
  options.poll = [&] { interpreter.poll(poll); };

  const WithoutGil released;
  (*solver)(projector, projections.view(), out.view(), parameter, options);
}

double norm(const Projector& projector, double tolerance) {
  return interruptibly([&](auto poll) { return spectral_norm(projector, {.tolerance = tolerance, .poll = poll}); });
}

}  // namespace

void bind_solvers(py::module_& module) {
  py::class_<CglsState>(module, "CglsState").def(py::init<>());
  module.def("solve", &solve);
  module.def("spectral_norm", &norm);
}

}  // namespace raysum::python
