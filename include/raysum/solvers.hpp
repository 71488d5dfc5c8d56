// Iterative reconstruction. docs/solvers.md has each method's formula and the arrays that it holds.
#pragma once

#include <algorithm>
#include <functional>
#include <limits>
#include <string>
#include <variant>
#include <vector>

#include "raysum/array_view.hpp"
#include "raysum/projector.hpp"

namespace raysum {

/// One number for every element, or an array that broadcasts to the volume or the projections as in NumPy.
using NumberOrArray = std::variant<double, InputView>;

/// Where a run stands.
struct SolverResult {
  int iterations = 0;  ///< The number that this call has done.

  /// For each member of the batch, in C order: the root of the sum of `data_weights (A x - b)^2`. `sart` and `osem`
  /// take each subset's share of it just before they visit that subset.
  std::vector<double> residuals;
};

/// What a callback sees after an iteration.
struct SolverProgress : SolverResult {
  /// Copies the present volume to a host array of the output's shape. Valid during the callback.
  std::function<void(const OutputView&)> copy_volume;
};

/// What `cgls` needs, beside its volume, to go on where a run has ended. A new one is empty. It is a plain value in the
/// host's memory, and takes as much of that as the volume and the projections together.
struct CglsState {
  std::vector<float> direction{};           ///< The search direction p, a contiguous batch of volumes.
  std::vector<float> weighted_residual{};   ///< `data_weights (b - A x)`, a contiguous batch of projections.
  std::vector<double> squared_gradients{};  ///< For each member, the squared norm of the gradient that p was made from.
  std::vector<double> residuals{};          ///< As in `SolverResult`.
};

/// A method refuses an option that it cannot honour, unless that has its default.
struct SolverOptions {
  int iterations = 0;  ///< Required.

  /// The first volume, which may be the output itself. With the default, `osem` starts from a constant that matches the
  /// data.
  NumberOrArray start = 0.0;

  double relaxation = 1;  ///< Between 0 and 2 in `sirt` and `sart`, and up to 1 in `osem`.

  /// Bounds on the voxels. Not for `cgls`.
  NumberOrArray min = -std::numeric_limits<double>::infinity();
  NumberOrArray max = std::numeric_limits<double>::infinity();

  /// From 0 to 1: a factor on each voxel's steps. Where it is 0, the voxel keeps its start value.
  NumberOrArray volume_mask = 1.0;

  /// The weight of each measurement. Where it is 0, the measurement is ignored and may be a NaN.
  NumberOrArray data_weights = 1.0;

  /// A member of the batch stops once its residual is at most this share of that of an empty volume. In `tv`, once an
  /// iteration changes it by at most this share of its norm. 0 never stops.
  double tolerance = 0;

  /// For `sart` and `osem`. Subset s has views s, s + subsets, and so on. 0 means 10, or one for each view if fewer.
  int subsets = 0;

  /// Runs after each iteration, in the calling thread. Returning true ends the run.
  std::function<bool(const SolverProgress&)> callback{};

  /// Runs several times a second in the calling thread, also within a long iteration, so that it can throw.
  /// An exception from here or from `callback` passes through, and leaves any values in the output.
  std::function<void()> poll{};

  Stream stream = nullptr;  ///< With device arrays, the run follows this stream. It is complete on return.

  /// A folder for the work arrays that would otherwise lie in the host's memory. No file is left there.
  std::string scratch{};

  /// The interpolating back projection in place of the adjoint, as ASTRA's GPU solvers have it. Not for `tv`.
  bool interpolate = false;

  /// For `sart` and `osem`: the subsets that an iteration visits, in turn. It may repeat or omit some.
  std::vector<Index> order{};

  /// For `cgls`, which leaves its state here. A later call that is given this state, the resulting volume as `start`,
  /// and otherwise the same problem, gives the bits of one longer run. With an empty state or a `start` of the number
  /// 0, the run begins afresh.
  CglsState* resume = nullptr;
};

/// The simultaneous iterative reconstruction technique.
RAYSUM_API SolverResult sirt(const Projector& projector, const InputView& projections, const OutputView& volume,
                             const SolverOptions& options);

/// The update of `sirt`, for one subset of the views after another. An iteration visits them all.
RAYSUM_API SolverResult sart(const Projector& projector, const InputView& projections, const OutputView& volume,
                             const SolverOptions& options);

/// Conjugate gradients for the least squares.
RAYSUM_API SolverResult cgls(const Projector& projector, const InputView& projections, const OutputView& volume,
                             const SolverOptions& options);

/// Expectation maximisation with ordered subsets, for data and volumes without negative values.
RAYSUM_API SolverResult osem(const Projector& projector, const InputView& projections, const OutputView& volume,
                             const SolverOptions& options);

/// Minimises `|A x - b|^2 / 2 + weight * sum of |gradient of x|`, with forward differences per unit length.
RAYSUM_API SolverResult tv(const Projector& projector, const InputView& projections, const OutputView& volume,
                           double weight, const SolverOptions& options);

namespace detail {

inline Index subset_count(const SolverOptions& options, Index views) {
  constexpr Index kDefaultSubsets = 10;
  return options.subsets > 0 ? options.subsets : std::min(kDefaultSubsets, views);
}

/// A solver as the Python module and the MATLAB gateway call it. It may have one parameter of its own, a number.
struct NamedSolver {
  using Plain = SolverResult(const Projector&, const InputView&, const OutputView&, const SolverOptions&);
  using WithParameter = SolverResult(const Projector&, const InputView&, const OutputView&, double,
                                     const SolverOptions&);

  const char* name;
  std::variant<Plain*, WithParameter*> function;
  const char* parameter = nullptr;

  SolverResult operator()(const Projector& projector, const InputView& projections, const OutputView& volume,
                          double value, const SolverOptions& options) const {
    if (parameter == nullptr) return std::get<Plain*>(function)(projector, projections, volume, options);
    return std::get<WithParameter*>(function)(projector, projections, volume, value, options);
  }
};

/// Both bindings find the solvers here, so neither needs a line of C++ for a new one.
inline constexpr NamedSolver kNamedSolvers[] = {
    {"sirt", &sirt}, {"sart", &sart}, {"cgls", &cgls}, {"osem", &osem}, {"tv", &tv, "weight"},
};

}  // namespace detail

struct NormOptions {
  double tolerance = 1e-5;       ///< The estimate rises; it is returned once a step adds less than this share.
  std::function<void()> poll{};  ///< As in `SolverOptions`.
};

/// The largest singular value of the forward projection, by the Lanczos method.
RAYSUM_API double spectral_norm(const Projector& projector, const NormOptions& options = {});

}  // namespace raysum
