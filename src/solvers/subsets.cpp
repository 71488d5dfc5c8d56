#include "src/solvers/subsets.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "src/geometry/ray_spacing.hpp"
#include "src/geometry/slice_stack.hpp"

namespace raysum::detail {
namespace {

// A ray that has less than this share of a voxel in the grid is left out: dividing by that would amplify rounding.
constexpr double kLeastRowSum = 1e-4;

// With negative entries in A, the largest eigenvalue of C A' R A is not 1, but up to about 1.3 where all rays graze a
// rim. Its product with the relaxation must stay under 2.
constexpr double kMostRelaxationWithLobes = 1.5;

// In voxels. In trials, subsets with their own column sums diverged in beams of up to 3.
constexpr double kThinBeam = 5;

// Whether most voxels that a view reaches lie on a rim of its beam, and other views pass through their middles.
bool has_thin_beam(const Geometry& geometry) {
  const double thinnest_side = std::ranges::min(geometry.size);
  return thinnest_side > 1 && beam_thickness(geometry) < std::min(kThinBeam, thinnest_side) &&
         !as_slice_stack(geometry, Operation::forward);
}

// Steps near the golden section of `count` that reach every subset, so that successive ones lie far apart.
std::vector<Index> golden_order(Index count) {
  auto stride = static_cast<Index>(std::lround(0.382 * static_cast<double>(count)));
  while (std::gcd(stride, count) != 1) ++stride;
  std::vector<Index> order(count);
  for (Index place = 0; place < count; ++place) order[place] = place * stride % count;
  return order;
}

}  // namespace

Subsets::Subsets(const Problem& problem, Index count, const SolverOptions& options, UpdateRule rule)
    : problem_(problem),
      relaxation_(problem.a.has_negative_entries() ? std::min(options.relaxation, kMostRelaxationWithLobes)
                                                   : options.relaxation),
      rule_(rule),
      back_projection_(problem.arrays.volume(problem.members())),
      order_(options.order.empty() ? golden_order(count) : options.order) {
  const WorkArrays& arrays = problem.arrays;
  const Index members = problem.data.weights.members();
  const std::set<Index> visited(order_.begin(), order_.end());
  const bool revisits = options.iterations > 1 || order_.size() > visited.size();
  // With its own column sums, a subset gives a full step to voxels that it only grazes. Where those are many, or A has
  // negative entries, additive steps then diverge.
  const bool takes_largest = rule == UpdateRule::additive &&
                             (problem.a.has_negative_entries() || (count > 1 && has_thin_beam(problem.a.geometry())));
  const bool each_keeps_its_own =
      !takes_largest &&
      (visited.size() == 1 ||
       (revisits && problem.workspace.can_spare(std::ssize(visited) * members * arrays.own_voxels())));
  keeps_column_sums_ = takes_largest || each_keeps_its_own;
  const Output buffer = arrays.projections(problem.members(), ceil_div(arrays.views(), count));
  for (const Index index : visited) {
    const Views views{.first = index, .step = count, .count = ceil_div(arrays.views() - index, count)};
    Subset subset{.views = views,
                  .a = problem.a.subset(views),
                  .data = {.values = views.of(problem.data.values), .weights = views.of(problem.data.weights)},
                  .projections = Views{.first = 0, .step = 1, .count = views.count}.of(buffer),
                  .column_sums = each_keeps_its_own || all_.empty() ? arrays.volume(members) : first().column_sums};
    if (takes_largest) {
      subset.gain = static_cast<double>(buffer.shape[1]) / static_cast<double>(views.count);
      const Output own = back_projection_.members(0, members);
      problem.column_sums(subset.a, subset.data.weights, subset.projections, own);
      problem.drop_signs(own);
      if (all_.empty()) problem.workspace.run(Combine{.over = subset.column_sums, .a = 0});
      problem.workspace.run(AtLeast{.over = subset.column_sums, .a = own}, {subset.gain});
    } else if (keeps_column_sums_ || problem.a.has_negative_entries()) {
      find_column_sums(subset);
    }
    const Scalars least = problem.least_column_sum(subset.column_sums);
    least_column_sums_.resize(least.size());
    for (std::size_t m = 0; m < least.size(); ++m) least_column_sums_[m] = std::max(least_column_sums_[m], least[m]);
    all_.emplace(index, std::move(subset));
  }
}

void Subsets::update(const Subset& subset) const {
  subset.a.adjoint(subset.projections.read_only(), back_projection_);
  if (!keeps_column_sums_) find_column_sums(subset);
  problem_.workspace.run(Update{.over = problem_.x,
                                .back = back_projection_,
                                .column_sums = subset.column_sums,
                                .constraints = problem_.constraints,
                                .multiplies = rule_ == UpdateRule::multiplicative},
                         problem_.progress.where_active(relaxation_ * subset.gain), least_column_sums_);
}

Scalars Subsets::sweep(const std::function<Scalars(const Subset&)>& compare) const {
  Scalars squared_residuals(problem_.members());
  for (const Index index : order_) {
    const Subset& subset = all_.at(index);
    subset.a.forward(problem_.x.read_only(), subset.projections);
    const Scalars shares = compare(subset);
    for (std::size_t member = 0; member < shares.size(); ++member) squared_residuals[member] += shares[member];
    update(subset);
  }
  return squared_residuals;
}

void Subsets::find_column_sums(const Subset& subset) const {
  problem_.column_sums(subset.a, subset.data.weights, subset.projections, subset.column_sums);
}

Scalars normalized_residual(const Problem& problem, const Subset& subset, const Field& projected,
                            const Field& row_sums) {
  return problem.workspace.sum(
      Misfit{
          .over = subset.projections, .model = projected, .data = subset.data, .row_sums = subset.views.of(row_sums)},
      {kLeastRowSum * problem.arrays.unit()});
}

}  // namespace raysum::detail
