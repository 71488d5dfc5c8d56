#pragma once

#include "raysum/sparse_matrix.hpp"
#include "src/geometry/geometry.hpp"

namespace raysum::detail {

/// The weights of the forward projection. Throws before it allocates if they could take more than `most_bytes`.
SparseMatrix matrix_of(const Geometry& geometry, Index most_bytes);

}  // namespace raysum::detail
