// The footprint model in world coordinates. A slab's cells are a lattice in its middle plane, where the rays meet them.
#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <stdexcept>
#include <utility>
#include <vector>

#include "tests/cpp/oracle.hpp"
#include "tests/cpp/oracle_world.hpp"

namespace raysum::oracle::footprint {
namespace {

using Doubles = std::vector<double>;

// Means between two places on a line of cells, where cell k covers [k, k + 1] and zeros lie beyond both ends.
// A mean is the rise of the Catmull-Rom spline through the running sum, over the distance.
class RunningSum {
 public:
  explicit RunningSum(Index cells) : cells_(cells), sums_(cells + 1) {}

  template <class Cell>
  void read(Cell cell) {
    for (Index k = 0; k < cells_; ++k) sums_[k + 1] = sums_[k] + cell(k);
  }

  [[nodiscard]] double mean(double from, double to) const {
    double rise = 0;
    terms(from, to, [&](Index edge, double weight) { rise += weight * sums_[edge]; });
    return rise;
  }

  // The transposes of `mean` and `read`.
  void spread(double from, double to, double value) {
    terms(from, to, [&](Index edge, double weight) { sums_[edge] += weight * value; });
  }

  template <class Cell>
  void write(Cell cell) const {
    double later = 0;
    for (Index k = cells_ - 1; k >= 0; --k) cell(k) = later += sums_[k + 1];
  }

 private:
  template <class Visit>
  void terms(double from, double to, Visit visit) const {
    const auto bounded = [&](double place) { return std::clamp(place, -1., static_cast<double>(cells_ + 1)); };
    if (bounded(from) == bounded(to)) return;
    for (const auto& [place, sign] : {std::pair{bounded(from), -1.}, std::pair{bounded(to), 1.}}) {
      const auto edge = static_cast<Index>(std::floor(place));
      const double t = place - std::floor(place);
      const std::array<double, 4> spline{((2 - t) * t - 1) * t, (3 * t - 5) * t * t + 2, ((4 - 3 * t) * t + 1) * t,
                                         (t - 1) * t * t};
      for (int k = 0; k < 4; ++k) visit(std::clamp<Index>(edge - 1 + k, 0, cells_), sign * spline[k] / 2 / (to - from));
    }
  }

  Index cells_;
  Doubles sums_;
};

// The grid, in the order (x, y, z).
struct Box {
  std::array<Index, 3> count{}, stride{};
  Point spacing{}, corner{};

  explicit Box(const Grid& grid) {
    std::reverse_copy(grid.shape().begin(), grid.shape().end(), count.begin());
    std::reverse_copy(grid.voxel_size().begin(), grid.voxel_size().end(), spacing.begin());
    stride = {1, count[0], count[0] * count[1]};
    for (int a = 0; a < 3; ++a) corner[a] = point(grid.center())[a] - static_cast<double>(count[a]) * spacing[a] / 2;
  }

  [[nodiscard]] double middle_of(int axis, double voxel) const { return corner[axis] + (voxel + 0.5) * spacing[axis]; }
};

// The rays of one view. Rows and columns count from the first pixel's centre.
class View {
 public:
  View(const Scan& scan, Index view) : scan_(scan), detectors_(scan), view_(view) {}

  [[nodiscard]] Index rows() const { return scan_.detector()[0]; }
  [[nodiscard]] Index cols() const { return scan_.detector()[1]; }
  [[nodiscard]] bool is_cone() const { return scan_.beam() == Beam::cone; }
  [[nodiscard]] Point source() const { return point(scan_.source()[view_]); }
  [[nodiscard]] Point middle_ray() const { return ray_to(detectors_.center(view_)); }
  [[nodiscard]] Point row_step() const { return detectors_.v(view_); }
  [[nodiscard]] double pixel_area() const { return norm(outer(detectors_.u(view_), row_step())); }

  [[nodiscard]] Point column_step(double col) const {
    const Point u = detectors_.u(view_);
    if (scan_.radius().empty()) return u;
    const double angle = (col - middle(cols())) * norm(u) / scan_.radius()[view_];
    return moved(moved({}, std::cos(angle), u), -std::sin(angle) * norm(u), detectors_.away(view_));
  }

  [[nodiscard]] Point pixel(double row, double col) const {
    return detectors_.on_detector(view_, row - middle(rows()), col - middle(cols()));
  }

  [[nodiscard]] Point ray_to(const Point& place) const {
    return is_cone() ? moved(place, -1, source()) : point(scan_.ray()[view_]);
  }

