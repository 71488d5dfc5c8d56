// The Fourier transform of a filter's taps or response, in double. The back ends transform the projections.
#pragma once

#include <complex>
#include <span>
#include <vector>

#include "raysum/types.hpp"

namespace raysum::detail {

/// The discrete Fourier transform of a real, even sequence of period `2 half`. It is real and even too, so both are
/// given from 0 to `half`. Quick where `half` has small prime factors.
class CosineTransform {
 public:
  explicit CosineTransform(Index half);

  /// Takes up to `half + 1` values, and counts the missing ones as 0.
  [[nodiscard]] std::vector<double> operator()(std::span<const double> values) const;

 private:
  std::vector<std::complex<double>> roots_;  // from `fft_roots`
};

}  // namespace raysum::detail
