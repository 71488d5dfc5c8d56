#include "src/support/fft.hpp"

#include <algorithm>
#include <numbers>
#include <utility>

namespace raysum::detail {
namespace {

constexpr double kTurn = 2 * std::numbers::pi;

// The stages split by these, in ascending order.
std::vector<Index> prime_factors(Index number) {
  std::vector<Index> factors;
  for (Index factor = 2; number > 1; ++factor) {
    for (; number % factor == 0; number /= factor) factors.push_back(factor);
  }
  return factors;
}

// Splits each remainder modulo X^pm - r^p into those modulo X^m - r w^j, for j from 0 to p - 1 and w = exp(2 pi i / p).
// Part j is the sum over k of w^jk r^k times block k. `roots` has r^1 to r^(p - 1) for each modulus.
void split_by_odd_factor(std::span<const Complex> values, std::span<const Complex> roots, Index parts,
                         std::span<Complex> result) {
  const Index moduli = std::ssize(roots) / (parts - 1);
  const Index size = std::ssize(values) / moduli / parts;
  std::vector<Complex> turns(parts);
  for (Index j = 0; j < parts; ++j)
    turns[j] = std::polar(1., kTurn * static_cast<double>(j) / static_cast<double>(parts));
  std::ranges::fill(result, 0);
  for (Index modulus = 0; modulus < moduli; ++modulus) {
    const Index first = modulus * parts * size;
    for (Index k = 0; k < parts; ++k) {
      for (Index i = 0; i < size; ++i) {
        Complex value = values[first + k * size + i];
        if (k > 0) multiply(value, roots[modulus * (parts - 1) + k - 1]);
        for (Index j = 0, turn = 0; j < parts; ++j, turn += turn + k < parts ? k : k - parts) {
          Complex term = value;
          multiply(term, turns[turn]);
          result[first + j * size + i] += term;
        }
      }
    }
  }
}

}  // namespace

std::vector<Complex> fft_roots(Index length, double angle) {
  std::vector<Complex> roots;
  std::vector<double> angles{angle};  // of the constant of each modulus
  for (const Index parts : prime_factors(length)) {
    const auto share = [parts](double whole, Index k) {
      return whole * static_cast<double>(k) / static_cast<double>(parts);
    };
    std::vector<double> next;
    next.reserve(angles.size() * parts);
    for (const double whole : angles) {
      for (Index k = 1; k < parts; ++k) roots.push_back(std::polar(1., share(whole, k)));
      for (Index j = 0; j < parts; ++j) next.push_back(share(whole, 1) + share(kTurn, j));
    }
    angles = std::move(next);
  }
  return roots;
}

void ordered_fft(std::span<Complex> values, std::span<const Complex> roots, std::span<Complex> spectrum) {
  fft(values, roots);
  std::vector<Index> frequencies{0};  // the lowest among the roots of each modulus
  for (const Index parts : prime_factors(std::ssize(values))) {
    const Index moduli = std::ssize(frequencies);
    if (parts > 2) {
      split_by_odd_factor(values, roots.subspan(moduli - 1, moduli * (parts - 1)), parts, spectrum);
      std::ranges::copy(spectrum, values.begin());
    }
    std::vector<Index> next(moduli * parts);
    for (Index modulus = 0; modulus < moduli; ++modulus) {
      for (Index j = 0; j < parts; ++j) next[modulus * parts + j] = frequencies[modulus] + j * moduli;
    }
    frequencies = std::move(next);
  }
  for (Index place = 0; place < std::ssize(values); ++place) spectrum[frequencies[place]] = values[place];
}

std::vector<double> CosineTransform::operator()(std::span<const double> values) const {
  const std::size_t period = roots_.size() + 1;
  std::vector<Complex> even(period);
  for (std::size_t k = 0; k < values.size(); ++k) even[k] = even[(period - k) % period] = values[k];
  std::vector<Complex> spectrum(period);
  ordered_fft(even, roots_, spectrum);
  std::vector<double> result(period / 2 + 1);
  for (std::size_t k = 0; k < result.size(); ++k) result[k] = spectrum[k].real();
  return result;
}

}  // namespace raysum::detail
