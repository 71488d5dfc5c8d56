#include "tests/cpp/oracle.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <optional>
#include <random>

#include "tests/cpp/oracle_world.hpp"

namespace raysum::oracle {
namespace {

// The multiples of a, b and c that add up to `sum`, by Cramer's rule.
Point parts(const Point& sum, const Point& a, const Point& b, const Point& c) {
  const double determinant = inner(outer(a, b), c);
  return {inner(outer(sum, b), c) / determinant, inner(outer(a, sum), c) / determinant,
          inner(outer(a, b), sum) / determinant};
}

// Calls `visit(i, j, weight)` for the samples of a rows x cols array that bilinear interpolation at (row, col) uses.
template <class Visit>
void bilinear(double row, double col, Index rows, Index cols, Visit visit) {
  if (!(row > -1 && row < static_cast<double>(rows) && col > -1 && col < static_cast<double>(cols))) return;
  for (const double i : {std::floor(row), std::floor(row) + 1}) {
    for (const double j : {std::floor(col), std::floor(col) + 1}) {
      const double weight = (1 - std::abs(row - i)) * (1 - std::abs(col - j));
      if (weight == 0 || i < 0 || j < 0 || i >= static_cast<double>(rows) || j >= static_cast<double>(cols)) continue;
      visit(static_cast<Index>(i), static_cast<Index>(j), weight);
    }
  }
}

// A grid and a scan in 3D. A 2D problem is one slice of unit height, met by one row of unit height.
class Model : Detectors {
 public:
  Model(const Grid& grid, const Scan& scan)
      : Detectors(scan),
        scan_(scan),
        cone_(scan.beam() == Beam::cone),
        flat_(grid.ndim() == 2),
        rows_(flat_ ? 1 : scan.detector().front()),
        cols_(scan.detector().back()),
        center_(point(grid.center())) {
    std::reverse_copy(grid.shape().begin(), grid.shape().end(), count_.begin());
    std::reverse_copy(grid.voxel_size().begin(), grid.voxel_size().end(), spacing_.begin());
  }

  // Calls `visit(voxel, weight)` for every term of a pixel's value. A voxel may come more than once.
  template <class Visit>
  void terms_of_pixel(Index pixel, Supersampling supersampling, Visit visit) const {
    const Index view = pixel / (rows_ * cols_);
    const int across = flat_ ? 1 : supersampling.rows;
    for (int i = 0; i < across; ++i) {
      for (int j = 0; j < supersampling.cols; ++j) {
        const double row = static_cast<double>(pixel / cols_ % rows_) - middle(rows_) + (i + 0.5) / across - 0.5;
        const double col = static_cast<double>(pixel % cols_) - middle(cols_) + (j + 0.5) / supersampling.cols - 0.5;
        const Point target = on_detector(view, row, col);
        const Point start = cone_ ? point(scan_.source()[view]) : target;
        trace(start, cone_ ? moved(target, -1, start) : point(scan_.ray()[view]),
              [&](Index voxel, double weight) { visit(voxel, weight / (across * supersampling.cols)); });
      }
    }
  }

  // Calls `visit(pixel, weight)` for every term of a voxel in the interpolating back projection.
  template <class Visit>
  void terms_of_voxel(Index voxel, Visit visit) const {
    const std::array<Index, 3> index{voxel % count_[0], voxel / count_[0] % count_[1], voxel / count_[0] / count_[1]};
    Point place{};
    for (int a = 0; a < 3; ++a)
      place[a] = center_[a] + (static_cast<double>(index[a]) - middle(count_[a])) * spacing_[a];
    for (Index view = 0; view < scan_.views(); ++view) {
      const std::optional<Image> image = cone_ ? cone_image(view, place) : parallel_image(view, place);
      if (!image) continue;
      const double scale = spacing_[0] * spacing_[1] * spacing_[2] / norm(outer(u(view), v(view))) *
                           std::pow(image->magnification, flat_ ? 1 : 2);
      bilinear(flat_ ? 0 : image->row + middle(rows_), image->col + middle(cols_), rows_, cols_,
               [&](Index i, Index j, double weight) { visit((view * rows_ + i) * cols_ + j, scale * weight); });
    }
  }

 private:
  // Of a point on the detector. Here and below, rows and columns count from the middle.
  struct Image {
    double row, col, magnification;
  };

  [[nodiscard]] Image parallel_image(Index view, const Point& place) const {
    const Point part = parts(moved(place, -1, center(view)), u(view), v(view), point(scan_.ray()[view]));
    return {part[1], part[0], 1};
  }

  // Follows source + t (place - source) to the detector's plane, or to where it leaves the detector's cylinder.
  [[nodiscard]] std::optional<Image> cone_image(Index view, const Point& place) const {
    const Point source = point(scan_.source()[view]);
    const Point normal = away(view);
    const Point from = parts(moved(source, -1, center(view)), unit(u(view)), v(view), normal);
    const Point step = parts(moved(place, -1, source), unit(u(view)), v(view), normal);
    for (int a = 0; a < 3; ++a) {
      if (step[2] <= 1e-9 * std::abs(normal[a]) * spacing_[a]) return std::nullopt;
    }
    if (scan_.radius().empty()) {
      const double t = -from[2] / step[2];
      return Image{from[1] + t * step[1], (from[0] + t * step[0]) / norm(u(view)), t};
    }
    const double radius = scan_.radius()[view];
    const double square = step[0] * step[0] + step[2] * step[2];
    const double half = from[0] * step[0] + (from[2] + radius) * step[2];
    const double rest = from[0] * from[0] + from[2] * (from[2] + 2 * radius);
    if (half * half < square * rest) return std::nullopt;
    const double root = std::sqrt(half * half - square * rest);
    const double t = half > 0 ? -rest / (root + half) : (root - half) / square;  // neither cancels
    if (t <= 0) return std::nullopt;
    const double angle = std::atan2(from[0] + t * step[0], from[2] + radius + t * step[2]);
    return Image{from[1] + t * step[1], angle * radius / norm(u(view)), t};
  }

