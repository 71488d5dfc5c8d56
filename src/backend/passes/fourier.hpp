// Passes that take Fourier transforms along j, in place, for every i and k. They split moduli as src/support/fft.hpp
// does, and leave the frequencies in the same kind of scrambled order, which a convolution need not undo.
#pragma once

#include <cmath>

#include "src/backend/passes/array3.hpp"

namespace raysum::detail {

/// Evaluates `length` coefficients at the roots of X^length - exp(2 pi i twist). The length has only the factors 2
/// and 3.
struct FourierAxis {
  Index length = 1;
  double twist = 0;

  /// Into how many parts a stage splits a block of `size` values.
  static RAYSUM_HD int radix(Index size) { return size % 4 == 0 ? 4 : size % 2 == 0 ? 2 : 3; }

  /// The frequency that ends at `place`, in radians per value, from -pi to pi.
  [[nodiscard]] RAYSUM_HD double frequency(Index place) const {
    Index turns = 0;
    for (Index size = length, blocks = 1; size > 1; size = length / blocks) {
      const Index part = size / radix(size);
      turns += place % size / part * blocks;
      blocks *= radix(size);
    }
    const double share = (static_cast<double>(turns) + twist) / static_cast<double>(length);
    return 6.283185307179586 * (share > 0.5 ? share - 1 : share);
  }
};

/// Over (1, blocks, radix): the factors of the stage that splits blocks of `size` values. i = 0 of `roots` gets their
/// real parts, and i = 1 their imaginary parts.
struct FourierRoots {
  FourierAxis axis;
  Index size;
  Target roots;

  RAYSUM_HD void operator()(Index /*i*/, Index j, Index k) const {
    const Index distance = k * size / roots.extent.k;
    const double angle = axis.frequency(j * size) * static_cast<double>(distance);
    roots(0, j, k) = static_cast<float>(cos(angle));
    roots(1, j, k) = static_cast<float>(sin(angle));
  }
};

struct ComplexFloat {
  float re, im;

  RAYSUM_HD ComplexFloat operator+(ComplexFloat b) const { return {re + b.re, im + b.im}; }
  RAYSUM_HD ComplexFloat operator-(ComplexFloat b) const { return {re - b.re, im - b.im}; }
  RAYSUM_HD ComplexFloat operator*(ComplexFloat b) const { return {re * b.re - im * b.im, re * b.im + im * b.re}; }
  RAYSUM_HD ComplexFloat operator*(float b) const { return {re * b, im * b}; }
  [[nodiscard]] RAYSUM_HD ComplexFloat times_i(float b) const { return {-im * b, re * b}; }
};

/// Two arrays of one extent.
struct ComplexArray {
  Target re, im;
};

/// Over (i, length / kRadix, k): one stage, which splits each block into `kRadix` parts of `part` values. The inverse
/// undoes it, but for a factor of 1 / kRadix.
template <int kRadix, bool kIsInverse>
struct FourierStage {
  static constexpr float kSign = kIsInverse ? -1 : 1;
  ComplexArray values;
  Source roots;
  int part;

  RAYSUM_HD void operator()(Index i, Index j, Index k) const {
    const Index block = static_cast<int>(j) / part;
    const Index first = j + block * part * (kRadix - 1);
    const auto root = [&](Index n) { return ComplexFloat{roots(0, block, n), kSign * roots(1, block, n)}; };
    const auto get = [&](Index n) {
      const ComplexFloat value{values.re(i, first + n * part, k), values.im(i, first + n * part, k)};
      return kIsInverse || n == 0 ? value : value * root(n);
    };
    const auto put = [&](Index n, ComplexFloat value) {
      if (kIsInverse && n > 0) value = value * root(n);
      values.re(i, first + n * part, k) = value.re;
      values.im(i, first + n * part, k) = value.im;
    };
    const ComplexFloat a = get(0);
    const ComplexFloat b = get(1);
    if constexpr (kRadix == 2) {
      put(0, a + b);
      put(1, a - b);
    } else if constexpr (kRadix == 3) {
      const ComplexFloat c = get(2);
      const ComplexFloat even = a - (b + c) * 0.5F;
      const ComplexFloat odd = (b - c).times_i(kSign * 0.866025404F);
      put(0, a + (b + c));
      put(1, even + odd);
      put(2, even - odd);
    } else {
      const ComplexFloat c = get(2);
      const ComplexFloat d = get(3);
      put(0, (a + c) + (b + d));
      put(1, (a - c) + (b - d).times_i(kSign));
      put(2, (a + c) - (b + d));
      put(3, (a - c) - (b - d).times_i(kSign));
    }
  }
};

/// Over `to`: exchanges j and k.
struct TransposeComplex {
  ComplexArray from, to;

  RAYSUM_HD void operator()(Index i, Index j, Index k) const {
    to.re(i, j, k) = from.re(i, k, j);
    to.im(i, j, k) = from.im(i, k, j);
  }
};

}  // namespace raysum::detail
