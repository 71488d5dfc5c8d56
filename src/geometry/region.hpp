#pragma once

#include <algorithm>
#include <array>

#include "src/support/strided.hpp"

namespace raysum::detail {

/// The lengths of the axes of a `Strided` array.
using Extents = std::array<Index, 4>;

inline Index size_of(const Extents& extents) { return extents[0] * extents[1] * extents[2] * extents[3]; }

/// A box of the elements of a volume or of projections, along the axes of a `Strided` array.
struct Region {
  Extents begin{};
  Extents end{};

  static Region all(const Extents& extents) { return {{}, extents}; }

  [[nodiscard]] Index length(int axis) const { return std::max<Index>(end[axis] - begin[axis], 0); }
  [[nodiscard]] Extents extents() const { return {length(0), length(1), length(2), length(3)}; }
  [[nodiscard]] Index size() const { return size_of(extents()); }

  /// The same box, but from `first` to before `past` along one axis.
  [[nodiscard]] Region with(int axis, Index first, Index past) const {
    Region part = *this;
    part.begin[axis] = first;
    part.end[axis] = past;
    return part;
  }

  /// Part `index` of `parts` nearly equal ones.
  [[nodiscard]] Region part(int axis, Index index, Index parts) const {
    const auto edge = [&](Index k) { return begin[axis] + k * length(axis) / parts; };
    return with(axis, edge(index), edge(index + 1));
  }

  /// These elements of an array that holds those of `held`.
  template <class T>
  [[nodiscard]] Strided<T> of(Strided<T> array, const Region& held) const {
    for (int axis = 0; axis < 4; ++axis) {
      array.data += (begin[axis] - held.begin[axis]) * array.stride[axis];
      array.shape[axis] = length(axis);
    }
    return array;
  }

  /// These elements of a whole array.
  template <class T>
  [[nodiscard]] Strided<T> of(Strided<T> array) const {
    return of(array, Region{});
  }

  /// A contiguous array of its shape.
  template <class T>
  [[nodiscard]] Strided<T> packed_at(T* data) const {
    return contiguous(data, {length(0), length(1), length(2), length(3)});
  }

  friend bool operator==(const Region&, const Region&) = default;
};

template <class T>
Extents extents_of(const Strided<T>& array) {
  return {array.shape[0], array.shape[1], array.shape[2], array.shape[3]};
}

}  // namespace raysum::detail
