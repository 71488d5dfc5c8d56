#pragma once

#include <algorithm>

#include "src/support/portable.hpp"

namespace raysum::detail::cpu {

/// A length cut into blocks of equal size, but for the last.
struct Blocks {
  Index length;
  int size;

  [[nodiscard]] Index count() const { return ceil_div<Index>(length, size); }
  [[nodiscard]] Index first(Index block) const { return block * size; }
  [[nodiscard]] int size_of(Index block) const {
    return static_cast<int>(std::min<Index>(size, length - first(block)));
  }

  /// The indices in a block. `length` must fit an `int`.
  [[nodiscard]] Range range(Index block) const {
    const auto begin = static_cast<int>(first(block));
    return {begin, begin + size_of(block)};
  }
};

}  // namespace raysum::detail::cpu
