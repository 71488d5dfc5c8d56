#include "src/geometry/matrix.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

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

}  // namespace

SparseMatrix matrix_of(const Geometry& geometry, Index most_bytes) {
  SparseMatrix matrix{.rows = Index{geometry.views()} * geometry.rows * geometry.cols,
                      .cols = Index{geometry.size[0]} * geometry.size[1] * geometry.size[2]};
  constexpr Index kEntryBytes = sizeof(Index) + sizeof(float);
  Index entries = 0;
  for_each_ray(
      geometry,
      [&](const Ray& ray) { entries += Index{geometry.planar ? 2 : 4} * planes_hit(ray, geometry.size).size(); },
      [&] {
        if (entries + matrix.rows <= most_bytes / kEntryBytes) return;
        throw Error(ErrorKind::out_of_memory,
                    text("Out of host memory: the matrix of ", matrix.rows, " rays and ", matrix.cols,
                         " voxels could take more than ", most_bytes, " bytes."));
      });
  matrix.row_starts.reserve(matrix.rows + 1);
  matrix.row_starts.push_back(0);
  matrix.columns.reserve(entries);
  matrix.values.reserve(entries);
  Entries row;
  for_each_ray(
      geometry, [&](const Ray& ray) { add_weights(ray, geometry.size, row); }, [&] { append_row(row, matrix); });
  return matrix;
}

}  // namespace raysum::detail
