// From the arguments of a public solver to its `Problem`, and back.
#pragma once

#include <algorithm>
#include <functional>

#include "src/solvers/problem.hpp"

namespace raysum::detail {

/// What a method can honour.
struct Method {
  const char* name;
  Holdings holdings;           ///< With the volume itself.
  double most_relaxation = 0;  ///< 0 if it has none.
  bool has_bounds = true;
  bool has_subsets = false;
  bool can_interpolate = true;
  bool is_positive = false;  ///< Whether data and volume must have no negative value.
  double weight = 0;         ///< Of its regularisation, on which ranks must agree.
};

inline Index subset_count(const SolverOptions& options, Index views) {
  constexpr Index kDefaultSubsets = 10;
  return options.subsets > 0 ? options.subsets : std::min(kDefaultSubsets, views);
}

/// Checks everything before it writes anything, brings the arrays to the device, and runs `iterate` there.
SolverResult solve(const Method& method, const Projector& projector, const InputView& projections,
                   const OutputView& volume, const SolverOptions& options,
                   const std::function<void(Problem&)>& iterate);

}  // namespace raysum::detail
