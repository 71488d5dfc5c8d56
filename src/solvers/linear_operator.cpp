#include "src/solvers/linear_operator.hpp"

#include <utility>

#include "src/geometry/subset.hpp"

namespace raysum::detail {
namespace {

class ProjectorMatrix final : public LinearOperator {
 public:
  ProjectorMatrix(SharedGeometry geometry, SolverWorkspace& workspace)
      : geometry_(std::move(geometry)),
        workspace_(workspace),
        forward_(workspace.prepare({geometry_, Operation::forward})),
        adjoint_(workspace.prepare({geometry_, workspace.back_projection()})) {}

  void forward(const Input& volume, const Output& projections) override { forward_(volume, projections, false); }
  void adjoint(const Input& projections, const Output& volume) override { adjoint_(projections, volume, false); }

  [[nodiscard]] std::unique_ptr<LinearOperator> subset(Views views) const override {
    if (views.count == geometry_->views()) return std::make_unique<ProjectorMatrix>(*this);  // keeps what was prepared
    std::vector<Index> list(views.count);
    for (Index k = 0; k < views.count; ++k) list[k] = views.first + k * views.step;
    return std::make_unique<ProjectorMatrix>(std::make_shared<const Geometry>(picked(*geometry_, list)), workspace_);
  }

 private:
  SharedGeometry geometry_;
  SolverWorkspace& workspace_;
  Apply forward_, adjoint_;
};

}  // namespace

std::unique_ptr<LinearOperator> as_linear_operator(const Operator& projector, SolverWorkspace& workspace) {
  return std::make_unique<ProjectorMatrix>(projector.shared_geometry(), workspace);
}

}  // namespace raysum::detail
