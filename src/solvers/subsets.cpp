// The methods that scale a back projection by its column sums: SIRT, and with ordered subsets SART and OSEM.
#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <set>

#include "src/solvers/solve.hpp"

namespace raysum {

using namespace detail;

namespace {

// A ray that has less than this share of a voxel in the grid is left out: dividing by that would amplify rounding.
constexpr double kLeastRowSum = 1e-4;

// The volume, its update and the column sums; the model and the row sums, or for OSEM the room for its start.
constexpr Holdings kHoldings{3, 2};

// Steps near the golden section of `count` that reach every subset, so that successive ones lie far apart.
std::vector<Index> golden_order(Index count) {
  auto stride = static_cast<Index>(std::lround(0.382 * static_cast<double>(count)));
  while (std::gcd(stride, count) != 1) ++stride;
  std::vector<Index> order(count);
  for (Index place = 0; place < count; ++place) order[place] = place * stride % count;
  return order;
}

struct Subset {
  Views views;
  std::unique_ptr<LinearOperator> a;
  Data data;
  Output projections;  // the same memory for all
  Output columns;      // likewise, unless they are kept
};

class Subsets {
 public:
  Subsets(const Problem& problem, Index count, const SolverOptions& options)
      : problem_(problem),
        back_(problem.make.volume(problem.members())),
        order_(options.order.empty() ? golden_order(count) : options.order) {
    const WorkArrays& make = problem.make;
    const Index members = problem.data.weights.members();
    const std::set<Index> visited(order_.begin(), order_.end());
    const bool revisits = options.iterations > 1 || order_.size() > visited.size();
    keeps_columns_ =
        visited.size() == 1 || (revisits && problem.bench.can_spare(std::ssize(visited) * members * make.voxels()));
    const Output room = make.projections(problem.members(), ceil_div(make.views(), count));
    for (const Index index : visited) {
      const Views views{index, count, ceil_div(make.views() - index, count)};
      Subset subset{views,
                    problem.a.subset(views),
                    {views.of(problem.data.values), views.of(problem.data.weights)},
                    Views{0, 1, views.count}.of(room),
                    keeps_columns_ || all_.empty() ? make.volume(members) : first().columns};
      if (keeps_columns_) find_columns(subset);
      all_.emplace(index, std::move(subset));
    }
  }

  [[nodiscard]] const Output& spare_volume() const { return back_; }
  [[nodiscard]] const Subset& first() const { return all_.begin()->second; }

  // Moves the volume by the back projection of what the subset's projections hold.
  void update(const Subset& subset, double relaxation, bool multiplies) const {
    subset.a->adjoint(subset.projections.read_only(), back_);
    if (!keeps_columns_) find_columns(subset);
    problem_.bench.run(Update{problem_.x, back_, subset.columns, problem_.constraints, multiplies},
                       problem_.progress.steps(relaxation));
  }

  // `compare(subset)` is the step that turns its model into what is projected back. Returns the squared residuals.
  template <class Compare>
  std::vector<Sums> visit_all(double relaxation, bool multiplies, Compare compare) const {
    std::vector<Sums> residuals(problem_.members());
    for (const Index index : order_) {
      const Subset& subset = all_.at(index);
      subset.a->forward(problem_.x.read_only(), subset.projections);
      const std::vector<Sums> shares = compare(subset);
      for (std::size_t member = 0; member < shares.size(); ++member) residuals[member] += shares[member];
      update(subset, relaxation, multiplies);
    }
    return residuals;
  }

 private:
  void find_columns(const Subset& subset) const {
    problem_.column_sums(*subset.a, subset.data.weights, subset.projections, subset.columns);
  }

  const Problem& problem_;
  Output back_;
  std::vector<Index> order_;
  bool keeps_columns_ = false;
  std::map<Index, Subset> all_;
};

std::vector<Sums> scaled_misfit(const Problem& problem, const Subset& subset, const Field& model, const Field& rows) {
  return problem.bench.run(Misfit{subset.projections, model, subset.data, subset.views.of(rows)},
                           {{kLeastRowSum * problem.make.unit()}});
}

// The constant whose projections have the weighted sum of the data, in the voxels that some ray meets.
void start_level(const Problem& problem, const Output& columns) {
  Workbench& bench = problem.bench;
  const Output room = problem.make.projections(problem.members());
  const Data& data = problem.data;
  problem.column_sums(problem.a, data.weights, room, columns);
  bench.run(WherePositive{problem.x, problem.constraints.mask, columns}, {{1}});
  const std::vector<Sums> of_ones = bench.run(Products{problem.x.read_only(), problem.x, columns}, {});
  const std::vector<Sums> of_data = bench.run(Products{room.read_only(), data.values, data.weights, data.weights}, {});
  std::vector<Factors> levels(of_data.size());
  for (std::size_t member = 0; member < levels.size(); ++member)
    levels[member].first = of_ones[member].second > 0 ? of_data[member].second / of_ones[member].second : 0;
  bench.run(Combine{problem.x, problem.x}, levels);
}

}  // namespace

// x += C A' R (b - A x), with R and C the inverse row and column sums.
SolverResult sirt(const Projector& projector, const InputView& projections, const OutputView& volume,
                  const SolverOptions& options) {
  return solve({.name = "sirt", .holdings = kHoldings, .most_relaxation = 2}, projector, projections, volume, options,
               [&](Problem& problem) {
                 const Subsets subsets(problem, 1, options);
                 const Subset& all = subsets.first();
                 const Field rows = problem.row_sums(subsets.spare_volume());
                 scaled_misfit(problem, all, problem.first_model(all.projections), rows);
                 do {
                   subsets.update(all, options.relaxation, /*multiplies=*/false);
                   all.a->forward(problem.x.read_only(), all.projections);
                 } while (problem.progress.next(scaled_misfit(problem, all, all.projections, rows)));
               });
}

SolverResult sart(const Projector& projector, const InputView& projections, const OutputView& volume,
                  const SolverOptions& options) {
  return solve({.name = "sart", .holdings = kHoldings, .most_relaxation = 2, .has_subsets = true}, projector,
               projections, volume, options, [&](Problem& problem) {
                 const Subsets subsets(problem, subset_count(options, problem.make.views()), options);
                 const Field rows = problem.row_sums(subsets.spare_volume());
                 const auto compare = [&](const Subset& subset) {
                   return scaled_misfit(problem, subset, subset.projections, rows);
                 };
                 while (problem.progress.next(subsets.visit_all(options.relaxation, /*multiplies=*/false, compare))) {
                 }
               });
}

// x *= C A' (b / A x).
SolverResult osem(const Projector& projector, const InputView& projections, const OutputView& volume,
                  const SolverOptions& options) {
  const Method method{
      .name = "osem", .holdings = kHoldings, .most_relaxation = 1, .has_subsets = true, .is_positive = true};
  return solve(method, projector, projections, volume, options, [&](Problem& problem) {
    const Subsets subsets(problem, subset_count(options, problem.make.views()), options);
    if (problem.starts_empty)
      start_level(problem, first_members(subsets.spare_volume(), problem.data.weights.members()));
    const auto compare = [&](const Subset& subset) {
      return problem.bench.run(Ratio{subset.projections, subset.data}, {});
    };
    while (problem.progress.next(subsets.visit_all(options.relaxation, /*multiplies=*/true, compare))) {
    }
  });
}

}  // namespace raysum
