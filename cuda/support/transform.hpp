// Fourier transforms as plans ask for them.
#pragma once

#include <cstddef>

namespace raysum::detail::gpu {

/// Contiguous rows, each of `length` real numbers or of `length / 2 + 1` complex ones. The length is even.
struct TransformShape {
  int length = 0;
  int rows = 0;  ///< 0 for no transform.

  bool operator<(const TransformShape& other) const {
    return length != other.length ? length < other.length : rows < other.rows;
  }
};

enum class Direction {
  to_complex,
  to_real,  ///< Leaves out the factor 1 / length, and may overwrite its input.
};

/// Transforms each row on its own. The three arrays are apart, and aligned to 256 bytes.
struct Transform {
  TransformShape shape;
  Direction direction;
  float* real;
  float* complex;
  std::byte* work_area;
};

}  // namespace raysum::detail::gpu
