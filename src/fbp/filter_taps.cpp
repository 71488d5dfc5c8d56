#include "src/fbp/filter_taps.hpp"

#include <algorithm>
#include <cmath>

#include "src/fbp/transitions.hpp"
#include "src/support/fft.hpp"
#include "src/support/portable.hpp"

namespace raysum::detail {
namespace {

// A windowed response is sampled at least this finely.
constexpr Index kLeastIntervals = 4096;

double sinc(double x) { return x == 0 ? 1 : std::sin(kPi * x) / (kPi * x); }

// `q` goes from 0 to 1 at the cut-off.
double window(Filter filter, double q) {
  switch (filter) {
    case Filter::shepp_logan:
      return sinc(q / 2);
    case Filter::cosine:
      return std::cos(kPi * q / 2);
    case Filter::hamming:
      return 0.54 + 0.46 * std::cos(kPi * q);
    case Filter::hann:
      return 0.5 + 0.5 * std::cos(kPi * q);
    case Filter::parzen:
      return q <= 0.5 ? 1 - 6 * q * q * (1 - q) : 2 * std::pow(1 - q, 3);
    case Filter::ramp:
      break;
  }
  return 1;
}

// The sample at the cut-off counts in part, so that the filter is continuous in it.
std::vector<double> sampled_window(const FbpOptions& options, Index intervals) {
  const double edge = options.cutoff * static_cast<double>(intervals);
  std::vector<double> values(intervals + 1);
  for (Index k = 0; k <= intervals; ++k) {
    const auto position = static_cast<double>(k);
    const double passed =
        linear_step(edge, std::max(position - 0.5, 0.), std::min(position + 0.5, static_cast<double>(intervals)));
    values[k] = passed * window(options.filter, std::min(position / edge, 1.));
  }
  return values;
}

}  // namespace

// A response that is linear between K + 1 samples has the taps of those samples, times sinc(n / 2K)^2.
std::vector<std::vector<double>> filter_taps(const FbpOptions& options, Index count) {
  const std::vector<std::vector<double>> ramp{{0, 0.5}};
  const std::vector<std::vector<double>>& responses = options.response.empty() ? ramp : options.response;
  const Index given = std::ssize(responses.front()) - 1;
  const Index finer = options.filter == Filter::ramp && options.cutoff == 1 ? 1 : ceil_div(kLeastIntervals, given);
  const Index intervals = given * finer;
  const std::vector<double> factors = sampled_window(options, intervals);
  const CosineTransform transform(intervals);
  const auto period = static_cast<double>(2 * intervals);
  std::vector<double> envelope(count);
  for (Index n = 0; n < count; ++n) envelope[n] = std::pow(sinc(static_cast<double>(n) / period), 2) / period;

  std::vector<std::vector<double>> lists;
  for (const std::vector<double>& response : responses) {
    std::vector<double> samples = factors;
    for (Index k = 0; k <= intervals; ++k) {
      const double fraction = static_cast<double>(k % finer) / static_cast<double>(finer);
      samples[k] *= std::lerp(response[k / finer], response[ceil_div(k, finer)], fraction);
    }
    const std::vector<double> periodic = transform(samples);
    std::vector<double>& taps = lists.emplace_back(envelope);
    for (Index n = 0; n < count; ++n) taps[n] *= periodic[intervals - std::abs(n % (2 * intervals) - intervals)];
  }
  return lists;
}

}  // namespace raysum::detail
