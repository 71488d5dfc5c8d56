// The CPU's one fast Fourier transform. It serves single complex numbers in double, and vectors of rows in float32.
//
// n values are the coefficients of a polynomial, and the transform evaluates it at the n roots of X^n - exp(i angle).
// With angle 0 that is the discrete Fourier transform. Each stage splits every modulus X^2m - r^2 into X^m - r and
// X^m + r, until only numbers are left. The results come in a scrambled order, which a convolution need not undo.
//
// A `Value` needs `multiply` and `butterfly`, like those of `Complex` below.
#pragma once

#include <complex>
#include <span>
#include <vector>

#include "raysum/types.hpp"

namespace raysum::detail {

using Complex = std::complex<double>;

/// Spelt out, since `operator*=` also checks for infinities.
inline void multiply(Complex& value, Complex factor) {
  value = {factor.real() * value.real() - factor.imag() * value.imag(),
           factor.imag() * value.real() + factor.real() * value.imag()};
}

/// (a, b) becomes (a + b, a - b).
inline void butterfly(Complex& a, Complex& b) {
  const Complex difference = a - b;
  a += b;
  b = difference;
}

/// The `length - 1` factors that the transforms below need. A stage that splits by p has r to r^(p - 1) for each of its
/// moduli, and the stages follow each other.
std::vector<Complex> fft_roots(Index length, double angle = 0);

/// Calls `step(low, high, r)` for the pairs of one stage, whose moduli are X^(2 half) - r^2.
template <class Value, class Step>
void for_each_fft_pair(std::span<Value> values, std::span<const Complex> roots, Index half, Step step) {
  const Index length = std::ssize(values);
  Index modulus = length / (2 * half) - 1;  // the earlier stages have this many roots
  for (Index first = 0; first < length; first += 2 * half) {
    const Complex root = roots[modulus++];
    for (Index i = first; i < first + half; ++i) step(values[i], values[i + half], root);
  }
}

/// In place. It splits only by 2, so it is complete only if the length is a power of two.
template <class Value>
void fft(std::span<Value> values, std::span<const Complex> roots) {
  for (Index degree = std::ssize(values); degree % 2 == 0; degree /= 2) {
    for_each_fft_pair(values, roots, degree / 2, [](Value& low, Value& high, Complex root) {
      multiply(high, root);
      butterfly(low, high);
    });
  }
}

/// Undoes `fft` of a power of two, but for the factor 1 / length.
template <class Value>
void inverse_fft(std::span<Value> values, std::span<const Complex> roots) {
  for (Index half = 1; half < std::ssize(values); half *= 2) {
    for_each_fft_pair(values, roots, half, [](Value& low, Value& high, Complex root) {
      butterfly(low, high);
      multiply(high, std::conj(root));
    });
  }
}

/// For any length above 0, with the results in their natural order: `spectrum[k]` is the polynomial's value at
/// exp(i (angle + 2 pi k) / length). It overwrites `values`, and is quick where the length has small prime factors.
void ordered_fft(std::span<Complex> values, std::span<const Complex> roots, std::span<Complex> spectrum);

/// The discrete Fourier transform of a real, even sequence of period `2 half`. It is real and even too, so both are
/// given from 0 to `half`. It leads from a filter's taps to its response, and back.
class CosineTransform {
 public:
  explicit CosineTransform(Index half) : roots_(fft_roots(2 * half)) {}

  /// Takes up to `half + 1` values, and counts the missing ones as 0.
  [[nodiscard]] std::vector<double> operator()(std::span<const double> values) const;

 private:
  std::vector<Complex> roots_;
};

}  // namespace raysum::detail