  // Where the ray through `place` has this coordinate along `axis`.
  [[nodiscard]] Point followed(const Point& place, int axis, double coordinate) const {
    const Point ray = ray_to(place);
    return moved(place, (coordinate - place[axis]) / ray[axis], ray);
  }

 private:
  Scan scan_;
  Detectors detectors_;
  Index view_;
};

// The axis normal to the planes, and those across and along the detector's columns. Near ties go to the earlier axis.
struct Axes {
  int normal = 0;
  std::array<int, 2> within{};

  Axes(const Box& box, const View& view) {
    const auto in_voxels = [&](Point step) {
      for (int a = 0; a < 3; ++a) step[a] = std::abs(step[a]) / box.spacing[a];
      return step;
    };
    const Point ray = view.middle_ray();
    while (in_voxels(ray)[normal] < (1 - 1e-9) * std::ranges::max(in_voxels(ray))) ++normal;
    within = {normal == 0 ? 1 : 0, normal == 2 ? 1 : 2};
    const Point column = in_voxels(moved(view.row_step(), -view.row_step()[normal] / ray[normal], ray));
    if ((1 - 1e-9) * column[within[0]] > column[within[1]]) std::swap(within[0], within[1]);
  }
};

// From the source to the nearest of the planes `first` to `last`, in planes.
double nearest(const Box& box, const View& view, int axis, Index first, Index last) {
  const auto distance = [&](Index plane) {
    return std::abs(box.middle_of(axis, static_cast<double>(plane)) - view.source()[axis]) / box.spacing[axis];
  };
  return std::min(distance(first), distance(last));
}

// The fewest slabs of which even the thickest, put at the grid's near end, reaches 1.6 times as far as it starts.
Index slab_count(const Box& box, const View& view, int axis) {
  if (!view.is_cone()) return 1;
  const Index planes = box.count[axis];
  const double source = view.source()[axis];
  if (source > box.middle_of(axis, -1) && source < box.middle_of(axis, static_cast<double>(planes)))
    throw std::invalid_argument("The footprint oracle got a source among the planes.");
  const double near = nearest(box, view, axis, 0, planes - 1);
  for (Index slabs = 1;; ++slabs) {
    const Index thickest = (planes + slabs - 1) / slabs;
    if (near + static_cast<double>(thickest - 1) <= 1.6 * near + 1e-6) return slabs;
  }
}

// What a pixel's mean is multiplied by.
enum class Factor { length, interpolating };

// One slab of one view. Cells are stored line by line, and the columns' means in the same way.
class Slab {
 public:
  Slab(const Box& box, const View& view, const Axes& axes, Index first_plane, Index last_plane)
      : box_(box),
        view_(view),
        axes_(axes),
        first_plane_(first_plane),
        last_plane_(last_plane),
        depth_(box.middle_of(axes.normal, static_cast<double>(first_plane + last_plane) / 2)),
        anchor_(view.is_cone() ? view.source() : box.corner) {
    if (view.is_cone()) {
      const double far = std::abs(depth_ - view.source()[axes.normal]) / box.spacing[axes.normal];
      const double shrinking = nearest(box, view, axes.normal, first_plane, last_plane) / far;
      while ((width_ + 0.025e-6) * shrinking < 0.7) width_ += 0.025;
    } else {
      const Point met = view.followed(box.corner, axes.normal, box.corner[axes.normal] + box.spacing[axes.normal]);
      for (const int axis : axes.within) {
        const double drift = (met[axis] - box.corner[axis]) / box.spacing[axis];
        if (std::abs(drift) * static_cast<double>(last_plane - first_plane + 1) <= 1e-7) width_ = 1;
      }
    }
    for (int k = 0; k < 2; ++k) cover_shadow(k);
  }

  void project(std::span<const float> volume, Factor factor, std::span<double> image) const {
    Doubles cells(count_[0] * count_[1]);
    overlaps([&](Index cell, Index voxel, double share) { cells[cell] += share * volume[voxel]; });
    Doubles means(count_[1] * view_.cols());
    const std::vector<Edge> edges = column_edges();
    for (Index line = 0; line < count_[1]; ++line) {
      RunningSum sum(count_[0]);
      sum.read([&](Index k) { return cells[line * count_[0] + k]; });
      for (Index col = 0; col < view_.cols(); ++col)
        means[line * view_.cols() + col] = sum.mean(edges[col].on(line), edges[col + 1].on(line));
    }
    for (Index col = 0; col < view_.cols(); ++col) {
      RunningSum sum(count_[1]);
      sum.read([&](Index line) { return means[line * view_.cols() + col]; });
      pixels_of(col, factor, [&](Index pixel, double from, double to, double weight) {
        image[pixel] += weight * sum.mean(from, to);
      });
    }
  }

