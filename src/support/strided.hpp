#pragma once

#include "src/support/portable.hpp"

namespace raysum::detail {

/// A checked array as the back ends see it: (batch, z, y, x) or (batch, views, rows, cols), with an axis of length 1
/// where 2D has none. Strides count elements. Any may be negative and, in an input, zero.
template <class T>
struct Strided {
  T* data = nullptr;
  Index shape[4] = {};
  Index stride[4] = {};

  RAYSUM_HD T& operator()(Index a, Index b, Index c, Index d) const {
    return data[a * stride[0] + b * stride[1] + c * stride[2] + d * stride[3]];
  }

  [[nodiscard]] RAYSUM_HD Index size() const { return shape[0] * shape[1] * shape[2] * shape[3]; }

  /// The same memory with the last three axes taken in the order a, b, c.
  [[nodiscard]] RAYSUM_HD Strided permuted(int a, int b, int c) const {
    return {data, {shape[0], shape[a], shape[b], shape[c]}, {stride[0], stride[a], stride[b], stride[c]}};
  }

  /// Part of the batch.
  [[nodiscard]] Strided members(Index first, Index count) const {
    Strided part = *this;
    part.data += first * stride[0];
    part.shape[0] = count;
    return part;
  }

  [[nodiscard]] RAYSUM_HD Strided<const T> read_only() const {
    return {data, {shape[0], shape[1], shape[2], shape[3]}, {stride[0], stride[1], stride[2], stride[3]}};
  }
};

using Input = Strided<const float>;
using Output = Strided<float>;

/// An array in C order.
template <class T>
Strided<T> contiguous(T* data, const Index (&shape)[4]) {
  return {data,
          {shape[0], shape[1], shape[2], shape[3]},
          {shape[1] * shape[2] * shape[3], shape[2] * shape[3], shape[3], 1}};
}

template <class T>
bool is_contiguous(const Strided<T>& array) {
  const Strided<T> dense = contiguous(array.data, array.shape);
  for (int axis = 0; axis < 4; ++axis) {
    if (array.shape[axis] > 1 && array.stride[axis] != dense.stride[axis]) return false;
  }
  return true;
}

/// The axis of a `Strided` volume that runs along world axis x = 0, y = 1 or z = 2.
RAYSUM_HD constexpr int array_axis(int world_axis) { return 3 - world_axis; }

}  // namespace raysum::detail
