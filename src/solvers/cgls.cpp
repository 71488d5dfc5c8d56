#include "src/solvers/solve.hpp"

namespace raysum {

using namespace detail;

namespace {

double quotient(double a, double b) { return b > 0 ? a / b : 0; }

// With W the weights and M the mask: r = W (b - A x), s = A' r, p = M s + beta p, x += alpha p.
// alpha minimises the residual along p. That is the usual step until rounding sets in, and then keeps it from rising.
// With a back projection that is not the adjoint the two differ, and the usual one is taken.
void iterate(Problem& problem, bool is_adjoint) {
  Workbench& bench = problem.bench;
  const Index members = problem.members();
  const Output r = problem.make.projections(members);
  const Output q = problem.make.projections(members);
  const Output s = problem.make.volume(members);
  const Output p = problem.make.volume(members);
  const Field& mask = problem.constraints.mask;
  const Field& weights = problem.data.weights;
  const double to_volume = 1 / problem.make.unit() / problem.make.unit();  // so that p fits float32 in any unit

  bench.run(Misfit{r, problem.first_model(r), problem.data}, {});
  std::vector<Sums> last_slopes(members);
  std::vector<Factors> factors(members);
  do {
    problem.a.adjoint(r.read_only(), s);
    const std::vector<Sums> slopes = bench.run(Products{s.read_only(), s, {}, mask}, {});
    for (Index m = 0; m < members; ++m) factors[m] = {to_volume, quotient(slopes[m].first, last_slopes[m].first)};
    bench.run(Combine{p, s, problem.progress.result().iterations == 0 ? Field() : p, mask}, factors);
    last_slopes = slopes;

    problem.a.forward(p.read_only(), q);
    const std::vector<Sums> along = bench.run(Products{q.read_only(), q, r, weights}, {});
    for (Index m = 0; m < members; ++m) {
      const double descent = is_adjoint ? along[m].second : to_volume * slopes[m].first;
      factors[m] = {problem.progress.is_active(m) ? quotient(descent, along[m].first) : 0, 1};
    }
    bench.run(Combine{problem.x, p, problem.x}, factors);
  } while (problem.progress.next(bench.run(ReduceMisfit{r, q, weights}, factors)));
}

}  // namespace

SolverResult cgls(const Projector& projector, const InputView& projections, const OutputView& volume,
                  const SolverOptions& options) {
  return solve({.name = "cgls", .holdings = {3, 2}, .has_bounds = false}, projector, projections, volume, options,
               [&](Problem& problem) { iterate(problem, !options.interpolate); });
}

}  // namespace raysum
