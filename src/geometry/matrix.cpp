#include "src/geometry/matrix.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "src/geometry/footprint_model.hpp"
#include "src/geometry/pixel_footprint.hpp"
#include "src/support/message.hpp"

namespace raysum::detail {
namespace {

using Entries = std::vector<std::pair<Index, double>>;

// Calls `use(ray)` for the rays of each pixel in C order, and `end_pixel()` after them.
template <class Use, class End>
void for_each_ray(const Geometry& geometry, Use use, End end_pixel) {
  geometry.visit([&](const auto& views) {
    for (const auto& view : views) {
      for (Index pixel = 0; pixel < Index{geometry.rows} * geometry.cols; ++pixel) {
        const auto row = static_cast<int>(pixel / geometry.cols) * geometry.subrows;
        const auto col = static_cast<int>(pixel % geometry.cols) * geometry.subcols;
        for (int ray = 0; ray < geometry.subrows * geometry.subcols; ++ray) {
          const int subrow = ray / geometry.subcols;
          use(ray_at(view, row + subrow, col + ray % geometry.subcols));
        }
        end_pixel();
      }
    }
  });
}

void add_weights(const Ray& ray, const int (&size)[3], Entries& entries) {
  const Range planes = planes_hit(ray, size);
  for (int plane = planes.begin; plane < planes.end; ++plane) {
    for (int corner = 0; corner < 4; ++corner) {
      Index voxel[3] = {plane, plane, plane};
      double share = 1;
      for (const int turn : {1, 2}) {
        const int axis = (ray.axis + turn) % 3;
        const double position = ray.origin[axis] + plane * ray.slope[axis];
        voxel[axis] = static_cast<Index>(std::floor(position)) + ((corner & turn) != 0 ? 1 : 0);
        share *= voxel[axis] >= 0 && voxel[axis] < size[axis] ? hat(position - static_cast<double>(voxel[axis])) : 0;
      }
      if (share > kLeastShare)
        entries.emplace_back((voxel[2] * size[1] + voxel[1]) * size[0] + voxel[0], share * ray.weight);
    }
  }
}

void append_row(Entries& entries, SparseMatrix& matrix) {
  std::ranges::sort(entries);
  for (std::size_t k = 0; k < entries.size();) {
    const Index column = entries[k].first;
    double sum = 0;
    for (; k < entries.size() && entries[k].first == column; ++k) sum += entries[k].second;
    matrix.columns.push_back(column);
    matrix.values.push_back(static_cast<float>(sum));
  }
  matrix.row_starts.push_back(std::ssize(matrix.values));
  entries.clear();
}

static_assert(1 / kNarrowestCell < PixelFootprint::kLinesPerVoxel - 1);

// Calls `use(detector, footprint)` for the slabs of each pixel in C order, and `end_pixel()` after them.
template <class Use, class End>
void for_each_footprint(const Geometry& geometry, Use use, End end_pixel) {
  for (int view = 0; view < geometry.views(); ++view) {
    const std::vector<VirtualDetector> detectors = virtual_detectors(geometry, view);
    for (int row = 0; row < geometry.rows; ++row) {
      for (int col = 0; col < geometry.cols; ++col) {
        for (const VirtualDetector& detector : detectors)
          use(detector, PixelFootprint(detector, geometry.size, row, col));
        end_pixel();
      }
    }
  }
}

void add_weights(const PixelFootprint& pixel, const int (&axes)[3], const int (&size)[3], Entries& entries) {
  const Index strides[3] = {1, size[0], Index{size[0]} * size[1]};
  for (int plane = pixel.planes().begin; plane < pixel.planes().end; ++plane) {
    pixel.for_each_run(plane, [&](int y, int z, const PixelFootprint::Run& shares) {
      for (int k = 0; k < PixelFootprint::kRun; ++k) {
        const double weight = shares[k] * pixel.length();
        if (std::abs(shares[k]) > kLeastShare && static_cast<float>(weight) != 0)
          entries.emplace_back(plane * strides[axes[0]] + (y + k) * strides[axes[1]] + z * strides[axes[2]], weight);
      }
    });
  }
}

// Returns a bound on the number of entries. It stops as soon as they could take more than `most_bytes`.
Index count_entries(const Geometry& geometry, const SparseMatrix& matrix, Index most_bytes) {
  constexpr Index kEntryBytes = sizeof(Index) + sizeof(float);
  Index entries = 0;
  const auto check = [&] {
    if (entries + matrix.rows <= most_bytes / kEntryBytes) return;
    throw Error(ErrorKind::out_of_memory, text("Out of host memory: the matrix of ", matrix.rows, " rays and ",
                                               matrix.cols, " voxels could take more than ", most_bytes, " bytes."));
  };
  if (geometry.model() == Model::footprint) {
    for_each_footprint(
        geometry,
        [&](const VirtualDetector& /*detector*/, const PixelFootprint& pixel) { entries += pixel.most_voxels(); },
        check);
  } else {
    for_each_ray(
        geometry,
        [&](const Ray& ray) { entries += Index{geometry.planar ? 2 : 4} * planes_hit(ray, geometry.size).size(); },
        check);
  }
  return entries;
}

}  // namespace

SparseMatrix matrix_of(const Geometry& geometry, Index most_bytes) {
  SparseMatrix matrix{.rows = geometry.pixels(), .cols = geometry.voxels()};
  const Index entries = count_entries(geometry, matrix, most_bytes);
  matrix.row_starts.reserve(matrix.rows + 1);
  matrix.row_starts.push_back(0);
  matrix.columns.reserve(entries);
  matrix.values.reserve(entries);
  Entries row;
  const auto end_row = [&] { append_row(row, matrix); };
  if (geometry.model() == Model::footprint) {
    for_each_footprint(
        geometry,
        [&](const VirtualDetector& detector, const PixelFootprint& pixel) {
          add_weights(pixel, detector.axes, geometry.size, row);
        },
        end_row);
  } else {
    for_each_ray(
        geometry, [&](const Ray& ray) { add_weights(ray, geometry.size, row); }, end_row);
  }
  return matrix;
}

}  // namespace raysum::detail
