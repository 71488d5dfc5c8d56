// Total variation by the primal-dual method of Chambolle and Pock, with diagonal steps from the row and column sums.
#include <algorithm>
#include <cmath>

#include "src/solvers/solve.hpp"
#include "src/support/message.hpp"

namespace raysum {

using namespace detail;

namespace {

// The data's dual step damps the iteration. It shrinks like that of Nesterov's method, while the volume's grows. From
// the floor on the steps are constant, which is what the proof of convergence needs.
double damping(int iteration) { return std::max(3. / (iteration + 3), 0.005); }

// A difference of a typical value between two voxels moves the flux by this much in a step.
constexpr double kFluxStep = 2;

// The flux stiffens a voxel by at most this many times what the data does. Else a large weight would keep the mean,
// which only the data can move, from moving.
constexpr double kMostStiffening = 10;

class TotalVariation {
 public:
  TotalVariation(Problem& problem, double weight)
      : problem_(problem),
        bench_(problem.bench),
        weight_(weight),
        back_(problem.make.volume(problem.members())),
        last_(zeroed(problem.make.volume(problem.members()))),
        columns_(problem.make.volume(problem.data.weights.members())),
        model_(problem.make.projections(problem.members())),
        dual_(zeroed(problem.make.projections(problem.members()))),
        rows_(problem.row_sums(back_)) {
    problem.column_sums(problem.a, problem.data.weights, model_, columns_);
    for (int axis = 0; axis < 3; ++axis) {
      if (problem.make.grid_shape()[axis] == 1) continue;
      flux_.parts[axis] = zeroed(problem.make.volume(problem.members()));
      flux_.per_length[axis] = 1 / problem.make.voxel_size()[axis];
      gradient_norm_ += 4 * flux_.per_length[axis] * flux_.per_length[axis];
    }
    const Data& data = problem.data;
    const auto [slices, rows, cols] = problem.make.grid_shape();
    const std::vector<Sums> chords = bench_.run(Products{model_.read_only(), rows_, data.weights, data.weights}, {});
    for (Index member = 0; member < problem.members(); ++member) {
      const auto [squares, sum] = chords[member];
      const double typical = squares > 0 ? problem.progress.empty_residual(member) / std::sqrt(squares) : 0;
      const double unit = problem.make.unit();
      chords_.push_back(sum > 0 ? squares / sum : unit);
      const double step = kFluxStep * unit / (typical > 0 ? typical : 1 / unit);
      const double most = kMostStiffening * squares / static_cast<double>(slices * rows * cols);
      const double stiffening = weight * gradient_norm_ * step;
      flux_steps_.push_back({most > 0 && stiffening > most ? step * most / stiffening : step});
    }
  }

  void iterate() {
    compare(problem_.first_model(model_), 0);
    for (int iteration = 0;; ++iteration) {
      bench_.run(GradientDual{problem_.x.read_only(), flux_, bench_.halo(problem_.x.read_only(), 1)}, flux_steps_);
      problem_.a.adjoint(dual_.read_only(), back_);
      std::vector<Factors> steps = data_steps(iteration);
      for (Index member = 0; member < problem_.members(); ++member) {
        steps[member].second = weight_ * flux_steps_[member].first * gradient_norm_;
        steps[member].third = problem_.progress.is_active(member) ? 1 : 0;
      }
      const std::vector<Sums> changes = bench_.run(
          Primal{problem_.x, last_, back_, columns_, flux_, weight_, problem_.constraints, flux_halo()}, steps);
      problem_.a.forward(problem_.x.read_only(), model_);
      if (!problem_.progress.next(compare(model_, iteration + 1), changes)) return;
    }
  }

 private:
  [[nodiscard]] Output zeroed(const Output& array) const {
    bench_.run(Combine{array, {}}, {});
    return array;
  }

  [[nodiscard]] Halo flux_halo() const {
    const int axis = bench_.shared_axis();
    return axis == 0 ? Halo{} : bench_.halo(flux_.parts[axis - 1].read_only(), -1);
  }

  [[nodiscard]] std::vector<Factors> data_steps(int iteration) const {
    std::vector<Factors> steps(chords_.size());
    for (std::size_t member = 0; member < steps.size(); ++member)
      steps[member].first = damping(iteration) * chords_[member];
    return steps;
  }

  std::vector<Sums> compare(const Field& model, int iteration) {
    return bench_.run(DataDual{dual_, model, problem_.data, rows_}, data_steps(iteration));
  }

  Problem& problem_;
  Workbench& bench_;
  double weight_;
  Output back_, last_, columns_, model_, dual_;
  Field rows_;
  Flux flux_{};
  double gradient_norm_ = 0;    // a bound on its square
  std::vector<double> chords_;  // the typical length of a ray in the grid
  std::vector<Factors> flux_steps_;
};

}  // namespace

SolverResult tv(const Projector& projector, const InputView& projections, const OutputView& volume, double weight,
                const SolverOptions& options) {
  if (!(weight >= 0 && std::isfinite(weight)))
    refuse_argument("weight", "is ", weight, ", but must be finite and not negative.");
  return solve({.name = "tv", .holdings = {7, 3}, .can_interpolate = false, .weight = weight}, projector, projections,
               volume, options, [&](Problem& problem) { TotalVariation(problem, weight).iterate(); });
}

}  // namespace raysum
