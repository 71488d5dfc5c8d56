// The filter for short rows: one kernel, and no workspace.
#include <algorithm>
#include <complex>
#include <numbers>
#include <stdexcept>

#include "cuda/filter/kernels.hpp"
#include "cuda/filter/plans.hpp"
#include "cuda/support/plan_parts.hpp"
#include "src/support/fft.hpp"

namespace raysum::detail::gpu {
namespace {

constexpr Index kMostRows = Index{1} << 30;  // of a launch

int padded_length(Index length) {
  for (const int padded : kShortRowLengths) {
    if (length <= padded) return padded;
  }
  throw std::logic_error("The row is too long for the filter for short rows.");
}

std::vector<std::complex<float>> roots_for(int length) {
  std::vector<std::complex<float>> roots(1);
  for (int half = 1; half < length; half *= 2) {
    for (int k = 0; k < half; ++k) roots.emplace_back(std::polar(1., -std::numbers::pi * k / half));
  }
  for (int k = 0; k < length; ++k) roots.emplace_back(std::polar(1., std::numbers::pi * k / (2 * length)));
  return roots;
}

// The turned row has its frequency k at (k - 1/4) / length, in the place whose bits are those of k reversed.
std::vector<float> factors_for(const RowFilter& filter, int length) {
  const CosineTransform transform(Index{2} * length);
  std::vector<float> factors;
  for (const std::vector<double>& taps : filter.taps) {
    const std::vector<double> spectrum = transform(taps);
    for (int place = 0; place < length; ++place) {
      int k = 0;
      for (int bit = 1; bit < length; bit *= 2) k = 2 * k + ((place & bit) != 0 ? 1 : 0);
      const int quarters = std::abs(4 * k - 1);
      factors.push_back(static_cast<float>(spectrum[std::min(quarters, 4 * length - quarters)] / length));
    }
  }
  return factors;
}

class ShortFilterPlan final : public PlanWithTable {
 public:
  explicit ShortFilterPlan(const RowFilter& filter)
      : layout_(filter.layout),
        length_(padded_length(layout_.length)),
        factors_per_view_(filter.taps.size() > 1 ? length_ : 0),
        views_(add_to_table(filter.views)),
        profiles_(add_to_table(filter.profiles)),
        roots_(add_to_table(roots_for(length_))),
        factors_(add_to_table(factors_for(filter, length_))) {}

  [[nodiscard]] Needs needs(Index /*batch*/) const override { return {}; }

  void enqueue(Dispatcher& dispatcher, const Operands& operands) const override {
    const Index total = operands.input.size() / operands.input.shape[3];
    for (Index first = 0; first < total; first += kMostRows) {
      const RowPiece piece{nullptr, first, static_cast<int>(std::min(kMostRows, total - first)), length_};
      dispatcher.launch(0, short_rows_kernel(length_),
                        launch_shape(ceil_div(piece.count, kRowWarps), 32 * kRowWarps, kRowWarps * length_ * 4),
                        {{operands.input, piece, layout_, views_.in(operands), profiles_.in(operands)},
                         {operands.output, piece, layout_, views_.in(operands), profiles_.in(operands)},
                         reinterpret_cast<const float*>(roots_.in(operands)),
                         factors_.in(operands),
                         factors_per_view_});
    }
  }

 private:
  RowLayout layout_;
  int length_;
  int factors_per_view_;
  TableArray<ViewFactors> views_;
  TableArray<float> profiles_;
  TableArray<std::complex<float>> roots_;
  TableArray<float> factors_;
};

}  // namespace

std::unique_ptr<Plan> make_short_filter_plan(const RowFilter& filter) {
  return std::make_unique<ShortFilterPlan>(filter);
}

}  // namespace raysum::detail::gpu
