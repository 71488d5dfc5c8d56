// Checks that grids and scans share.
#pragma once

#include <string>
#include <vector>

#include "raysum/types.hpp"

namespace raysum::detail {

/// An index along one axis fits an `int`, with room to step past either end.
inline constexpr Index kMaxLength = Index{1} << 30;

/// A size in bytes fits an `Index`.
inline constexpr Index kMaxElements = Index{1} << 59;

/// Directions whose angle has a smaller sine count as parallel. Vectors rounded to float32 stay under it.
inline constexpr double kParallelSine = 1e-6;

/// Refuses a length outside 1 to `kMaxLength`, or a product over `kMaxElements`.
void check_shape(const char* name, const Shape& shape);

void check_detector(const Shape& detector);

/// "(x, y, z)", or "(x, y)" for a vector of a 2D (`flat`) problem that has no z.
std::string vector_text(Vec3 vector, bool flat);

Index product(const Shape& shape);

/// `count` finite numbers: those given, a single one repeated, or `fallback`. `each` names what is counted.
std::vector<double> broadcast(const char* name, const Values& values, Index count, const char* each, double fallback);

/// A finite vector for each view: those given, or a single one repeated. `flat` ones have no z; directions are not 0.
std::vector<Vec3> per_view(const char* name, std::vector<Vec3> list, Index views, bool flat, bool is_direction);

/// As `broadcast`, for positive lengths along each axis.
std::vector<double> spacings(const char* name, const Values& values, Index axes);

}  // namespace raysum::detail
