// The operators in float64, written from their definitions and sharing no code with the library. Slow: for small sizes.
//
// Arrays are in C order. An input that is n times too long is a batch of n.
#pragma once

#include <vector>

#include "raysum/grid.hpp"
#include "raysum/scan.hpp"

namespace raysum::oracle {

std::vector<double> forward(const Grid& grid, const Scan& scan, const std::vector<float>& volume,
                            Supersampling supersampling = 1);

std::vector<double> adjoint(const Grid& grid, const Scan& scan, const std::vector<float>& projections,
                            Supersampling supersampling = 1);

std::vector<double> interpolating(const Grid& grid, const Scan& scan, const std::vector<float>& projections);

std::vector<double> squared_row_norms(const Grid& grid, const Scan& scan, Supersampling supersampling = 1);

/// The same under the footprint model, for a 3D scan that it serves. A NaN spreads far here.
namespace footprint {

std::vector<double> forward(const Grid& grid, const Scan& scan, const std::vector<float>& volume);

std::vector<double> adjoint(const Grid& grid, const Scan& scan, const std::vector<float>& projections);

std::vector<double> interpolating(const Grid& grid, const Scan& scan, const std::vector<float>& projections);

/// The transpose of `interpolating`.
std::vector<double> spreading(const Grid& grid, const Scan& scan, const std::vector<float>& volume);

}  // namespace footprint

/// |actual - expected| / |expected| in L2: 0 for equal arrays, and infinite for unequal sizes or a NaN.
double relative_error(const std::vector<float>& actual, const std::vector<double>& expected);

/// Standard normal values, the same for the same seed.
std::vector<float> noise(Index count, unsigned seed);

}  // namespace raysum::oracle
