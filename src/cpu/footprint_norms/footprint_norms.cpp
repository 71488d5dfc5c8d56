// This family serves the row norms of the footprint model. A task is a strip of columns of one view.
//
// A pixel's weights on the voxels are w S, where w are those on the cells and S is step 1. So its squared norm is
// w (S S') w', and S S' is the same for all pixels (cell_products.hpp). Step 2 turns it into products of two lines of
// cells for each column, and step 3 those into the pixel's norm. No pixel goes through the planes.
#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "src/cpu/common/blocks.hpp"
#include "src/cpu/families.hpp"
#include "src/cpu/footprint_norms/cell_products.hpp"
#include "src/geometry/footprint_model.hpp"
#include "src/geometry/pixel_footprint.hpp"

namespace raysum::detail::cpu {
namespace footprint_norms {
namespace {

constexpr int kStripCols = 32;

// Bounds the memory of `CellProducts`.
constexpr int kMostPlanes = 512;

// A pixel takes about as long as this many terms, and one more for each plane.
constexpr double kTermsPerPixel = 300;

// Those of a line of `size` cells that count in a mean from `low` to `high`.
Range cells_between(double low, double high, int size) {
  constexpr double kMargin = kCubicReach - 0.5;
  return {static_cast<int>(clamped<double>(low - kMargin, 0, size)),
          static_cast<int>(std::ceil(clamped<double>(high + kMargin, 0, size)))};
}

// The weights of the cells in the mean between two edges.
class Mean {
 public:
  void set_edges(double from, double to, int size) {
    cells_ = cells_between(lesser(from, to), greater(from, to), size);
    weights_.resize(cells_.size());
    const double scale = 1 / (to - from);
    for (int cell = cells_.begin; cell < cells_.end; ++cell)
      weights_[cell - cells_.begin] = scale * (share_before(to - cell - 0.5) - share_before(from - cell - 0.5));
  }

  [[nodiscard]] Range cells() const { return cells_; }
  [[nodiscard]] double weight(int cell) const { return weights_[cell - cells_.begin]; }

 private:
  Range cells_;
  std::vector<double> weights_;
};

// The sum of a[m] b[n] product(the lesser of m and n, their distance).
template <class Product>
double weighted_sum(const Mean& a, const Mean& b, const Product& product) {
  double sum = 0;
  for (int m = a.cells().begin; m < a.cells().end; ++m) {
    const Range near = intersection(b.cells(), {m - kDistances + 1, m + kDistances});
    double part = 0;
    for (int n = near.begin; n < near.end; ++n) part += b.weight(n) * product(lesser(m, n), std::abs(m - n));
    sum += a.weight(m) * part;
  }
  return sum;
}

double on_line(const CellLine& edge, int line) { return edge.at + edge.slope * (line + 0.5); }

// For one column: the products of each line of cells with itself and the next ones.
using LineProducts = std::vector<std::array<double, kDistances>>;

// Step 2, for each column of a strip.
std::vector<LineProducts> line_products(const Machine& machine, const VirtualDetector& detector, const int (&size)[3],
                                        Range cols) {
  const int lines = detector.size[1];
  std::vector<CellLine> edges;
  for (int col = cols.begin; col <= cols.end; ++col) edges.push_back(detector.column(col - 0.5));
  // The strip's cells on two lines and between them, and those before that share a voxel with one.
  const auto cells_on = [&](int first, int last) {
    const auto [low, high] = std::minmax({on_line(edges.front(), first), on_line(edges.front(), last),
                                          on_line(edges.back(), first), on_line(edges.back(), last)});
    return cells_between(low - (kDistances - 1), high, detector.size[0]);
  };
  const Range cells = cells_on(0, lines - 1);
  std::vector<LineProducts> columns(cols.size(), LineProducts(lines));
  std::vector<std::array<Mean, kDistances>> means(cols.size());  // of the latest lines, by their number's remainder
  for (int first = detector.planes.begin; first < detector.planes.end; first += kMostPlanes) {
    const Range planes = intersection(detector.planes, {first, first + kMostPlanes});
    CellProducts products(machine.instructions, detector, size, planes, cells);
    for (int line = lines - 1; line >= 0; --line) {
      machine.checkpoint();
      products.sum_line(line, intersection(cells, cells_on(line, line)));
      for (int col = 0; col < cols.size(); ++col) {
        Mean& mean = means[col][line % kDistances];
        mean.set_edges(on_line(edges[col], line), on_line(edges[col + 1], line), detector.size[0]);
        for (int dz = 0; dz < lesser(kDistances, lines - line); ++dz) {
          columns[col][line][dz] += weighted_sum(mean, means[col][(line + dz) % kDistances],
                                                 [&](int y, int dy) { return products.at(y, dy, dz); });
        }
      }
    }
  }
  return columns;
}

// Step 3, for each row of a column.
void add_column_norms(const VirtualDetector& detector, int col, const LineProducts& products,
                      std::vector<double>& norms) {
  const CellRay ray = detector.first_ray(col);
  Mean mean;
  for (int row = 0; row < std::ssize(norms); ++row) {
    const PixelSpan span(detector, ray, row);
    mean.set_edges(span.top, span.bottom, detector.size[1]);
    const double sum = weighted_sum(mean, mean, [&](int line, int dz) { return products[line][dz]; });
    // Where the cubic's lobes cancel, rounding can leave a sum under 0.
    norms[row] += span.length * span.length * greater(sum, 0.);
  }
}

void add_row_norms(const Machine& machine, const Geometry& geometry, const Output& projections) {
  const Blocks strips{geometry.cols, kStripCols};
  const double work = static_cast<double>(geometry.pixels()) * (kTermsPerPixel + std::ranges::max(geometry.size));
  machine.for_each(geometry.views() * strips.count(), work, [&](Index task) {
    const auto view = static_cast<int>(task / strips.count());
    const Range cols = strips.range(task % strips.count());
    std::vector norms(cols.size(), std::vector<double>(geometry.rows));
    for (const VirtualDetector& detector : virtual_detectors(geometry, view)) {
      const std::vector<LineProducts> columns = line_products(machine, detector, geometry.size, cols);
      for (int col = 0; col < cols.size(); ++col)
        add_column_norms(detector, cols.begin + col, columns[col], norms[col]);
    }
    for (Index member = 0; member < projections.shape[0]; ++member) {
      for (int row = 0; row < geometry.rows; ++row) {
        for (int col = 0; col < cols.size(); ++col)
          projections(member, view, row, cols.begin + col) += static_cast<float>(norms[col][row]);
      }
    }
  });
}

Plan plan(const Geometry& geometry, Operation operation) {
  if (geometry.model() != Model::footprint || operation != Operation::squared_row_norms) return {};
  return [&geometry](const Machine& machine, const Input& /*input*/, const Output& projections) {
    add_row_norms(machine, geometry, projections);
  };
}

}  // namespace
}  // namespace footprint_norms

const Family kFootprintNorms{.name = "footprint norms", .plan = footprint_norms::plan};

}  // namespace raysum::detail::cpu
