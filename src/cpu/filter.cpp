// Convolution of real rows by a complex FFT of half the padded length. A task owns 16 rows, one in each lane, so no
// row's NaN or magnitude reaches another.
//
// A row of at most n values is a polynomial, and the convolution a product modulo X^2n + 1. Real polynomials modulo
// X^2n + 1 are complex ones modulo X^n - i, with the upper half as the imaginary part. The transform splits each
// modulus X^2m - r^2 into X^m - r and X^m + r until only numbers are left, and needs no reordering.
#include "src/cpu/filter.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <complex>
#include <numbers>
#include <vector>

#include "src/cpu/tile.hpp"

namespace raysum::detail::cpu {
namespace {

constexpr int kRowsPerTask = 16;

template <class Real, int kLanes>
struct alignas(sizeof(Real) * kLanes) ComplexLanes {
  std::array<Real, kLanes> real;
  std::array<Real, kLanes> imag;

  void multiply(std::complex<double> factor) {
    const auto c = static_cast<Real>(factor.real());
    const auto s = static_cast<Real>(factor.imag());
#pragma omp simd
    for (int lane = 0; lane < kLanes; ++lane) {
      const Real x = real[lane];
      real[lane] = c * x - s * imag[lane];
      imag[lane] = s * x + c * imag[lane];
    }
  }

  template <class Factor>
  void scale(Factor factor_of_lane) {
#pragma omp simd
    for (int lane = 0; lane < kLanes; ++lane) {
      real[lane] *= factor_of_lane(lane);
      imag[lane] *= factor_of_lane(lane);
    }
  }

  /// (a, b) becomes (a + b, a - b).
  friend void butterfly(ComplexLanes& a, ComplexLanes& b) {
#pragma omp simd
    for (int lane = 0; lane < kLanes; ++lane) {
      const Real x = b.real[lane];
      const Real y = b.imag[lane];
      b.real[lane] = a.real[lane] - x;
      b.imag[lane] = a.imag[lane] - y;
      a.real[lane] += x;
      a.imag[lane] += y;
    }
  }
};

class Transform {
 public:
  /// `length` is a power of two.
  explicit Transform(Index length) : length_(length), roots_(length) {
    std::vector<double> angles(2 * length);  // of each modulus, in a binary tree whose node k has children 2k, 2k + 1
    angles[1] = std::numbers::pi / 2;
    for (Index node = 1; node < length; ++node) {
      angles[2 * node] = angles[node] / 2;
      angles[2 * node + 1] = angles[node] / 2 + std::numbers::pi;
      roots_[node] = std::polar(1., angles[2 * node]);
    }
  }

  template <class Value>
  void forward(std::vector<Value>& values) const {
    for (Index half = length_ / 2; half >= 1; half /= 2) {
      for_each_pair(values, half, [](Value& low, Value& high, std::complex<double> root) {
        high.multiply(root);
        butterfly(low, high);
      });
    }
  }

  /// Leaves out the factor 1 / length.
  template <class Value>
  void inverse(std::vector<Value>& values) const {
    for (Index half = 1; half < length_; half *= 2) {
      for_each_pair(values, half, [](Value& low, Value& high, std::complex<double> root) {
        butterfly(low, high);
        high.multiply(std::conj(root));
      });
    }
  }

 private:
  template <class Value, class Step>
  void for_each_pair(std::vector<Value>& values, Index half, Step step) const {
    Index node = length_ / (2 * half);
    for (Index first = 0; first < length_; first += 2 * half) {
      const std::complex<double> root = roots_[node++];
      for (Index i = first; i < first + half; ++i) step(values[i], values[i + half], root);
    }
  }

  Index length_;
  std::vector<std::complex<double>> roots_;
};

// The tap at distance -d is the coefficient of X^-d = -i X^(n - d). The spectrum of symmetric taps is real.
std::vector<float> spectrum_of(const std::vector<double>& taps, const Transform& transform, Index length) {
  std::vector<ComplexLanes<double, 1>> values(length);
  for (Index distance = 0; distance < std::ssize(taps); ++distance) {
    const double tap = taps[distance] / static_cast<double>(length);
    values[distance].real[0] = tap;
    if (distance > 0) values[length - distance].imag[0] = -tap;
  }
  transform.forward(values);
  std::vector<float> spectrum(length);
  for (Index i = 0; i < length; ++i) spectrum[i] = static_cast<float>(values[i].real[0]);
  return spectrum;
}

using Rows = std::vector<ComplexLanes<float, kRowsPerTask>>;

// One row of the projections, counted through the views and the batch.
class Row {
 public:
  Row(const RowFilter& filter, Index index)
      : layout_(filter.layout),
        member_(index / layout_.rows / std::ssize(filter.views)),
        view_(index / layout_.rows % std::ssize(filter.views)),
        row_(static_cast<int>(index % layout_.rows)),
        weights_(layout_, filter.views[view_], filter.profiles.data(), row_) {}

