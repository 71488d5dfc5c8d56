// The parts of raysum._core that have files of their own.
#pragma once

#include <pybind11/pybind11.h>

#include <cstdint>
#include <vector>

#include "raysum/device.hpp"
#include "raysum/types.hpp"

namespace raysum::python {

using Numbers = std::vector<double>;

void bind_geometry(pybind11::module_& module);
void bind_linear_maps(pybind11::module_& module);
void bind_gradients(pybind11::module_& module);
void bind_solvers(pybind11::module_& module);
void bind_ranks(pybind11::module_& module);
void bind_device_memory(pybind11::module_& module);
void bind_preparing(pybind11::module_& module);

inline Stream to_stream(std::uintptr_t handle) { return reinterpret_cast<Stream>(handle); }

}  // namespace raysum::python
