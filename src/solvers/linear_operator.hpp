// What the iterative solvers know of a projector.
#pragma once

#include <memory>

#include "src/solvers/workspace.hpp"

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

  /// The transpose of `forward`, or the interpolating back projection if the solver was called with `interpolate`.
  virtual void adjoint(const Input& projections, const Output& volume) = 0;

  /// The operator made of this one's rows for some views.
  [[nodiscard]] virtual std::unique_ptr<LinearOperator> subset(Views views) const = 0;
};

/// The projector as an operator on the arrays of `workspace`, which must outlive it.
std::unique_ptr<LinearOperator> as_linear_operator(const Operator& projector, SolverWorkspace& workspace);

}  // namespace raysum::detail
