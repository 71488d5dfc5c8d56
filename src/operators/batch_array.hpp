// An array of a call that takes several, and whose whole batch must be one `Strided`.
#pragma once

#include <optional>
#include <type_traits>

#include "src/backend/backend.hpp"
#include "src/operators/arguments.hpp"

namespace raysum::detail {

template <class T>
class BatchArray {
 public:
  /// Refuses a view that does not broadcast to `full`, whose last `ndim` axes are those of `space`.
  BatchArray(const char* name, const ArrayView<T>& view, Space space, const Shape& full, int ndim);

  /// The same elements in the same places.
  [[nodiscard]] bool is(const BatchArray<float>& other) const {
    return first_.data == other.first_.data && strides_ == other.strides_;
  }

  /// Its first member, with length 1 along the axes that it is broadcast over.
  [[nodiscard]] Input first() const { return first_.read_only(); }

  /// 1 if they are all the same.
  [[nodiscard]] Index members() const;

  /// The elements of a copy.
  [[nodiscard]] Index size() const { return members() * first_.size(); }

  /// Itself, if its members are evenly spaced.
  [[nodiscard]] std::optional<Strided<T>> whole() const;

  /// As an input of `job`. With `is_foreign`, it lies on the host and the job's memory does not.
  [[nodiscard]] Input bring(Job& job, bool is_foreign) const;

  /// From a contiguous array of `job`.
  void fill(Job& job, bool is_foreign, const Input& from) const requires std::is_same_v<T, float>;

  /// The index that a caller would use for an element.
  [[nodiscard]] Shape position(At at) const;

 private:
  template <class U>
  friend class BatchArray;

  /// Calls `use(index of the first member, members)` with all members, in as few calls as it can.
  template <class Use>
  void in_runs(Use use) const;

  Shape own_shape_;
  Shape full_;
  Shape strides_;  // for `full_`
  int batch_axes_;
  int missing_axis_;  // of a `Strided`, in 2D
  Strided<T> first_;
};

}  // namespace raysum::detail
