// Expectation maximisation with ordered subsets (OSEM). C is one over a subset's column sums.
#include "src/solvers/subsets.hpp"

namespace raysum {

using namespace detail;

namespace {

// Starts from the constant whose projections have the weighted sum of the data. `column_sums` is overwritten.
void start_from_constant(const Problem& problem, const Output& column_sums) {
  SolverWorkspace& workspace = problem.workspace;
  const Output buffer = problem.arrays.projections(problem.members());
  const Data& data = problem.data;
  const Output& x = problem.x;

  // x = 1 in the voxels that are not masked out and that some ray meets
  problem.column_sums(problem.a, data.weights, buffer, column_sums);
  workspace.run(WherePositive{.over = x, .a = problem.constraints.mask, .b = column_sums}, {1});

  // x *= sum(W b) / sum(W A x), where sum(W A x) = x' A' W 1
  const auto [x_x, model_sums] = workspace.run(Products{.over = x.read_only(), .a = x, .b = column_sums});
  const auto [b_w_b, data_sums] =
      workspace.run(Products{.over = buffer.read_only(), .a = data.values, .b = data.weights, .weights = data.weights});
  Scalars levels(problem.members());
  for (Index m = 0; m < problem.members(); ++m) levels[m] = model_sums[m] > 0 ? data_sums[m] / model_sums[m] : 0;
  workspace.run(Combine{.over = x, .a = x}, levels);
}

}  // namespace

SolverResult osem(const Projector& projector, const InputView& projections, const OutputView& volume,
                  const SolverOptions& options) {
  const SolverTraits traits{
      .name = "osem", .arrays = kSubsetArrays, .most_relaxation = 1, .has_subsets = true, .needs_nonnegative = true};
  return solve(traits, projector, projections, volume, options, [&](Problem& problem) {
    const Subsets subsets(problem, subset_count(options, problem.arrays.views()), options, UpdateRule::multiplicative);
    if (problem.starts_from_zero)
      start_from_constant(problem, subsets.spare_volume().members(0, problem.data.weights.members()));
    const Scalars least = problem.least_projection();
    // For each subset: y = W b / (A x), then x += relaxation x (C A' y - 1).
    const auto ratio = [&](const Subset& subset) {
      return problem.workspace.sum(Ratio{.over = subset.projections, .data = subset.data}, least);
    };
    while (problem.progress.next(subsets.sweep(ratio))) {
    }
  });
}

}  // namespace raysum
