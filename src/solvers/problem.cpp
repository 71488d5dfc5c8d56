#include "src/solvers/problem.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace raysum::detail {

namespace {

std::array<Index, 3> in_three_axes(Shape shape, Space space) {
  if (shape.size() == 2) shape.insert(shape.begin() + missing_axis(space) - 1, 1);
  return {shape[0], shape[1], shape[2]};
}

}  // namespace

WorkArrays::WorkArrays(Workbench& bench, const Operator& projector)
    : bench_(bench),
      grid_(in_three_axes(projector.grid().shape(), Space::volume)),
      volume_(in_three_axes(projector.shapes().volume, Space::volume)),
      projections_(in_three_axes(projector.shapes().projections, Space::projections)),
      voxel_size_{projector.grid().voxel_size().front(), projector.grid().voxel_size().end()[-2],
                  projector.grid().voxel_size().back()} {}

double WorkArrays::unit() const { return std::ranges::min(voxel_size_); }

Progress::Progress(const Workbench& bench, const SolverOptions& options, std::vector<Sums> empty_residuals,
                   std::function<void(const OutputView&)> copy_volume)
    : bench_(bench),
      options_(options),
      empty_residuals_(std::move(empty_residuals)),
      active_(empty_residuals_.size(), true),
      state_{{0, std::vector<double>(active_.size())}, std::move(copy_volume)} {}

std::vector<Factors> Progress::steps(double share) const {
  std::vector<Factors> factors(active_.size());
  for (std::size_t member = 0; member < active_.size(); ++member) factors[member].first = active_[member] ? share : 0;
  return factors;
}

double Progress::empty_residual(Index member) const { return std::sqrt(empty_residuals_[member].first); }

bool Progress::next(const std::vector<Sums>& residuals, const std::vector<Sums>& changes) {
  ++state_.iterations;
  for (std::size_t member = 0; member < active_.size(); ++member) {
    if (!active_[member]) continue;
    state_.residuals[member] = std::sqrt(residuals[member].first);
    const Sums squares =
        changes.empty() ? Sums{residuals[member].first, empty_residuals_[member].first} : changes[member];
    active_[member] =
        options_.tolerance == 0 || std::sqrt(squares.first) > options_.tolerance * std::sqrt(squares.second);
  }
  if (bench_.anywhere(options_.callback && options_.callback(state_))) return false;
  if (options_.poll) options_.poll();
  return state_.iterations < options_.iterations && std::ranges::count(active_, true) > 0;
}

Field Problem::first_model(const Output& room) const {
  if (starts_empty) return 0;
  a.forward(x.read_only(), room);
  return room;
}

Output Problem::row_sums(const Output& room) const {
  const Output ones = first_members(room, constraints.mask.members());
  const Output sums = make.projections(ones.shape[0]);
  bench.run(WherePositive{ones, constraints.mask}, {{1}});
  a.forward(ones.read_only(), sums);
  return sums;
}

void Problem::column_sums(LinearOperator& subset, const Field& weights, const Output& room, const Output& sums) const {
  const Output values = first_members(room, sums.shape[0]);
  bench.run(Combine{values, weights}, {{1}});
  subset.adjoint(values.read_only(), sums);
}

}  // namespace raysum::detail
