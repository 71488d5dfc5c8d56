// Passes of Paganin's phase retrieval.
#pragma once

#include "src/backend/passes/fourier.hpp"
#include "src/backend/passes/maths.hpp"

namespace raysum::detail {

/// Over `to`, whose pixel (0, 0) is (`first_row`, `first_column`) of the image. Beyond its borders the image repeats
/// its outermost pixels. A value that is not finite gives way to a neighbour in its row, or else to air.
struct PadTransmissions {
  /// The line integrals are held within these, so that no sum overflows and none is denormal.
  static constexpr float kLeast = -20, kMost = 20;
  Source from;
  Target to;
  int first_row, first_column;

  RAYSUM_HD void operator()(Index i, Index j, Index k) const {
    const float* const row = &from(i, clamped<Index>(first_row + j, 0, from.extent.j - 1), 0);
    const int last = static_cast<int>(from.extent.k) - 1;
    const int column = clamped(first_column + static_cast<int>(k), 0, last);
    const float own = row[column];
    const float left = row[greater(column - 1, 0)];
    const float right = row[lesser(column + 1, last)];
    const float other = is_finite(left) ? left : right;
    const float value = is_finite(own) ? own : other;
    to(i, j, k) = exponential(is_finite(value) ? -clamped(value, kLeast, kMost) : 0);
  }
};

/// Over `squares`: (length x frequency)^2 at each place of the axis, which is repeated along k.
struct SquaredFrequencies {
  FourierAxis axis;
  double length;
  Target squares;

  RAYSUM_HD void operator()(Index /*i*/, Index /*j*/, Index k) const {
    const double product = length * axis.frequency(k % axis.length);
    squares(0, 0, k) = static_cast<float>(product * product);
  }
};

/// Multiplies by `scale` / (1 + of_j[j] + of_k[k]).
struct DampFrequencies {
  ComplexArray values;
  const float* of_j;
  const float* of_k;
  float scale;

  RAYSUM_HD void operator()(Index i, Index j, Index k) const {
    const float factor = scale / (1 + of_j[j] + of_k[k]);
    values.re(i, j, k) *= factor;
    values.im(i, j, k) *= factor;
  }
};

/// -log of the filtered transmissions. The filter rings slightly, which could take a pixel beside a far brighter one
/// below 0. So no line integral may grow by more than `most_gain`, which is -log of the filter's least response.
struct RetrievedIntegrals {
  /// -log(1e-6). Smaller transmissions are lost in the rounding of the transforms.
  static constexpr float kThickest = 13.8155F;
  Source filtered, before;
  Target out;
  float most_gain;

  RAYSUM_HD void operator()(Index i, Index j, Index k) const {
    const float own = before(i, j, k);
    const float most = is_finite(own) ? lesser(own + most_gain, kThickest) : kThickest;
    out(i, j, k) = lesser(-natural_log(filtered(i, j, k)), greater(most, PadTransmissions::kLeast));
  }
};

}  // namespace raysum::detail
