// The part of a public solver that is the same for all: from its arguments to a `Problem`, and back to its output.
#pragma once

#include <functional>

#include "src/solvers/problem.hpp"

namespace raysum::detail {

/// What a solver needs, and which of the `SolverOptions` it honours. `solve` refuses the others.
struct SolverTraits {
  const char* name;
  ArrayCounts arrays;
  double most_relaxation = 0;  ///< The relaxation must be 1 or below this. 0 means that the solver has none.
  bool has_bounds = true;
  bool has_subsets = false;
  bool can_interpolate = true;
  bool can_resume = false;
  bool needs_nonnegative = false;  ///< Whether the data and the volume must have no negative value.
  double parameter = 0;            ///< A number of the solver's own on which all ranks must agree, such as tv's weight.
};

/// Checks all arguments before it writes anything, moves the arrays to where the work is done, and runs `iterate`.
SolverResult solve(const SolverTraits& solver, const Projector& projector, const InputView& projections,
                   const OutputView& volume, const SolverOptions& options,
                   const std::function<void(Problem&)>& iterate);

}  // namespace raysum::detail
