#pragma once

#include <vector>

#include "raysum/types.hpp"

namespace raysum {

/// Compressed sparse rows. Row r has the entries from `row_starts[r]` up to `row_starts[r + 1]`, by rising column.
struct SparseMatrix {
  Index rows = 0;
  Index cols = 0;
  std::vector<Index> row_starts{};
  std::vector<Index> columns{};
  std::vector<float> values{};
};

}  // namespace raysum