  // Joseph's method for the line through `start`, or in a cone beam for its part ahead of `start`.
  template <class Visit>
  void trace(const Point& start, const Point& ray, Visit visit) const {
    Point speed{};
    for (int a = 0; a < 3; ++a) speed[a] = std::abs(ray[a]) / spacing_[a];
    int p = 0;
    while (speed[p] < (1 - 1e-9) * std::ranges::max(speed)) ++p;
    const int q = p == 0 ? 1 : 0;
    const int r = p == 2 ? 1 : 2;
    const std::array<Index, 3> stride{1, count_[0], count_[0] * count_[1]};
    const double step = norm(ray) / speed[p];
    for (Index plane = 0; plane < count_[p]; ++plane) {
      const double t =
          (center_[p] + (static_cast<double>(plane) - middle(count_[p])) * spacing_[p] - start[p]) / ray[p];
      if (cone_ && t * speed[p] <= 1e-9) continue;
      const auto index = [&](int a) { return (start[a] + t * ray[a] - center_[a]) / spacing_[a] + middle(count_[a]); };
      bilinear(index(r), index(q), count_[r], count_[q], [&](Index i, Index j, double weight) {
        visit(plane * stride[p] + i * stride[r] + j * stride[q], step * weight);
      });
    }
  }

  Scan scan_;
  bool cone_;
  bool flat_;
  Index rows_;
  Index cols_;
  Point center_;
  std::array<Index, 3> count_{1, 1, 1};
  Point spacing_{1, 1, 1};
};

// Multiplies each member of a batch by the matrix whose entries `entries(add)` lists as `add(to, from, weight)`.
template <class Entries>
std::vector<double> multiply(const std::vector<float>& input, Index input_size, Index output_size, Entries entries) {
  const Index batch = std::ssize(input) / input_size;
  std::vector<double> output(batch * output_size);
  entries([&](Index to, Index from, double weight) {
    for (Index member = 0; member < batch; ++member) {
      output[member * output_size + to] += weight * input[member * input_size + from];
    }
  });
  return output;
}

}  // namespace

std::vector<double> forward(const Grid& grid, const Scan& scan, const std::vector<float>& volume,
                            Supersampling supersampling) {
  const Model model(grid, scan);
  return multiply(volume, grid.size(), scan.size(), [&](auto add) {
    for (Index pixel = 0; pixel < scan.size(); ++pixel) {
      model.terms_of_pixel(pixel, supersampling, [&](Index voxel, double weight) { add(pixel, voxel, weight); });
    }
  });
}

std::vector<double> adjoint(const Grid& grid, const Scan& scan, const std::vector<float>& projections,
                            Supersampling supersampling) {
  const Model model(grid, scan);
  return multiply(projections, scan.size(), grid.size(), [&](auto add) {
    for (Index pixel = 0; pixel < scan.size(); ++pixel) {
      model.terms_of_pixel(pixel, supersampling, [&](Index voxel, double weight) { add(voxel, pixel, weight); });
    }
  });
}

std::vector<double> interpolating(const Grid& grid, const Scan& scan, const std::vector<float>& projections) {
  const Model model(grid, scan);
  return multiply(projections, scan.size(), grid.size(), [&](auto add) {
    for (Index voxel = 0; voxel < grid.size(); ++voxel) {
      model.terms_of_voxel(voxel, [&](Index pixel, double weight) { add(voxel, pixel, weight); });
    }
  });
}

std::vector<double> squared_row_norms(const Grid& grid, const Scan& scan, Supersampling supersampling) {
  const Model model(grid, scan);
  std::vector<double> norms(scan.size());
  std::vector<double> row(grid.size());  // of the matrix; zero between pixels
  for (Index pixel = 0; pixel < scan.size(); ++pixel) {
    model.terms_of_pixel(pixel, supersampling, [&](Index voxel, double weight) { row[voxel] += weight; });
    model.terms_of_pixel(pixel, supersampling, [&](Index voxel, double /*weight*/) {
      norms[pixel] += row[voxel] * row[voxel];
      row[voxel] = 0;
    });
  }
  return norms;
}

double relative_error(const std::vector<float>& actual, const std::vector<double>& expected) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  if (actual.size() != expected.size()) return kInfinity;
  double error = 0;
  double size = 0;
  for (std::size_t i = 0; i < actual.size(); ++i) {
    error += (actual[i] - expected[i]) * (actual[i] - expected[i]);
    size += expected[i] * expected[i];
  }
  if (std::isnan(error)) return kInfinity;
  return error == 0 ? 0 : std::sqrt(error / size);
}

std::vector<float> noise(Index count, unsigned seed) {
  std::mt19937 engine(seed);
  std::normal_distribution<float> normal;
  std::vector<float> values(count);
  std::ranges::generate(values, [&] { return normal(engine); });
  return values;
}

}  // namespace raysum::oracle
