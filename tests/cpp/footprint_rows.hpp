// Rows of the footprint model's matrix, by the oracle. Each costs a back projection of one view.
#pragma once

#include <numeric>
#include <vector>

#include "tests/cpp/oracle.hpp"

namespace raysum::oracle::footprint {

/// The weight of every voxel for one pixel, which counts through all views in C order.
inline std::vector<double> row(const Grid& grid, const Scan& scan, Index pixel) {
  std::vector<float> image(scan.size() / scan.views());
  image[pixel % std::ssize(image)] = 1;
  return adjoint(grid, scan.subset({pixel / std::ssize(image)}), image);
}

inline double squared_row_norm(const Grid& grid, const Scan& scan, Index pixel) {
  const std::vector<double> weights = row(grid, scan, pixel);
  return std::inner_product(weights.begin(), weights.end(), weights.begin(), 0.);
}

inline std::vector<double> squared_row_norms(const Grid& grid, const Scan& scan) {
  std::vector<double> norms(scan.size());
  for (Index pixel = 0; pixel < scan.size(); ++pixel) norms[pixel] = squared_row_norm(grid, scan, pixel);
  return norms;
}

}  // namespace raysum::oracle::footprint
