// What SIRT, SART and OSEM share: subsets of the views, and an update by a back projection over its column sums.
#pragma once

#include <functional>
#include <map>
#include <vector>

#include "src/solvers/solve.hpp"

namespace raysum::detail {

/// The volume, a back projection and the column sums; then A x, and the row sums or a buffer for OSEM's start.
inline constexpr ArrayCounts kSubsetArrays{.volumes = 3, .projections = 2};

struct Subset {
  Views views;
  LinearOperator a;
  Data data;
  Output projections;  ///< All subsets use the same memory for these.
  Output column_sums;  ///< They share this too if they take the largest, or have no memory to keep their own.
  double gain = 1;     ///< The largest are those of a full subset, so one that has a view less takes a longer step.
};

/// With y in a subset's projections and C one over its column sums: x += step C A' y, or x += step x (C A' y - 1).
enum class UpdateRule { additive, multiplicative };

class Subsets {
 public:
  Subsets(const Problem& problem, Index count, const SolverOptions& options, UpdateRule rule);

  /// A volume that the caller may overwrite between two updates.
  [[nodiscard]] const Output& spare_volume() const { return back_projection_; }
  [[nodiscard]] const Subset& first() const { return all_.begin()->second; }

  /// Updates the volume from what the subset's projections hold, with the relaxation as the step.
  void update(const Subset& subset) const;

  /// One iteration. For each subset in turn it writes A x to the subset's projections, lets `compare` turn them into y
  /// and return the squared residuals, and updates the volume. Returns the sum of those residuals.
  Scalars sweep(const std::function<Scalars(const Subset&)>& compare) const;

 private:
  void find_column_sums(const Subset& subset) const;

  const Problem& problem_;
  double relaxation_;
  UpdateRule rule_;
  Output back_projection_;
  std::vector<Index> order_;
  bool keeps_column_sums_ = false;
  Scalars least_column_sums_;  // the largest of any subset, since one may only graze the grid
  std::map<Index, Subset> all_;
};

/// Sets the subset's projections to W R (b - A x), and returns the squared residuals. `projected` is the subset's A x,
/// and R is one over `row_sums`, which covers all views.
Scalars normalized_residual(const Problem& problem, const Subset& subset, const Field& projected,
                            const Field& row_sums);

}  // namespace raysum::detail
