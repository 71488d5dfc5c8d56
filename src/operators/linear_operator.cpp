#include "src/operators/linear_operator.hpp"

#include <utility>

#include "src/geometry/subset.hpp"

namespace raysum::detail {
namespace {

class ProjectorMatrix final : public LinearOperator {
 public:
  ProjectorMatrix(SharedGeometry geometry, Workbench& bench)
      : geometry_(std::move(geometry)),
        bench_(bench),
        forward_(bench.prepare({geometry_, Operation::forward})),
        adjoint_(bench.prepare({geometry_, bench.back_projection()})) {}

  void forward(const Input& volume, const Output& projections) override { forward_(volume, projections, false); }
  void adjoint(const Input& projections, const Output& volume) override { adjoint_(projections, volume, false); }

  [[nodiscard]] std::unique_ptr<LinearOperator> subset(Views views) const override {
    if (views.count == geometry_->views()) return std::make_unique<ProjectorMatrix>(*this);  // with its plans
    std::vector<Index> list(views.count);
    for (Index k = 0; k < views.count; ++k) list[k] = views.first + k * views.step;
    return std::make_unique<ProjectorMatrix>(std::make_shared<const Geometry>(picked(*geometry_, list)), bench_);
  }

 private:
  SharedGeometry geometry_;
  Workbench& bench_;
  Apply forward_, adjoint_;
};

}  // namespace

std::unique_ptr<LinearOperator> as_linear_operator(const Operator& projector, Workbench& bench) {
  return std::make_unique<ProjectorMatrix>(projector.shared_geometry(), bench);
}

}  // namespace raysum::detail
