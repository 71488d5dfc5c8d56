// The arrays that passes work on.
#pragma once

#include <type_traits>

#include "src/support/portable.hpp"

namespace raysum::detail {

/// The indices 0 <= (i, j, k) < these.
struct Extent {
  Index i = 1, j = 1, k = 1;

  [[nodiscard]] RAYSUM_HD Index size() const { return i * j * k; }
  friend bool operator==(const Extent&, const Extent&) = default;
};

/// An array of three axes, of which the last is contiguous. The other strides count elements, and may have any sign.
template <class T>
struct Array3 {
  T* data = nullptr;
  Extent extent{};
  Index stride_i = extent.j * extent.k;
  Index stride_j = extent.k;

  RAYSUM_HD T& operator()(Index i, Index j, Index k) const { return data[i * stride_i + j * stride_j + k]; }

  /// The same memory with the first two axes exchanged.
  [[nodiscard]] Array3 swapped() const { return {data, {extent.j, extent.i, extent.k}, stride_j, stride_i}; }

  /// `count` values of i, from `first` on.
  [[nodiscard]] Array3 part(Index first, Index count) const {
    return {data + first * stride_i, {count, extent.j, extent.k}, stride_i, stride_j};
  }

  /// `count` values of k from `first` on, or as many as there are.
  [[nodiscard]] Array3 columns(Index first, Index count) const {
    return {data + first, {extent.i, extent.j, lesser(count, extent.k - first)}, stride_i, stride_j};
  }

  template <class U>
  requires std::is_same_v<U, const T>
  operator Array3<U>() const { return {data, extent, stride_i, stride_j}; }
};

using Source = Array3<const float>;
using Target = Array3<float>;

/// The index that stands for `index` if an axis of `length` is mirrored at its first and its last element.
RAYSUM_HD Index mirrored(Index index, Index length) {
  const Index inside = lesser(greater(index, -index), 2 * (length - 1) - index);
  return clamped<Index>(inside, 0, length - 1);
}

}  // namespace raysum::detail