  void back_project(std::span<const float> image, Factor factor, std::span<double> volume) const {
    Doubles means(count_[1] * view_.cols());
    for (Index col = 0; col < view_.cols(); ++col) {
      RunningSum sum(count_[1]);
      pixels_of(col, factor, [&](Index pixel, double from, double to, double weight) {
        sum.spread(from, to, weight * image[pixel]);
      });
      sum.write([&](Index line) -> double& { return means[line * view_.cols() + col]; });
    }
    Doubles cells(count_[0] * count_[1]);
    const std::vector<Edge> edges = column_edges();
    for (Index line = 0; line < count_[1]; ++line) {
      RunningSum sum(count_[0]);
      for (Index col = 0; col < view_.cols(); ++col)
        sum.spread(edges[col].on(line), edges[col + 1].on(line), means[line * view_.cols() + col]);
      sum.write([&](Index k) -> double& { return cells[line * count_[0] + k]; });
    }
    overlaps([&](Index cell, Index voxel, double share) { volume[voxel] += share * cells[cell]; });
  }

 private:
  using Place = std::array<double, 2>;  // in cells, across and along the columns

  // A column's edge, through two places.
  struct Edge {
    Place top, bottom;

    [[nodiscard]] double on(Index line) const {
      return std::lerp(top[0], bottom[0], (static_cast<double>(line) + 0.5 - top[1]) / (bottom[1] - top[1]));
    }
  };

  struct Overlap {
    Index cell, voxel;
    double share;  // of the cell
  };

  // Where the ray through a point meets the cells.
  [[nodiscard]] Place place_of(const Point& on_ray) const {
    const Point met = view_.followed(on_ray, axes_.normal, depth_);
    const auto along = [&](int k) {
      const int axis = axes_.within[k];
      return (met[axis] - anchor_[axis]) / (width_ * box_.spacing[axis]) - first_[k];
    };
    return {along(0), along(1)};
  }

  // Where the edge before a plane's voxel lands, along direction k.
  [[nodiscard]] double landing(int k, Index plane, Index voxel) const {
    Point edge = box_.corner;
    edge[axes_.normal] = box_.middle_of(axes_.normal, static_cast<double>(plane));
    edge[axes_.within[k]] += static_cast<double>(voxel) * box_.spacing[axes_.within[k]];
    return place_of(edge)[k];
  }

  void cover_shadow(int k) {
    const Index voxels = box_.count[axes_.within[k]];
    const double low = std::floor(std::min(landing(k, first_plane_, 0), landing(k, last_plane_, 0))) - 1;
    const double high = std::max(landing(k, first_plane_, voxels), landing(k, last_plane_, voxels));
    first_[k] = low;
    count_[k] = static_cast<Index>(high - low) + 2;
  }

  [[nodiscard]] std::vector<Overlap> overlaps_along(int k, Index plane) const {
    std::vector<Overlap> list;
    for (Index voxel = 0; voxel < box_.count[axes_.within[k]]; ++voxel) {
      const double low = landing(k, plane, voxel);
      const double high = landing(k, plane, voxel + 1);
      for (auto cell = static_cast<Index>(low); static_cast<double>(cell) < high; ++cell) {
        const auto edge = static_cast<double>(cell);
        list.push_back({cell, voxel * box_.stride[axes_.within[k]], std::min(high, edge + 1) - std::max(low, edge)});
      }
    }
    return list;
  }

  // Calls `visit(cell, voxel, share)` for each voxel of the slab and each cell that it covers a share of.
  template <class Visit>
  void overlaps(Visit visit) const {
    for (Index plane = first_plane_; plane <= last_plane_; ++plane) {
      const std::vector<Overlap> across = overlaps_along(0, plane);
      for (const Overlap& z : overlaps_along(1, plane)) {
        for (const Overlap& y : across)
          visit(z.cell * count_[0] + y.cell, plane * box_.stride[axes_.normal] + z.voxel + y.voxel, z.share * y.share);
      }
    }
  }

  [[nodiscard]] std::vector<Edge> column_edges() const {
    std::vector<Edge> edges;
    for (Index col = 0; col <= view_.cols(); ++col) {
      const auto at = [&](Index row) {
        return place_of(view_.pixel(static_cast<double>(row) - 0.5, static_cast<double>(col) - 0.5));
      };
      edges.push_back({at(0), at(view_.rows())});
    }
    return edges;
  }

