// Total variation by the primal-dual method of Chambolle and Pock, with diagonal steps from the row and column sums.
//
// It minimises (A x - b)' W (A x - b) / 2 + weight sum |D x|, where D takes forward differences per unit length.
// p is the dual variable of the data and q, the flux, that of D x. R and C are one over the row and the column sums,
// and L is the typical length of a ray in the grid.
#include <algorithm>
#include <cmath>

#include "src/solvers/solve.hpp"
#include "src/support/message.hpp"

namespace raysum {

using namespace detail;

namespace {

// The factor s on the step of p, which damps the iteration. It shrinks like that of Nesterov's method, while the step
// of x grows. Once it has reached its floor the steps are constant, which is what the proof of convergence needs.
double damping(int iteration) { return std::max(3. / (iteration + 3), 0.005); }

// A difference of a typical voxel value between two neighbours moves the flux by this much in a step.
constexpr double kFluxStep = 2;

// In the divisor of the step of x, the flux's term is at most this many times the mean of the data's. Otherwise a large
// weight would hold back the mean of x, which only the data can move.
constexpr double kMostFluxTerm = 10;

class TotalVariation {
 public:
  TotalVariation(Problem& problem, double weight)
      : problem_(problem),
        workspace_(problem.workspace),
        weight_(weight),
        back_projection_(problem.arrays.volume(problem.members())),
        previous_z_(zeroed(problem.arrays.volume(problem.members()))),
        column_sums_(problem.arrays.volume(problem.data.weights.members())),
        projected_(problem.arrays.projections(problem.members())),
        p_(zeroed(problem.arrays.projections(problem.members()))),
        row_sums_(problem.row_sums(back_projection_)) {
    problem.column_sums(problem.a, problem.data.weights, projected_, column_sums_);
    for (int axis = 0; axis < 3; ++axis) {
      if (problem.arrays.grid_shape()[axis] == 1) continue;
      q_.parts[axis] = zeroed(problem.arrays.volume(problem.members()));
      q_.per_length[axis] = 1 / problem.arrays.voxel_size()[axis];
      squared_norm_of_d_ += 4 * q_.per_length[axis] * q_.per_length[axis];
    }
    choose_steps();
    problem.raise_row_sums(row_sums_);
    problem.raise_column_sums(column_sums_);
  }

  void iterate() {
    const Output& x = problem_.x;
    update_p(problem_.project_start(projected_), 0);
    for (int iteration = 0;; ++iteration) {
      // q += t D x, shortened to a length of at most 1
      workspace_.run(GradientDual{.over = x.read_only(), .flux = q_, .beyond = workspace_.halo(x.read_only(), 1)},
                     flux_steps_);

      // z = A' p + weight D' q
      // x = clip(x - (2 z - previous z) / (s L / C + t weight |D|^2))
      problem_.a.adjoint(p_.read_only(), back_projection_);
      const auto [squared_changes, squared_volumes] =
          workspace_.run(Primal{.over = x,
                                .last = previous_z_,
                                .back = back_projection_,
                                .column_sums = column_sums_,
                                .flux = q_,
                                .weight = weight_,
                                .constraints = problem_.constraints,
                                .ahead = flux_halo()},
                         data_steps(iteration), flux_terms_, problem_.progress.where_active(1));

      problem_.a.forward(x.read_only(), projected_);
      if (!problem_.progress.next(update_p(projected_, iteration + 1), squared_changes, squared_volumes)) return;
    }
  }

 private:
  [[nodiscard]] Output zeroed(const Output& array) const {
    workspace_.run(Combine{.over = array, .a = 0});
    return array;
  }

  // With l = A 1: L = l' W l / sum(W l), a typical voxel value is |b| / |l|, and t = kFluxStep unit / that value.
  void choose_steps() {
    const Field& weights = problem_.data.weights;
    const double unit = problem_.arrays.unit();
    const auto [squared_lengths, lengths] =
        workspace_.run(Products{.over = projected_.read_only(), .a = row_sums_, .b = weights, .weights = weights});
    for (Index member = 0; member < problem_.members(); ++member) {
      const double squares = squared_lengths[member];
      ray_lengths_.push_back(lengths[member] > 0 ? squares / lengths[member] : unit);
      const double typical = squares > 0 ? problem_.progress.data_norm(member) / std::sqrt(squares) : 0;
      const double step = kFluxStep * unit / (typical > 0 ? typical : 1 / unit);
      const double most_term = kMostFluxTerm * squares / static_cast<double>(problem_.arrays.all_voxels());
      const double term = weight_ * squared_norm_of_d_ * step;
      flux_steps_.push_back(most_term > 0 && term > most_term ? step * most_term / term : step);
      flux_terms_.push_back(weight_ * flux_steps_.back() * squared_norm_of_d_);
    }
  }

  // s L
  [[nodiscard]] Scalars data_steps(int iteration) const {
    Scalars steps = ray_lengths_;
    for (double& step : steps) step *= damping(iteration);
    return steps;
  }

  // p = (p + s L R W (A x - b)) / (1 + s L R). Returns the squared residuals.
  Scalars update_p(const Field& projected, int iteration) {
    return workspace_.sum(DataDual{.over = p_, .model = projected, .data = problem_.data, .row_sums = row_sums_},
                          data_steps(iteration));
  }

  // The last slice of the preceding rank's flux, which D' needs.
  [[nodiscard]] Halo flux_halo() const {
    const int axis = workspace_.split_axis();
    return axis == 0 ? Halo{} : workspace_.halo(q_.parts[axis - 1].read_only(), -1);
  }

  Problem& problem_;
  SolverWorkspace& workspace_;
  double weight_;
  Output back_projection_, previous_z_, column_sums_, projected_, p_, row_sums_;
  Flux q_{};
  double squared_norm_of_d_ = 0;  // an upper bound on |D|^2
  Scalars ray_lengths_;           // L
  Scalars flux_steps_;            // t
  Scalars flux_terms_;            // t weight |D|^2
};

}  // namespace

SolverResult tv(const Projector& projector, const InputView& projections, const OutputView& volume, double weight,
                const SolverOptions& options) {
  if (!(weight >= 0 && std::isfinite(weight)))
    refuse_argument("weight", "is ", weight, ", but must be finite and not negative.");
  const SolverTraits traits{
      .name = "tv", .arrays = {.volumes = 7, .projections = 3}, .can_interpolate = false, .parameter = weight};
  return solve(traits, projector, projections, volume, options,
               [&](Problem& problem) { TotalVariation(problem, weight).iterate(); });
}

}  // namespace raysum
