// The footprint family: every geometry under the footprint model, which src/geometry/virtual_detector.hpp defines.
#include <algorithm>
#include <cmath>
#include <vector>

#include "raysum/error.hpp"
#include "src/cpu/families.hpp"
#include "src/geometry/footprint_model.hpp"

namespace raysum::detail::cpu {
namespace {

// Calls `use(cell, weight)` for the cells in the mean between two edges.
template <class Use>
void for_mean(double from, double to, int cells, Use use) {
  const auto begin = static_cast<int>(clamped<double>(std::min(from, to) - 1, 0, cells));
  const auto end = static_cast<int>(clamped<double>(std::max(from, to) + 2, 0, cells));
  for (int cell = begin; cell < end; ++cell)
    use(cell, (share_before(to - cell - 0.5) - share_before(from - cell - 0.5)) / (to - from));
}

struct Overlap {
  int cell, voxel;
  double share;  // of the cell
};

std::vector<Overlap> overlaps(const VirtualDetector& detector, int k, int plane, int voxels) {
  std::vector<Overlap> found;
  const double width = detector.width_at(plane);
  for (int cell = 0; cell < detector.size[k]; ++cell) {
    const double edge = detector.start[k] + plane * detector.drift[k] + cell * width;
    for (auto voxel = static_cast<int>(clamped<double>(edge, 0, voxels)); voxel < voxels && voxel < edge + width;
         ++voxel)
      found.push_back({cell, voxel, (std::min(edge + width, voxel + 1.) - std::max<double>(edge, voxel)) / width});
  }
  return found;
}

// Calls `use(cell, voxel, weight)` for each pair that overlaps in one plane.
template <class T, class Use>
void for_overlaps(const VirtualDetector& detector, const Strided<T>& volume, Index member, int plane, Use use) {
  const Strided<T> turned =
      volume.permuted(array_axis(detector.axes[0]), array_axis(detector.axes[1]), array_axis(detector.axes[2]));
  const std::vector<Overlap> along_z = overlaps(detector, 1, plane, static_cast<int>(turned.shape[3]));
  for (const Overlap& y : overlaps(detector, 0, plane, static_cast<int>(turned.shape[2]))) {
    for (const Overlap& z : along_z)
      use(Index{y.cell} * detector.size[1] + z.cell, turned(member, plane, y.voxel, z.voxel), y.share * z.share);
  }
}

// Calls `use(n, cell, weight)` for each cell that counts for line n of column j.
template <class Use>
void for_cells_of_column(const VirtualDetector& detector, int j, Use use) {
  const CellLine left = detector.column(j - 0.5);
  const CellLine right = detector.column(j + 0.5);
  for (int n = 0; n < detector.size[1]; ++n) {
    for_mean(left.at + left.slope * (n + 0.5), right.at + right.slope * (n + 0.5), detector.size[0],
             [&](int m, double weight) { use(n, Index{m} * detector.size[1] + n, weight); });
  }
}

// Calls `use(i, n, weight)` for each line n that counts for pixel (i, j).
template <class Use>
void for_lines_of_column(const VirtualDetector& detector, Operation operation, int rows, int j, Use use) {
  const CellRay ray = detector.first_ray(j);
  const CellRay& v = detector.v;
  const auto z_at = [&](double i) { return (ray.z + i * v.z) / (ray.w + i * v.w); };
  for (int i = 0; i < rows; ++i) {
    const double w = ray.w + i * v.w;
    const double factor = interpolates(operation) ? detector.interpolating_factor(j) / w
                                                  : detector.length_at((ray.y + i * v.y) / w, z_at(i));
    for_mean(z_at(i - 0.5), z_at(i + 0.5), detector.size[1], [&](int n, double weight) { use(i, n, weight * factor); });
  }
}

void project(const Machine& machine, const Geometry& geometry, Operation operation, const Input& volume,
             const Output& projections) {
  const Index views = geometry.views();
  machine.for_each(volume.shape[0] * views, 4. * static_cast<double>(volume.size() * views), [&](Index task) {
    const Index member = task / views;
    for (const VirtualDetector& detector : virtual_detectors(geometry, static_cast<int>(task % views))) {
      std::vector<double> cells(Index{detector.size[0]} * detector.size[1]);
      for (int plane = detector.planes.begin; plane < detector.planes.end; ++plane) {
        machine.checkpoint();
        for_overlaps(detector, volume, member, plane,
                     [&](Index cell, float voxel, double weight) { cells[cell] += weight * voxel; });
      }
      for (int j = 0; j < geometry.cols; ++j) {
        std::vector<double> means(detector.size[1]);
        for_cells_of_column(detector, j, [&](int n, Index cell, double weight) { means[n] += weight * cells[cell]; });
        for_lines_of_column(detector, operation, geometry.rows, j, [&](int i, int n, double weight) {
          projections(member, detector.view, i, j) += static_cast<float>(weight * means[n]);
        });
      }
    }
  });
}

void back_project(const Machine& machine, const Geometry& geometry, Operation operation, const Input& projections,
                  const Output& volume) {
  for (Index task = 0; task < volume.shape[0] * geometry.views(); ++task) {
    const Index member = task / geometry.views();
    for (const VirtualDetector& detector : virtual_detectors(geometry, static_cast<int>(task % geometry.views()))) {
      std::vector<double> cells(Index{detector.size[0]} * detector.size[1]);
      for (int j = 0; j < geometry.cols; ++j) {
        std::vector<double> means(detector.size[1]);
        for_lines_of_column(detector, operation, geometry.rows, j, [&](int i, int n, double weight) {
          means[n] += weight * projections(member, detector.view, i, j);
        });
        for_cells_of_column(detector, j, [&](int n, Index cell, double weight) { cells[cell] += weight * means[n]; });
      }
      machine.for_each(detector.planes.size(), static_cast<double>(volume.size()), [&](Index plane) {
        for_overlaps(
            detector, volume, member, detector.planes.begin + static_cast<int>(plane),
            [&](Index cell, float& voxel, double weight) { voxel += static_cast<float>(weight * cells[cell]); });
      });
    }
  }
}

Plan plan(const Geometry& geometry, Operation operation) {
  if (geometry.model() != Model::footprint) return {};
  if (operation == Operation::squared_row_norms)
    throw Error(ErrorKind::device_failure, "The footprint model has no kernels for row norms.");
  const auto run = operation == Operation::forward || operation == Operation::spreading ? project : back_project;
  return [&geometry, operation, run](const Machine& machine, const Input& input, const Output& output) {
    run(machine, geometry, operation, input, output);
  };
}

}  // namespace

const Family kFootprint{.name = "footprint", .plan = plan};

}  // namespace raysum::detail::cpu
