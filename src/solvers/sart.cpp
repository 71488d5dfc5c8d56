// The simultaneous algebraic reconstruction technique (SART): the update of SIRT, for one subset after another.
#include "src/solvers/subsets.hpp"

namespace raysum {

using namespace detail;

SolverResult sart(const Projector& projector, const InputView& projections, const OutputView& volume,
                  const SolverOptions& options) {
  const SolverTraits traits{.name = "sart", .arrays = kSubsetArrays, .most_relaxation = 2, .has_subsets = true};
  return solve(traits, projector, projections, volume, options, [&](Problem& problem) {
    const Subsets subsets(problem, subset_count(options, problem.arrays.views()), options, UpdateRule::additive);
    const Output row_sums = problem.row_sums(subsets.spare_volume());
    problem.raise_row_sums(row_sums);
    // For each subset: y = W R (b - A x), then x += relaxation C A' y.
    const auto residual = [&](const Subset& subset) {
      return normalized_residual(problem, subset, subset.projections, row_sums);
    };
    while (problem.progress.next(subsets.sweep(residual))) {
    }
  });
}

}  // namespace raysum
