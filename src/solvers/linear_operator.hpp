// What the iterative solvers know of a projector.
#pragma once

#include <memory>
#include <utility>
#include <vector>

#include "src/geometry/subset.hpp"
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

/// The projector as a matrix, applied to each member of a batch.
class LinearOperator {
 public:
  /// It takes the arrays of `workspace`, which must outlive it.
  LinearOperator(SharedGeometry geometry, SolverWorkspace& workspace)
      : geometry_(std::move(geometry)),
        workspace_(workspace),
        forward_(workspace.prepare({geometry_, Operation::forward})),
        adjoint_(workspace.prepare({geometry_, workspace.back_projection()})) {}

  void forward(const Input& volume, const Output& projections) const { forward_(volume, projections, false); }

  /// The transpose of `forward`, or the interpolating back projection if the solver was called with `interpolate`.
  void adjoint(const Input& projections, const Output& volume) const { adjoint_(projections, volume, false); }

  /// Whether the matrix has small negative entries beside its positive ones.
  [[nodiscard]] bool has_negative_entries() const { return geometry_->model() == Model::footprint; }

  [[nodiscard]] const Geometry& geometry() const { return *geometry_; }

  /// The operator made of this one's rows for some views.
  [[nodiscard]] LinearOperator subset(Views views) const {
    if (views.count == geometry_->views()) return *this;  // keeps what was prepared
    std::vector<Index> list(views.count);
    for (Index k = 0; k < views.count; ++k) list[k] = views.first + k * views.step;
    return {std::make_shared<const Geometry>(picked(*geometry_, list)), workspace_};
  }

 private:
  SharedGeometry geometry_;
  SolverWorkspace& workspace_;
  Apply forward_, adjoint_;
};

}  // namespace raysum::detail
