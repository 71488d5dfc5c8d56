// A caller's array, perhaps broadcast, for calls that need its whole batch as one `Strided` array, as the solvers do.
#pragma once

#include <optional>
#include <type_traits>

#include "src/backend/backend.hpp"
#include "src/operators/call_arrays.hpp"

namespace raysum::detail {

template <class T>
class BatchArray {
 public:
  /// Refuses a view that does not broadcast to `full`, whose last `ndim` axes are those of `space`.
  BatchArray(const char* name, const ArrayView<T>& view, Space space, const Shape& full, int ndim);

  /// Whether both have the same elements at the same addresses.
  [[nodiscard]] bool is(const BatchArray<float>& other) const {
    return first_.data == other.first_.data && strides_ == other.strides_;
  }

  /// Its first member, with length 1 along the axes that it is broadcast over.
  [[nodiscard]] Input first() const { return first_.read_only(); }

  /// The number of members, or 1 if a single one is broadcast over the batch.
  [[nodiscard]] Index members() const;

  /// The number of elements that a copy has.
  [[nodiscard]] Index size() const { return members() * first_.size(); }

  /// The whole batch without a copy, if its members are evenly spaced in memory.
  [[nodiscard]] std::optional<Strided<T>> whole() const;

  /// The whole batch in the memory of `queue`, copied if it must be. `needs_upload` says that it lies on the host while
  /// the queue works on a GPU.
  [[nodiscard]] Input as_input(WorkQueue& queue, bool needs_upload) const;

  /// Overwrites it with a contiguous array of `queue`. `needs_download` says that this goes from a GPU to the host.
  void copy_from(WorkQueue& queue, bool needs_download, const Input& from) const requires std::is_same_v<T, float>;

  /// The index that a caller would use for an element.
  [[nodiscard]] Shape position(At at) const;

 private:
  template <class U>
  friend class BatchArray;

  /// Calls `action(index of the first member, members)` with all members, in as few calls as it can.
  template <class Action>
  void for_each_run(Action action) const;

  Shape own_shape_;
  Shape full_;
  Shape strides_;  // one for each axis of `full_`
  int batch_axes_;
  int missing_axis_;  // the axis of a `Strided` array that a 2D problem lacks, or 0
  Strided<T> first_;
};

}  // namespace raysum::detail
