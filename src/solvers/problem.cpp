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

Scalars roots(Scalars squares) {
  for (double& value : squares) value = std::sqrt(value);
  return squares;
}

// The least divisors, as shares of the typical value. A larger one is safer, but slows what lies under it. That is
// harmless for short rays, and less so for voxels that few views or small weights reach.
constexpr double kRowSumShare = 0.3;
constexpr double kColumnSumShare = 0.3;
constexpr double kWeightedColumnSumShare = 0.1;
constexpr double kProjectionShare = 0.05;

// Where the rays form a sheet thinner than a voxel, the largest eigenvalue of C A' W R A is up to 1.8. Column sums c
// that are multiplied by (sum |c| / sum c)^2, but at most by this, kept it under 1.2 in trials. `tv` needs it under 4
// / 3.
constexpr double kMostLobeGain = 1.5;

// `share` of (sum(w v^(1/2)) / sum(w v^(1/4)))^4. Zeros among the values v do not lower that, and a few very large ones
// hardly raise it.
Scalars share_of_typical(double share, const StepSums& sums) {
  const auto& [square_roots, fourth_roots] = sums;
  Scalars shares(fourth_roots.size());
  for (std::size_t m = 0; m < shares.size(); ++m)
    shares[m] = fourth_roots[m] > 0 ? share * std::pow(square_roots[m] / fourth_roots[m], 4) : 0;
  return shares;
}

Roots roots_of(const Output& sums) { return {.over = sums.read_only(), .values = sums}; }

}  // namespace

WorkArrays::WorkArrays(SolverWorkspace& workspace, const Operator& projector)
    : workspace_(workspace),
      grid_(in_three_axes(projector.grid().shape(), Space::volume)),
      volume_(in_three_axes(projector.shapes().volume, Space::volume)),
      projections_(in_three_axes(projector.shapes().projections, Space::projections)),
      voxel_size_{projector.grid().voxel_size().front(), projector.grid().voxel_size().end()[-2],
                  projector.grid().voxel_size().back()} {}

double WorkArrays::unit() const { return std::ranges::min(voxel_size_); }

Progress::Progress(const SolverWorkspace& workspace, const SolverOptions& options, const Scalars& squared_data_norms,
                   std::function<void(const OutputView&)> copy_volume)
    : workspace_(workspace),
      options_(options),
      data_norms_(roots(squared_data_norms)),
      active_(data_norms_.size(), true),
      state_{{.iterations = 0, .residuals = Scalars(active_.size())}, std::move(copy_volume)} {}

bool Progress::any_is_active() const { return std::ranges::count(active_, true) > 0; }

Scalars Progress::where_active(double value) const {
  Scalars values;
  for (const bool active : active_) values.push_back(active ? value : 0);
  return values;
}

bool Progress::exceeds_tolerance(double value, double reference) const {
  return options_.tolerance == 0 || value > options_.tolerance * reference;
}

void Progress::resume(const Scalars& residuals) {
  state_.residuals = residuals;
  for (std::size_t member = 0; member < active_.size(); ++member)
    active_[member] = exceeds_tolerance(residuals[member], data_norms_[member]);
}

bool Progress::next(const Scalars& squared_residuals) {
  return end_iteration(squared_residuals, roots(squared_residuals), data_norms_);
}

bool Progress::next(const Scalars& squared_residuals, const Scalars& squared_changes, const Scalars& squared_volumes) {
  return end_iteration(squared_residuals, roots(squared_changes), roots(squared_volumes));
}

bool Progress::end_iteration(const Scalars& squared_residuals, const Scalars& values, const Scalars& references) {
  ++state_.iterations;
  for (std::size_t member = 0; member < active_.size(); ++member) {
    if (!active_[member]) continue;
    state_.residuals[member] = std::sqrt(squared_residuals[member]);
    active_[member] = exceeds_tolerance(values[member], references[member]);
  }
  if (workspace_.on_any_rank(options_.callback && options_.callback(state_))) return false;
  if (options_.poll) options_.poll();
  return state_.iterations < options_.iterations && any_is_active();
}

Field Problem::project_start(const Output& buffer) const {
  if (starts_from_zero) return 0;
  a.forward(x.read_only(), buffer);
  return buffer;
}

Output Problem::row_sums(const Output& buffer) const {
  const Output ones = buffer.members(0, constraints.mask.members());
  const Output sums = arrays.projections(ones.shape[0]);
  workspace.run(WherePositive{.over = ones, .a = constraints.mask}, {1});
  a.forward(ones.read_only(), sums);
  return sums;
}

void Problem::column_sums(const LinearOperator& subset, const Field& weights, const Output& buffer,
                          const Output& sums) const {
  const Output values = buffer.members(0, sums.shape[0]);
  workspace.queue().copy(weights, values);
  subset.adjoint(values.read_only(), sums);
}

Scalars Problem::least_column_sum(const Output& column_sums) const {
  if (!a.has_negative_entries()) return {0};
  const bool is_weighted = data.weights.array.data != nullptr;
  return share_of_typical(is_weighted ? kWeightedColumnSumShare : kColumnSumShare,
                          workspace.run(roots_of(column_sums)));
}

Scalars Problem::least_projection() const {
  if (!a.has_negative_entries()) return {0};
  const Roots step{.over = arrays.shape_of_projections(members()), .values = data.values, .weights = data.weights};
  return share_of_typical(kProjectionShare, workspace.run(step));
}

void Problem::raise_row_sums(const Output& sums) const {
  if (a.has_negative_entries())
    workspace.run(AtLeast{.over = sums}, share_of_typical(kRowSumShare, workspace.run(roots_of(sums))));
}

void Problem::drop_signs(const Output& sums) const {
  if (a.has_negative_entries()) workspace.run(AtLeast{.over = sums, .a = sums}, {-1});
}

void Problem::raise_column_sums(const Output& sums) const {
  if (!a.has_negative_entries()) return;
  const auto total = [&] { return workspace.run(Products{.over = sums.read_only(), .a = sums, .b = 1}).second; };
  const Scalars with_signs = total();
  drop_signs(sums);
  Scalars gains = total();
  for (std::size_t m = 0; m < gains.size(); ++m)
    gains[m] = with_signs[m] > 0 ? std::min(std::pow(gains[m] / with_signs[m], 2), kMostLobeGain) : kMostLobeGain;
  workspace.run(Combine{.over = sums, .a = sums}, gains);
  workspace.run(AtLeast{.over = sums}, least_column_sum(sums));
}

}  // namespace raysum::detail
