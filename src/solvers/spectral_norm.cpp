// The largest singular value of A, by the Golub-Kahan form of the Lanczos method. It starts from a constant volume,
// which is never orthogonal to the first singular vector of a matrix without negative entries.
#include <algorithm>
#include <cmath>

#include "src/solvers/problem.hpp"
#include "src/support/message.hpp"

namespace raysum {

using namespace detail;

namespace {

constexpr int kMostProjections = 400;

// The largest eigenvalue of the matrix with a zero diagonal and these entries beside it, by bisection.
double largest_eigenvalue(const std::vector<double>& entries) {
  double low = std::ranges::max(entries);
  double high = 2 * low;
  for (int step = 0; step < 50; ++step) {
    const double middle = 0.5 * (low + high);
    double pivot = middle;
    for (std::size_t k = 0; k < entries.size() && pivot > 0; ++k) pivot = middle - entries[k] * (entries[k] / pivot);
    (pivot > 0 ? high : low) = middle;
  }
  return low;
}

// The unit vectors v[k] are volumes and projections in turn. e[k] are the entries of the bidiagonal matrix.
double estimate(SolverWorkspace& workspace, const LinearOperator& a, const WorkArrays& arrays, double tolerance) {
  const Output vectors[2] = {arrays.volume(1), arrays.projections(1)};
  const Output images[2] = {arrays.volume(1), arrays.projections(1)};
  workspace.run(Combine{.over = vectors[0], .a = 1}, {1 / std::sqrt(static_cast<double>(arrays.all_voxels()))});
  std::vector<double> entries;
  double norm = 0;
  for (int step = 0; step < kMostProjections; ++step) {
    const Input from = vectors[step % 2].read_only();
    const Output& to = vectors[1 - step % 2];
    const Output& image = images[1 - step % 2];
    // w = A v[k] - e[k - 1] v[k - 1], with A' in place of A for odd k
    step % 2 == 0 ? a.forward(from, image) : a.adjoint(from, image);
    if (step > 0) workspace.run(Combine{.over = image, .a = image, .b = to}, {1}, {-entries.back()});
    // e[k] = |w|
    entries.push_back(std::sqrt(workspace.sum(Products{.over = image.read_only(), .a = image}).front()));
    const double before = std::exchange(norm, largest_eigenvalue(entries));
    if (entries.back() == 0 || (step > 2 && norm - before <= tolerance * norm)) break;
    // v[k + 1] = w / e[k]
    workspace.run(Combine{.over = to, .a = image}, {1 / entries.back()});
    workspace.queue().pause();
  }
  return norm;
}

}  // namespace

double spectral_norm(const Projector& projector, const NormOptions& options) {
  return reporting_memory([&] {
    if (!(options.tolerance > 0 && options.tolerance < 1))
      refuse_argument("tolerance", "is ", options.tolerance, ", but must be between 0 and 1.");
    const Operator& a = Operator::of(projector);
    if (a.ranks() != nullptr)
      a.ranks()->require_same("the call or its tolerance",
                              {-1, options.tolerance, static_cast<double>(a.scan().views())});
    SolverWorkspace workspace(a, DeviceChoice(a.options()),
                              {.arrays = {.volumes = 2, .projections = 2}, .poll = options.poll});
    const double norm =
        estimate(workspace, {a.shared_geometry(), workspace}, WorkArrays(workspace, a), options.tolerance);
    workspace.queue().finish(/*wait=*/true);
    return norm;
  });
}

}  // namespace raysum
