#pragma once

#include <pybind11/pybind11.h>

#include <chrono>

#include "python/glue/gil.hpp"

namespace raysum::python {

inline pybind11::object call(pybind11::handle function, const pybind11::tuple& arguments) {
  PyObject* const result = or_sleep([&] { return PyObject_Call(function.ptr(), arguments.ptr(), nullptr); });
  if (result == nullptr) throw pybind11::error_already_set();
  return pybind11::reinterpret_steal<pybind11::object>(result);
}

/// The way back to Python from a long call. It is made with the GIL, and used by the same thread without it.
class Interpreter {
 public:
  /// Runs the signal handlers, and then `function` unless it is None.
  void poll(pybind11::handle function = Py_None) {
    if (is_inside_ || Clock::now() < due_) return;
    const WithGil held(state_);
    if (PyErr_CheckSignals() != 0) throw pybind11::error_already_set();
    if (!function.is_none()) call(function, pybind11::tuple());
    due_ = Clock::now() + kInterval;
  }

  /// Runs `action` with the GIL. Polls from within it do nothing.
  template <class Action>
  auto enter(const Action& action) {
    const WithGil held(state_);
    is_inside_ = true;  // An exception ends the call, so it need not reset this.
    const auto result = action();
    is_inside_ = false;
    return result;
  }

 private:
  using Clock = std::chrono::steady_clock;

  // Beside a busy Python thread, taking the GIL costs 5 ms.
  static constexpr std::chrono::milliseconds kInterval{100};

  PyThreadState* state_ = PyThreadState_Get();
  Clock::time_point due_ = Clock::now() + kInterval;
  bool is_inside_ = false;
};

/// Runs `body(poll)` without the GIL. Ctrl-C makes `poll` throw.
template <class Body>
auto interruptibly(const Body& body) {
  Interpreter interpreter;
  const WithoutGil released;
  return body([&interpreter] { interpreter.poll(); });
}

}  // namespace raysum::python
