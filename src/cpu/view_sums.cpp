// The sums for geometry gradients. The volume is packed some planes at a time, for each dominant axis. A task owns some
// tiles of one view and their sums. Tasks do not depend on the number of threads, so neither do the bits of a result.
#include "src/cpu/view_sums.hpp"

#include <algorithm>

#include "src/cpu/buffer.hpp"
#include "src/geometry/ray_axes.hpp"

namespace raysum::detail::cpu {
namespace {

constexpr int kTileSide = 16;
constexpr int kBandPlanes = 128;  // what a ray reads of this many planes stays in the cache for its neighbour
constexpr Index kBandFloats = Index{1} << 26;
constexpr Index kLeastTasks = 512;

void pack(const Machine& machine, const Input& volume, Index member, const PaddedBand& band, float* to) {
  const Input source =
      volume.permuted(array_axis(band.plane_axis), array_axis(band.line_axis()), array_axis(band.element_axis));
  const int planes = band.planes.size();
  machine.for_each(ceil_div(planes, kTileSide), static_cast<double>(planes * band.plane_size()), [&](Index task) {
    const Index first = task * kTileSide;
    const Index end = std::min<Index>(first + kTileSide, planes);
    std::fill(to + first * band.plane_size(), to + end * band.plane_size(), 0.F);
    for (Index line = 0; line < band.lines; ++line) {
      for (Index plane = first; plane < end; ++plane) {
        float* const row = to + plane * band.plane_size() + (line + kBandBorder) * band.pitch() + kBandBorder;
        const float* const from = &source(member, band.planes.begin + plane, line, 0);
        for (Index element = 0; element < band.elements; ++element) row[element] = from[element * source.stride[3]];
      }
    }
  });
}

template <class View>
class Summation {
 public:
  Summation(const Machine& machine, const Geometry& geometry, const std::vector<View>& views, double tolerance)
      : machine_(machine),
        geometry_(geometry),
        views_(views),
        tolerance_(tolerance),
        rows_(geometry.rows * geometry.subrows),
        cols_(geometry.cols * geometry.subcols),
        tiles_(Index{ceil_div(rows_, kTileSide)} * ceil_div(cols_, kTileSide)),
        parts_(std::min(tiles_, ceil_div<Index>(kLeastTasks, std::ssize(views)))),
        sums_(views.size() * parts_) {}

  void add_axis(int axis, const Input& volume, const Input& projections) {
    std::vector<int> views;
    for (int view = 0; view < std::ssize(views_); ++view) {
      if ((dominant_axes(views_[view], geometry_) >> axis & 1) != 0) views.push_back(view);
    }
    if (views.empty()) return;
    const int(&size)[3] = geometry_.size;
    const int element_axis = axis == 0 ? 1 : 0;
    PaddedBand band{nullptr, 1, {}, axis, element_axis, size[axis], size[3 - axis - element_axis], size[element_axis]};
    const int planes =
        static_cast<int>(std::clamp<Index>(kBandFloats / band.plane_size(), 1, std::min(kBandPlanes, size[axis])));
    const Buffer packed(planes * band.plane_size());
    band.data = packed.data();
    const double work = static_cast<double>(views.size()) * rows_ * cols_ * planes;
    for (Index member = 0; member < volume.shape[0]; ++member) {
      for (int first = 0; first < size[axis]; first += planes) {
        band.planes = {first, std::min(first + planes, size[axis])};
        pack(machine_, volume, member, band, packed.data());
        machine_.for_each(std::ssize(views) * parts_, 4 * work, [&](Index task) {
          add_part(band, views[task / parts_], task % parts_, projections, member);
        });
      }
    }
  }

  [[nodiscard]] std::vector<ViewSums> totals() const {
    std::vector<ViewSums> totals(views_.size());
    for (Index part = 0; part < std::ssize(sums_); ++part) {
      for (int k = 0; k < ViewSums::kTerms; ++k) totals[part / parts_].term[k] += sums_[part].term[k];
    }
    return totals;
  }

 private:
  void add_part(const PaddedBand& band, int view, Index part, const Input& projections, Index member) {
    ViewSums sums = sums_[view * parts_ + part];
    const Index across = ceil_div(cols_, kTileSide);
    vectorised(machine_.instructions, [&](auto /*width*/) {
      for (Index tile = part * tiles_ / parts_; tile < (part + 1) * tiles_ / parts_; ++tile) {
        const auto top = static_cast<int>(tile / across * kTileSide);
        const auto left = static_cast<int>(tile % across * kTileSide);
        for (int i = top; i < std::min(top + kTileSide, rows_); ++i) {
          for (int j = left; j < std::min(left + kTileSide, cols_); ++j) {
            const float* const pixel = &projections(member, view, i / geometry_.subrows, j / geometry_.subcols);
            add_ray(views_[view], i, j, band, pixel, 0, tolerance_, sums);
          }
        }
      }
    });
    sums_[view * parts_ + part] = sums;
  }

  const Machine& machine_;
  const Geometry& geometry_;
  const std::vector<View>& views_;
  double tolerance_;
  int rows_, cols_;      // of rays
  Index tiles_, parts_;  // of a view
  std::vector<ViewSums> sums_;
};

}  // namespace

std::vector<ViewSums> sum_views(const Machine& machine, const Geometry& geometry, double tolerance, const Input& volume,
                                const Input& projections) {
  return geometry.visit([&](const auto& views) {
    Summation summation(machine, geometry, views, tolerance);
    for (int axis = 0; axis < 3; ++axis) summation.add_axis(axis, volume, projections);
    return summation.totals();
  });
}

}  // namespace raysum::detail::cpu
