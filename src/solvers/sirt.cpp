// The simultaneous iterative reconstruction technique (SIRT). R and C are one over the row and the column sums.
#include "src/solvers/subsets.hpp"

namespace raysum {

using namespace detail;

SolverResult sirt(const Projector& projector, const InputView& projections, const OutputView& volume,
                  const SolverOptions& options) {
  const SolverTraits traits{.name = "sirt", .arrays = kSubsetArrays, .most_relaxation = 2};
  return solve(traits, projector, projections, volume, options, [&](Problem& problem) {
    const Subsets subsets(problem, 1, options, UpdateRule::additive);
    const Subset& all = subsets.first();
    const Output row_sums = problem.row_sums(subsets.spare_volume());
    problem.raise_row_sums(row_sums);
    // y = W R (b - A x)
    normalized_residual(problem, all, problem.project_start(all.projections), row_sums);
    do {
      // x += relaxation C A' y
      subsets.update(all);
      // y = W R (b - A x) serves the next iteration, and gives the residual of this one.
      all.a.forward(problem.x.read_only(), all.projections);
    } while (problem.progress.next(normalized_residual(problem, all, all.projections, row_sums)));
  });
}

}  // namespace raysum
