// What every iterative solver works on, all of it on one workbench.
#pragma once

#include <array>
#include <functional>
#include <vector>

#include "raysum/solvers.hpp"
#include "src/operators/linear_operator.hpp"

namespace raysum::detail {

/// The work arrays of a workbench, for one grid and scan.
class WorkArrays {
 public:
  WorkArrays(Workbench& bench, const Operator& projector);

  [[nodiscard]] Output volume(Index members) const { return make(volume_, members, volume_[0]); }
  [[nodiscard]] Output projections(Index members, Index views) const { return make(projections_, members, views); }
  [[nodiscard]] Output projections(Index members) const { return projections(members, views()); }

  /// Without memory, as the domain of a step.
  [[nodiscard]] Input shape_of_projections(Index members) const {
    return {nullptr, {members, projections_[0], projections_[1], projections_[2]}, {}};
  }

  [[nodiscard]] Index views() const { return projections_[0]; }
  [[nodiscard]] Index voxels() const { return volume_[0] * volume_[1] * volume_[2]; }

  /// Of the whole grid in array order, where `voxels` counts those of this rank. A 2D grid has one slice.
  [[nodiscard]] const std::array<Index, 3>& grid_shape() const { return grid_; }

  /// The sides of a voxel in array order. A 2D grid repeats its first.
  [[nodiscard]] const std::array<double, 3>& voxel_size() const { return voxel_size_; }

  /// The shortest side, which is the size of the matrix's entries.
  [[nodiscard]] double unit() const;

 private:
  using Sizes = std::array<Index, 3>;

  [[nodiscard]] Output make(const Sizes& sizes, Index members, Index outer) const {
    return contiguous(bench_.allocate(members * outer * sizes[1] * sizes[2]), {members, outer, sizes[1], sizes[2]});
  }

  Workbench& bench_;
  Sizes grid_;
  Sizes volume_;
  Sizes projections_;
  std::array<double, 3> voxel_size_;
};

/// Which members of the batch still iterate, and when the run ends.
class Progress {
 public:
  /// `empty_residuals` has the squared residual of an empty volume for each member.
  Progress(const Workbench& bench, const SolverOptions& options, std::vector<Sums> empty_residuals,
           std::function<void(const OutputView&)> copy_volume);

  /// `share` as the first factor of the members that go on, and 0 for the others.
  [[nodiscard]] std::vector<Factors> steps(double share) const;
  [[nodiscard]] bool is_active(Index member) const { return active_[member]; }
  [[nodiscard]] double empty_residual(Index member) const;
  [[nodiscard]] const SolverResult& result() const { return state_; }

  /// Ends an iteration, and returns whether another follows. The first of each `Sums` is a squared residual.
  /// The tolerance applies to that, or else to the first over the second of `changes`.
  bool next(const std::vector<Sums>& residuals, const std::vector<Sums>& changes = {});

 private:
  const Workbench& bench_;
  const SolverOptions& options_;
  std::vector<Sums> empty_residuals_;
  std::vector<bool> active_;
  SolverProgress state_;
};

struct Problem {
  Workbench& bench;
  LinearOperator& a;
  const WorkArrays& make;
  Data data;
  Constraints constraints;
  Output x;  ///< Holds the start.
  bool starts_empty;
  Progress progress;

  [[nodiscard]] Index members() const { return x.shape[0]; }

  /// `A x` at the start, which it may keep in `room`.
  [[nodiscard]] Field first_model(const Output& room) const;

  /// `A 1`, over the voxels that are not masked out. `room` is a volume of the whole batch.
  [[nodiscard]] Output row_sums(const Output& room) const;

  /// Sets `sums` to `A' weights` for a subset and its weights. `room` holds its projections for the whole batch.
  void column_sums(LinearOperator& subset, const Field& weights, const Output& room, const Output& sums) const;
};

/// The first `members` of an array.
inline Output first_members(Output array, Index members) {
  array.shape[0] = members;
  return array;
}

}  // namespace raysum::detail
