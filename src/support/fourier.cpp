#include "src/support/fourier.hpp"

#include "src/support/fft.hpp"

namespace raysum::detail {

CosineTransform::CosineTransform(Index half) : roots_(fft_roots(2 * half)) {}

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
