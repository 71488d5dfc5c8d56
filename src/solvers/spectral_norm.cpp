// The Golub-Kahan form of the Lanczos method. It starts from ones, which a matrix without negative entries cannot have
// at right angles to its first singular vector.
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

double estimate(Workbench& bench, LinearOperator& a, const WorkArrays& make, double tolerance) {
  const Output vectors[2] = {make.volume(1), make.projections(1)};
  const Output images[2] = {make.volume(1), make.projections(1)};
  const auto [slices, rows, cols] = make.grid_shape();
  bench.run(Combine{vectors[0], 1}, {{1 / std::sqrt(static_cast<double>(slices * rows * cols))}});
  std::vector<double> entries;
  double norm = 0;
  for (int step = 0; step < kMostProjections; ++step) {
    const Input from = vectors[step % 2].read_only();
    const Output& to = vectors[1 - step % 2];
    const Output& image = images[1 - step % 2];
    step % 2 == 0 ? a.forward(from, image) : a.adjoint(from, image);
    if (step > 0) bench.run(Combine{image, image, to}, {{1, -entries.back()}});
    entries.push_back(std::sqrt(bench.run(Products{image.read_only(), image}, {}).front().first));
    const double before = std::exchange(norm, largest_eigenvalue(entries));
    if (entries.back() == 0 || (step > 2 && norm - before <= tolerance * norm)) break;
    bench.run(Combine{to, image}, {{1 / entries.back()}});
    bench.job().pause();
  }
  return norm;
}

}  // namespace

double spectral_norm(const Projector& projector, const NormOptions& options) {
  return reporting_memory([&] {
    if (!(options.tolerance > 0 && options.tolerance < 1))
      refuse_argument("tolerance", "is ", options.tolerance, ", but must be between 0 and 1.");
    const Operator& a = Operator::of(projector);
    if (a.team() != nullptr)
      a.team()->require_same("the call or its tolerance",
                             {-1, options.tolerance, static_cast<double>(a.scan().views())});
    Workbench bench(a, Placement(a.options()), {.holdings = {2, 2}, .poll = options.poll});
    const double norm = estimate(bench, *as_linear_operator(a, bench), WorkArrays(bench, a), options.tolerance);
    bench.job().finish(/*wait=*/true);
    return norm;
  });
}

}  // namespace raysum