  [[nodiscard]] Index view() const { return view_; }

  // Returns the edges, as `RowWeights` takes them.
  RowEdges load(const Input& input, Rows& values, int lane) const {
    const auto [begin, end] = layout_.adjoint ? layout_.filtered : layout_.measured;
    const float* const from = &input(member_, view_, row_, 0);
    for (int col = begin; col < end; ++col) {
      const float weight = layout_.adjoint ? weights_.after(col) : weights_.before(col);
      values[col].real[lane] = weight * from[(col - begin) * input.stride[3]];
    }
    if (!layout_.adjoint) return {values[begin].real[lane], values[end - 1].real[lane]};
    RowEdges sums{};
    for (int col = begin; layout_.padded && col < end; ++col) {
      sums.first += weights_.padding(col).first * values[col].real[lane];
      sums.last += weights_.padding(col).last * values[col].real[lane];
    }
    return sums;
  }

  // The rows of the filter itself have been through `add_padding`.
  void store(const Rows& values, int lane, RowEdges edges, const Output& output) const {
    const auto [begin, end] = layout_.adjoint ? layout_.measured : layout_.filtered;
    float* const to = &output(member_, view_, row_, 0);
    for (int col = begin; col < end; ++col) {
      const float value = values[col].real[lane];
      to[(col - begin) * output.stride[3]] =
          layout_.adjoint ? weights_.measured(col, value, edges) : weights_.after(col) * value;
    }
  }

 private:
  const RowLayout& layout_;
  Index member_;
  Index view_;
  int row_;
  RowWeights weights_;
};

// As in `RowWeights::filtered`, but for all lanes at once. `table_of(lane)` is that row's `ViewFactors::padding`.
template <class Table>
void add_padding(Rows& values, Range filtered, const std::array<RowEdges, kRowsPerTask>& edges, Table table_of) {
  std::array<float, kRowsPerTask> first{};
  std::array<float, kRowsPerTask> last{};
  std::ranges::transform(edges, first.begin(), &RowEdges::first);
  std::ranges::transform(edges, last.begin(), &RowEdges::last);
  for (Index k = 0; k < filtered.size(); ++k) {
    std::array<float, kRowsPerTask>& column = values[filtered.begin + k].real;
#pragma omp simd
    for (int lane = 0; lane < kRowsPerTask; ++lane)
      column[lane] += table_of(lane)[2 * k] * first[lane] + table_of(lane)[2 * k + 1] * last[lane];
  }
}

}  // namespace

void filter_rows(const Machine& machine, const RowFilter& filter, const Input& input, const Output& output) {
  const auto length = static_cast<Index>(std::bit_ceil(static_cast<std::size_t>(filter.layout.length)));
  const Transform transform(length);
  std::vector<std::vector<float>> spectra(filter.taps.size());
  machine.for_each(std::ssize(spectra), 16 * static_cast<double>(length * std::ssize(spectra)),
                   [&](Index k) { spectra[k] = spectrum_of(filter.taps[k], transform, length); });

  const Blocks blocks{input.size() / input.shape[3], kRowsPerTask};
  machine.for_each(blocks.count(), 2 * static_cast<double>(input.size()), [&](Index block) {
    Rows values(length);
    std::array<RowEdges, kRowsPerTask> edges{};
    std::array<const float*, kRowsPerTask> spectrum_of_lane{};
    spectrum_of_lane.fill(spectra.front().data());
    const auto padding_of = [&](Index view) { return filter.profiles.data() + filter.views[view].padding.first; };
    std::array<const float*, kRowsPerTask> padding_of_lane{};
    padding_of_lane.fill(padding_of(0));
    for (int lane = 0; lane < blocks.size_of(block); ++lane) {
      const Row row(filter, blocks.first(block) + lane);
      edges[lane] = row.load(input, values, lane);
      if (spectra.size() > 1) spectrum_of_lane[lane] = spectra[row.view()].data();
      padding_of_lane[lane] = padding_of(row.view());
    }
    vectorised(machine.instructions, [&](auto /*width*/) {
      transform.forward(values);
      for (Index i = 0; i < length; ++i) {
        if (spectra.size() == 1) {
          values[i].scale([factor = spectra.front()[i]](int /*lane*/) { return factor; });
        } else {
          values[i].scale([&](int lane) { return spectrum_of_lane[lane][i]; });
        }
      }
      transform.inverse(values);
      if (!filter.layout.padded || filter.layout.adjoint) return;
      if (spectra.size() == 1) {
        add_padding(values, filter.layout.filtered, edges, [table = padding_of(0)](int /*lane*/) { return table; });
      } else {
        add_padding(values, filter.layout.filtered, edges, [&](int lane) { return padding_of_lane[lane]; });
      }
    });
    for (int lane = 0; lane < blocks.size_of(block); ++lane)
      Row(filter, blocks.first(block) + lane).store(values, lane, edges[lane], output);
  });
}

}  // namespace raysum::detail::cpu
