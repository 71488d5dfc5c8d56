// What an iterative solver is given: the operator, the data, the volume, and a place for its work arrays.
//
// The solvers' formulas write A for the forward projection and A' for the back projection, b for the data, x for the
// volume, W for the data weights and M for the volume mask.
#pragma once

#include <array>
#include <functional>
#include <vector>

#include "raysum/solvers.hpp"
#include "src/solvers/linear_operator.hpp"

namespace raysum::detail {

/// Allocates contiguous, uninitialised volumes and projections of one grid and scan in a workspace.
class WorkArrays {
 public:
  WorkArrays(SolverWorkspace& workspace, const Operator& projector);

  [[nodiscard]] Output volume(Index members) const { return make(volume_, members, volume_[0]); }
  [[nodiscard]] Output projections(Index members, Index views) const { return make(projections_, members, views); }
  [[nodiscard]] Output projections(Index members) const { return projections(members, views()); }

  /// An array without memory, which only tells a step what to run over.
  [[nodiscard]] Input shape_of_projections(Index members) const {
    return {nullptr, {members, projections_[0], projections_[1], projections_[2]}, {}};
  }

  [[nodiscard]] Index views() const { return projections_[0]; }

  /// The voxels that this rank holds, and those of the whole grid.
  [[nodiscard]] Index own_voxels() const { return volume_[0] * volume_[1] * volume_[2]; }
  [[nodiscard]] Index all_voxels() const { return grid_[0] * grid_[1] * grid_[2]; }

  /// The shape of the whole grid, (nz, ny, nx). A 2D grid has one slice.
  [[nodiscard]] const std::array<Index, 3>& grid_shape() const { return grid_; }

  /// The sides of a voxel in the same order. A 2D grid repeats its first.
  [[nodiscard]] const std::array<double, 3>& voxel_size() const { return voxel_size_; }

  /// The shortest side of a voxel, which is the order of magnitude of the entries of A.
  [[nodiscard]] double unit() const;

 private:
  using Sizes = std::array<Index, 3>;

  [[nodiscard]] Output make(const Sizes& sizes, Index members, Index outer) const {
    return contiguous(workspace_.allocate(members * outer * sizes[1] * sizes[2]), {members, outer, sizes[1], sizes[2]});
  }

  SolverWorkspace& workspace_;
  Sizes grid_;
  Sizes volume_;
  Sizes projections_;
  std::array<double, 3> voxel_size_;
};

/// Counts the iterations, calls the callback, and knows which members of the batch have not yet met the tolerance.
class Progress {
 public:
  /// `squared_data_norms` is b' W b for each member.
  Progress(const SolverWorkspace& workspace, const SolverOptions& options, const Scalars& squared_data_norms,
           std::function<void(const OutputView&)> copy_volume);

  [[nodiscard]] bool is_active(Index member) const { return active_[member]; }
  [[nodiscard]] bool any_is_active() const;

  /// `value` for the members that still iterate, and 0 for the others.
  [[nodiscard]] Scalars where_active(double value) const;

  /// The root of b' W b, which is the residual of an empty volume.
  [[nodiscard]] double data_norm(Index member) const { return data_norms_[member]; }
  [[nodiscard]] const SolverResult& result() const { return state_; }

  /// Takes over the residuals with which an earlier run ended. Members that had met the tolerance stay stopped.
  void resume(const Scalars& residuals);

  /// Ends an iteration, and returns whether another follows. A member stops once residual <= tolerance data_norm.
  bool next(const Scalars& squared_residuals);

  /// The same, but a member stops once |change of x| <= tolerance |x|.
  bool next(const Scalars& squared_residuals, const Scalars& squared_changes, const Scalars& squared_volumes);

 private:
  [[nodiscard]] bool exceeds_tolerance(double value, double reference) const;
  bool end_iteration(const Scalars& squared_residuals, const Scalars& values, const Scalars& references);

  const SolverWorkspace& workspace_;
  const SolverOptions& options_;
  Scalars data_norms_;
  std::vector<bool> active_;
  SolverProgress state_;
};

struct Problem {
  SolverWorkspace& workspace;
  LinearOperator a;
  const WorkArrays& arrays;
  Data data;
  Constraints constraints;
  Output x;  ///< It holds the start volume, and the solver leaves its result there.
  bool starts_from_zero;
  Progress progress;

  [[nodiscard]] Index members() const { return x.shape[0]; }

  /// A x for the start volume. It is written to `buffer`, unless it is known to be 0.
  [[nodiscard]] Field project_start(const Output& buffer) const;

  /// The row sums A 1, over the voxels that are not masked out. `buffer` is a volume, which is overwritten.
  [[nodiscard]] Output row_sums(const Output& buffer) const;

  /// Sets `sums` to the column sums A' W 1 of a subset. `buffer` has the subset's projections, and is overwritten.
  void column_sums(const LinearOperator& subset, const Field& weights, const Output& buffer, const Output& sums) const;

  /// The least divisors, for each member: a share of the typical row sum, column sum or measurement.
  ///
  /// Where negative entries of A cancel positive ones, at a rim of the grid, the detector or the object, a sum is far
  /// smaller than its terms, and a step that is divided by it diverges. These are 0 if A has no negative entries.
  [[nodiscard]] Scalars least_column_sum(const Output& column_sums) const;
  [[nodiscard]] Scalars least_projection() const;

  /// Takes the magnitudes of column sums: a voxel that only negative entries reach needs as short a step as any other.
  void drop_signs(const Output& sums) const;

  /// Raises the sums to their least divisor.
  void raise_row_sums(const Output& sums) const;

  /// Likewise, and further where negative entries are a large part of A, so that no eigenvalue of C A' W R A lies far
  /// above 1.
  void raise_column_sums(const Output& sums) const;
};

}  // namespace raysum::detail
