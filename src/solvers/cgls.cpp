// Conjugate gradients for the least squares (CGLS), which minimise (b - A x)' W (b - A x).
#include "src/solvers/solve.hpp"
#include "src/support/message.hpp"

namespace raysum {

using namespace detail;

namespace {

double quotient(double a, double b) { return b > 0 ? a / b : 0; }

class Cgls {
 public:
  Cgls(Problem& problem, bool has_exact_adjoint)
      : problem_(problem),
        workspace_(problem.workspace),
        has_exact_adjoint_(has_exact_adjoint),
        r_(problem.arrays.projections(problem.members())),
        q_(problem.arrays.projections(problem.members())),
        s_(problem.arrays.volume(problem.members())),
        p_(problem.arrays.volume(problem.members())),
        gamma_(problem.members()) {}

  // r = W (b - A x)
  void start() { workspace_.run(Misfit{.over = r_, .model = problem_.project_start(r_), .data = problem_.data}); }

  void resume(const CglsState& state) {
    if (std::ssize(state.direction) != p_.size() || std::ssize(state.weighted_residual) != r_.size() ||
        state.squared_gradients.size() != gamma_.size() || state.residuals.size() != gamma_.size())
      refuse_argument("resume", "is from a run with other shapes, but must be empty or from a run on this problem.");
    workspace_.queue().upload(contiguous(state.direction.data(), p_.shape), p_.data);
    workspace_.queue().upload(contiguous(state.weighted_residual.data(), r_.shape), r_.data);
    gamma_ = state.squared_gradients;
    problem_.progress.resume(state.residuals);
    has_direction_ = true;
  }

  [[nodiscard]] CglsState state() const {
    CglsState state{.direction = std::vector<float>(p_.size()),
                    .weighted_residual = std::vector<float>(r_.size()),
                    .squared_gradients = gamma_,
                    .residuals = problem_.progress.result().residuals};
    workspace_.queue().download(p_.data, contiguous(state.direction.data(), p_.shape));
    workspace_.queue().download(r_.data, contiguous(state.weighted_residual.data(), r_.shape));
    return state;
  }

  // One iteration. Returns the squared residuals after it.
  Scalars step() {
    const Field& mask = problem_.constraints.mask;
    const Field& weights = problem_.data.weights;
    const Index members = problem_.members();
    const double c = 1 / problem_.arrays.unit() / problem_.arrays.unit();  // keeps p within float32 in any length unit

    // s = A' r, gamma = s' M s
    problem_.a.adjoint(r_.read_only(), s_);
    const Scalars gamma = workspace_.sum(Products{.over = s_.read_only(), .a = s_, .weights = mask});

    // p = c M s + beta p, with beta = gamma / previous gamma
    Scalars beta(members);
    for (Index m = 0; m < members; ++m) beta[m] = quotient(gamma[m], gamma_[m]);
    workspace_.run(Combine{.over = p_, .a = s_, .b = has_direction_ ? Field(p_) : Field(), .scale = mask}, {c}, beta);
    gamma_ = gamma;
    has_direction_ = true;

    // q = A p, alpha = q' r / q' W q
    // That alpha minimises the residual along p. It equals the textbook's c gamma / q' W q until rounding sets in, and
    // then keeps the residual from rising. Without the exact adjoint the two differ, and the textbook's is taken.
    problem_.a.forward(p_.read_only(), q_);
    const auto [q_w_q, q_r] = workspace_.run(Products{.over = q_.read_only(), .a = q_, .b = r_, .weights = weights});
    Scalars alpha(members);
    for (Index m = 0; m < members; ++m)
      alpha[m] = problem_.progress.is_active(m) ? quotient(has_exact_adjoint_ ? q_r[m] : c * gamma[m], q_w_q[m]) : 0;

    // x += alpha p, r -= alpha W q
    workspace_.run(Combine{.over = problem_.x, .a = p_, .b = problem_.x}, alpha, {1});
    return workspace_.sum(ReduceMisfit{.over = r_, .change = q_, .weights = weights}, alpha);
  }

 private:
  Problem& problem_;
  SolverWorkspace& workspace_;
  bool has_exact_adjoint_;
  Output r_, q_, s_, p_;
  Scalars gamma_;
  bool has_direction_ = false;
};

}  // namespace

SolverResult cgls(const Projector& projector, const InputView& projections, const OutputView& volume,
                  const SolverOptions& options) {
  const bool has_state = options.resume != nullptr && !options.resume->direction.empty();
  const SolverTraits traits{.name = "cgls",
                            .arrays = {.volumes = 3, .projections = 2},
                            .has_bounds = false,
                            .can_resume = true,
                            .parameter = has_state ? 1. : 0.};
  return solve(traits, projector, projections, volume, options, [&](Problem& problem) {
    Cgls solver(problem, !options.interpolate);
    has_state && !problem.starts_from_zero ? solver.resume(*options.resume) : solver.start();
    for (bool goes_on = problem.progress.any_is_active(); goes_on;) goes_on = problem.progress.next(solver.step());
    if (options.resume != nullptr) *options.resume = solver.state();
  });
}

}  // namespace raysum
