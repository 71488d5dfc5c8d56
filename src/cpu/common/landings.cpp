#include "src/cpu/common/landings.hpp"

#include <cmath>
#include <numbers>

namespace raysum::detail::cpu {
namespace {

// What a polynomial may be off by, in columns or rows: about the rounding of a float32 weight.
constexpr double kMaxShift = 1e-7;

template <std::size_t kCount>
RAYSUM_HD double polynomial(const std::array<double, kCount>& nodes, const std::array<double, kCount>& terms,
                            double x) {
  double value = terms.back();
#pragma GCC unroll 16
  for (std::size_t k = kCount - 1; k > 0; --k) value = terms[k - 1] + (x - nodes[k - 1]) * value;
  return value;
}

}  // namespace

LandingCalculator::LandingCalculator(InstructionSet instructions, const Geometry& geometry, int view,
                                     const Window& window)
    : instructions_(instructions), window_(window), view_(perspective_of(geometry, view)) {
  if (view_.row.turn != 0) fit_arc();
}

// Interpolates at Chebyshev nodes. The error is largest at the ends, where it is checked.
void LandingCalculator::fit_arc() {
  const DetectorRow& row = view_.row;
  const auto ratio_of = [&](double j) { return row.across_of(j) / row.depth_of(j); };
  const double before = window_.cols.begin - 1;
  const double after = window_.cols.end;
  least_ = ratio_of(before);
  most_ = ratio_of(after);
  for (int k = 0; k < kNodes; ++k) {
    nodes_[k] = (least_ + most_ + (most_ - least_) * std::cos(std::numbers::pi * (k + 0.5) / kNodes)) / 2;
    col_terms_[k] = row.column_at(nodes_[k]);
    depth_terms_[k] = row.depth_of(col_terms_[k]);
  }
  for (int order = 1; order < kNodes; ++order) {
    for (int k = kNodes - 1; k >= order; --k) {
      col_terms_[k] = (col_terms_[k] - col_terms_[k - 1]) / (nodes_[k] - nodes_[k - order]);
      depth_terms_[k] = (depth_terms_[k] - depth_terms_[k - 1]) / (nodes_[k] - nodes_[k - order]);
    }
  }
  const double height = std::abs(view_.first_height) + window_.rows.end;
  const auto close = [&](double ratio, double j) {
    return std::abs(polynomial(nodes_, col_terms_, ratio) - j) < kMaxShift &&
           std::abs(polynomial(nodes_, depth_terms_, ratio) / row.depth_of(j) - 1) * height < kMaxShift;
  };
  fitted_ = close(least_, before) && close(most_, after);
}

// Moves landings from the flat detector that touches the arc onto the arc.
void LandingCalculator::bend(int count, Landings& landings) const {
  const LandingCalculator self = *this;
  const double to_ratio = window_.cols.begin - view_.row.middle + view_.row.middle_across;
  const double to_height = window_.rows.begin + view_.first_height;
  const double width = window_.cols.size();
  const double linear = view_.linear_weight ? 1 : 0;
  for (int i = 0; i < count; ++i) {
    const double ratio = landings.col[i] + to_ratio;
    const double bounded = clamped(ratio, self.least_, self.most_);
    const double col = polynomial(self.nodes_, self.col_terms_, bounded) - self.window_.cols.begin;
    const double depth = polynomial(self.nodes_, self.depth_terms_, bounded);
    const double unless_before = ratio < self.most_ ? col : width;
    landings.col[i] = ratio > self.least_ ? unless_before : -1;
    landings.row[i] = (landings.row[i] + to_height) * depth - to_height;
    landings.weight[i] *= depth * (linear + (1 - linear) * depth);
  }
}

void LandingCalculator::land(const std::array<int, 3>& first, int axis, int count, Landings& landings) const {
  const auto land_all = [&landings, count, axis, first, window = window_](const Perspective& view) {
    const double along[3] = {axis == 0 ? 1. : 0., axis == 1 ? 1. : 0., axis == 2 ? 1. : 0.};
    for (int i = 0; i < count; ++i) {
      const Landing at = landing_of(view, first[0] + i * along[0], first[1] + i * along[1], first[2] + i * along[2]);
      landings.row[i] = at.row - window.rows.begin;
      landings.col[i] = at.col - window.cols.begin;
      landings.weight[i] = at.weight;
    }
  };
  if (view_.row.turn != 0 && !fitted_) return land_all(view_);
  vectorised(instructions_, [&](auto /*width*/) {
    Perspective flat = view_;
    flat.row.turn = 0;
    if (fitted_) {  // `bend` has its own bounds
      flat.row.least -= 1;
      flat.row.most += 1;
    }
    land_all(flat);
    if (fitted_) bend(count, landings);
  });
}

}  // namespace raysum::detail::cpu
