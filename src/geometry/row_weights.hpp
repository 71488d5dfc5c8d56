// What filtered back projection does to a row before and after it is convolved, once for the host and the device.
//
// A row here is a line of the detector that runs across the rotation axis. It may be one of the detector's columns.
#pragma once

#include <cmath>

#include "src/support/portable.hpp"

namespace raysum::detail {

/// A flat or curved detector, in any right-angled frame.
template <class Real>
struct DetectorSurface {
  Real middle[3], u[3], v[3];
  Real inwards[3];  ///< The normal in the middle, as long as `u`.
  Real turn;        ///< Radians from one column to the next; 0 if flat.

  /// `col` and `row` count from the middle.
  RAYSUM_HD void locate(Real col, Real row, Real (&point)[3]) const {
    Real sag = 0;
    if (turn != 0) {
      const Real sine = std::sin(turn * col / 2);
      sag = 2 * sine * sine / turn;
      col = 2 * sine * std::sqrt(1 - sine * sine) / turn;
    }
    for (int k = 0; k < 3; ++k) point[k] = middle[k] + col * u[k] + sag * inwards[k] + row * v[k];
  }
};

/// Factors along a row: the elements `first` to `first + last` of a table. Columns beyond either end take the outermost
/// factor, so a constant needs only one.
struct Profile {
  Index first;
  Index last;
};

struct ViewFactors {
  Profile before;  ///< Applied before filtering: one for each measured column of the middle row.
  Profile after;   ///< Applied after filtering: one for each filtered column.
  float shear;     ///< The columns that `before` is read further on, for each row past the middle.

  /// The detector as seen from the source. A cone's rays are divided by their length, which gives FDK's cosine weight.
  DetectorSurface<float> surface;

  /// Where rows are padded, two values for each filtered column: what the padding adds to it for a 1 in the first
  /// measured column, and in the last. That saves convolving longer rows.
  Profile padding{};
};

/// A number for the first measured column of a row, and one for the last.
struct RowEdges {
  float first, last;
};

/// The measured and the filtered columns lie within one convolved row, beyond which all is 0.
struct RowLayout {
  int length;
  int rows;  ///< Of a view.
  Range measured;
  Range filtered;
  bool padded;  ///< The row goes on beyond its measured columns: see `ViewFactors::padding`.
  bool cone;
  bool transposed;        ///< The rows are columns of the detector.
  bool adjoint = false;   ///< The transpose of the filter, from the filtered columns to the measured ones.
  int half_rows_off = 0;  ///< From the middle of the detector to that of these rows.
};

/// The factors of one row. Columns count from the start of the convolved row.
class RowWeights {
 public:
  RAYSUM_HD RowWeights(const RowLayout& layout, const ViewFactors& view, const float* table, int row)
      : layout_(layout),
        view_(view),
        table_(table),
        row_(static_cast<float>(2 * row + 1 - layout.rows + layout.half_rows_off) / 2) {}

  /// The factor of a measured column, before filtering.
  [[nodiscard]] RAYSUM_HD float before(int column) const {
    const int col = column - layout_.measured.begin;
    const float* const profile = table_ + view_.before.first;
    const auto last = static_cast<int>(view_.before.last);
    float weight = profile[0];
    if (last > 0) {
      const float shift = clamped(view_.shear * row_, -static_cast<float>(last), static_cast<float>(last));
      const float whole = std::floor(shift);
      const int left = col + static_cast<int>(whole);
      weight = profile[clamped(left, 0, last)];
      weight += (shift - whole) * (profile[clamped(left + 1, 0, last)] - weight);
    }
    if (!layout_.cone) return weight;
    const float along = static_cast<float>(2 * col + 1 - layout_.measured.size()) / 2;
    float ray[3];
    view_.surface.locate(layout_.transposed ? row_ : along, layout_.transposed ? along : row_, ray);
    return weight / std::sqrt(ray[0] * ray[0] + ray[1] * ray[1] + ray[2] * ray[2]);
  }

  /// The factor of a filtered column, after filtering.
  [[nodiscard]] RAYSUM_HD float after(int column) const {
    return table_[view_.after.first + lesser(column - layout_.filtered.begin, static_cast<int>(view_.after.last))];
  }

  /// The two values of `ViewFactors::padding` for a filtered column.
  [[nodiscard]] RAYSUM_HD RowEdges padding(int column) const {
    const float* const pair = table_ + view_.padding.first + Index{2} * (column - layout_.filtered.begin);
    return {pair[0], pair[1]};
  }

  /// The result in a filtered column. `edges` are the row's outermost values, weighted.
  [[nodiscard]] RAYSUM_HD float filtered(int column, float convolved, RowEdges edges) const {
    if (layout_.padded) {
      const RowEdges share = padding(column);
      convolved += share.first * edges.first + share.last * edges.last;
    }
    return after(column) * convolved;
  }

  /// The result of the transpose in a measured column. `edges` are the sums of the weighted row times `padding`.
  [[nodiscard]] RAYSUM_HD float measured(int column, float convolved, RowEdges edges) const {
    if (layout_.padded && column == layout_.measured.begin) convolved += edges.first;
    if (layout_.padded && column == layout_.measured.end - 1) convolved += edges.last;
    return before(column) * convolved;
  }

 private:
  RowLayout layout_;
  ViewFactors view_;
  const float* table_;
  float row_;  // from the middle
};

}  // namespace raysum::detail
