// Making the arrays that a call returns.
#pragma once

#include <mex.h>

#include <initializer_list>
#include <string>
#include <utility>
#include <vector>

#include "raysum/types.hpp"

namespace raysum::matlab {

using Results = std::vector<mxArray*>;

/// An uninitialised array of class single or double. `shape` is in the order of C++.
mxArray* new_array(const Shape& shape, mxClassID type);

mxArray* doubles(const std::vector<double>& values, const Shape& shape);

template <class T>
mxArray* row(const std::vector<T>& values) {
  return doubles({values.begin(), values.end()}, {std::ssize(values), 1});
}

/// A matrix with one vector in each row, or `[]` if there are none.
mxArray* rows(const std::vector<Vec3>& vectors, int ndim);

mxArray* record(std::initializer_list<std::pair<const char*, mxArray*>> fields);
mxArray* cell(const Results& arrays);

}  // namespace raysum::matlab