  [[nodiscard]] double length_per_plane(double row, double col) const {
    const Point ray = view_.ray_to(view_.pixel(row, col));
    return box_.spacing[axes_.normal] * norm(ray) / std::abs(ray[axes_.normal]);
  }

  // A voxel of the middle plane is to get voxel volume over pixel area, times the square of the magnification. The
  // transposed means give it one over the pixel's area in that plane, in voxels.
  [[nodiscard]] double interpolating_factor(double row, double col) const {
    const int n = axes_.normal;
    const Point ray = view_.ray_to(view_.pixel(row, col));
    const double magnification = view_.is_cone() ? ray[n] / (depth_ - view_.source()[n]) : 1;
    const auto in_plane = [&](const Point& step) {
      return moved({}, 1 / magnification, moved(step, -step[n] / ray[n], ray));
    };
    const double area = norm(outer(in_plane(view_.column_step(col)), in_plane(view_.row_step()))) /
                        (box_.spacing[axes_.within[0]] * box_.spacing[axes_.within[1]]);
    const double voxel_volume = box_.spacing[0] * box_.spacing[1] * box_.spacing[2];
    return voxel_volume / view_.pixel_area() * magnification * magnification * area;
  }

  // Calls `visit(pixel, from, to, factor)` for the pixels of a column, with their edges on its centre line.
  template <class Visit>
  void pixels_of(Index col, Factor factor, Visit visit) const {
    const auto j = static_cast<double>(col);
    for (Index row = 0; row < view_.rows(); ++row) {
      const auto i = static_cast<double>(row);
      visit(row * view_.cols() + col, place_of(view_.pixel(i - 0.5, j))[1], place_of(view_.pixel(i + 0.5, j))[1],
            factor == Factor::length ? length_per_plane(i, j) : interpolating_factor(i, j));
    }
  }

  Box box_;
  View view_;
  Axes axes_;
  Index first_plane_, last_plane_;
  double depth_;        // of the middle plane
  Point anchor_;        // An edge of the lattice passes through it, seen along the planes' normal.
  double width_ = 0.8;  // of a cell in the middle plane, in voxels
  Place first_{};       // the first stored cell, from the anchor
  std::array<Index, 2> count_{};
};

// Calls `visit(slab, first_voxel, first_pixel)` for each slab of each view of each member of a batch.
template <class Visit>
void for_slabs(const Grid& grid, const Scan& scan, Index batch, Visit visit) {
  const Box box(grid);
  for (Index index = 0; index < scan.views(); ++index) {
    const View view(scan, index);
    const Axes axes(box, view);
    const Index planes = box.count[axes.normal];
    const Index slabs = slab_count(box, view, axes.normal);
    for (Index k = 0; k < slabs; ++k) {
      const Slab slab(box, view, axes, k * planes / slabs, (k + 1) * planes / slabs - 1);
      for (Index member = 0; member < batch; ++member)
        visit(slab, member * grid.size(), member * scan.size() + index * view.rows() * view.cols());
    }
  }
}

Doubles project(const Grid& grid, const Scan& scan, const std::vector<float>& volume, Factor factor) {
  const Index batch = std::ssize(volume) / grid.size();
  Doubles projections(batch * scan.size());
  for_slabs(grid, scan, batch, [&](const Slab& slab, Index voxel, Index pixel) {
    slab.project(std::span(volume).subspan(voxel), factor, std::span(projections).subspan(pixel));
  });
  return projections;
}

Doubles back_project(const Grid& grid, const Scan& scan, const std::vector<float>& projections, Factor factor) {
  const Index batch = std::ssize(projections) / scan.size();
  Doubles volume(batch * grid.size());
  for_slabs(grid, scan, batch, [&](const Slab& slab, Index voxel, Index pixel) {
    slab.back_project(std::span(projections).subspan(pixel), factor, std::span(volume).subspan(voxel));
  });
  return volume;
}

}  // namespace

std::vector<double> forward(const Grid& grid, const Scan& scan, const std::vector<float>& volume) {
  return project(grid, scan, volume, Factor::length);
}

std::vector<double> adjoint(const Grid& grid, const Scan& scan, const std::vector<float>& projections) {
  return back_project(grid, scan, projections, Factor::length);
}

std::vector<double> interpolating(const Grid& grid, const Scan& scan, const std::vector<float>& projections) {
  return back_project(grid, scan, projections, Factor::interpolating);
}

std::vector<double> spreading(const Grid& grid, const Scan& scan, const std::vector<float>& volume) {
  return project(grid, scan, volume, Factor::interpolating);
}

}  // namespace raysum::oracle::footprint
