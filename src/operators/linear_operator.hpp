// What the iterative solvers know of a projector.
#pragma once

#include <memory>

#include "src/operators/workbench.hpp"

namespace raysum::detail {

/// Every `step`-th view from `first` on, `count` in all.
struct Views {
  Index first, step, count;

  template <class T>
  [[nodiscard]] Strided<T> of(Strided<T> projections) const {
    projections.data += first * projections.stride[1];
    projections.shape[1] = count;
    projections.stride[1] *= step;
    return projections;
  }

  [[nodiscard]] Field of(const Field& field) const { return field.array.data == nullptr ? field : of(field.array); }
};

/// A matrix with no negative entry, applied to each member of a batch.
class LinearOperator {
 public:
  virtual ~LinearOperator() = default;

  virtual void forward(const Input& volume, const Output& projections) = 0;
  /// Or what a solver has asked its workbench for instead.
  virtual void adjoint(const Input& projections, const Output& volume) = 0;

  /// The rows of these views.
  [[nodiscard]] virtual std::unique_ptr<LinearOperator> subset(Views views) const = 0;
};

/// For arrays of `bench`.
std::unique_ptr<LinearOperator> as_linear_operator(const Operator& projector, Workbench& bench);

}  // namespace raysum::detail
