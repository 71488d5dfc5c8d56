// Step 1 of the footprint model times its transpose: for two cells, the sum over all voxels of the product of their
// weights. In one plane that is a factor along y times one along z, and 0 unless the cells are close along both.
#pragma once

#include <vector>

#include "src/cpu/instruction_set.hpp"
#include "src/geometry/virtual_detector.hpp"

namespace raysum::detail::cpu::footprint_norms {

/// Cells that share a voxel are under this many apart, since each is over half a voxel wide.
inline constexpr int kDistances = 3;

class CellProducts {
 public:
  /// For the cells `y` of every line, in some planes. `size` is that of the grid, along its own axes.
  CellProducts(InstructionSet instructions, const VirtualDetector& detector, const int (&size)[3], Range planes,
               Range y);

  /// Sums over the planes, for some of the cells of one line.
  void sum_line(int line, Range y);

  /// Of a cell in the line that was summed last, and the one that is `dy` and `dz` further on.
  [[nodiscard]] double at(int y, int dy, int dz) const {
    return sums_[(dy * kDistances + dz) * pitch_[0] + (y - first_)];
  }

 private:
  InstructionSet instructions_;
  int planes_;
  int first_;                      // the first cell along y
  Index pitch_[2];                 // the cells along y and z, with room for a last register
  std::vector<float> factors_[2];  // along y and z: by plane, distance and cell
  std::vector<double> sums_;       // by both distances, and cell
};

}  // namespace raysum::detail::cpu::footprint_norms
