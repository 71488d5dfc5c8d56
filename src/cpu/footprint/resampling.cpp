// The real detector is taken in strips of `kLanes` columns. Step 2 has its lanes along z, and step 3 across the strip's
// columns, so the means between them are transposed.
#include "src/cpu/footprint/resampling.hpp"

#include <algorithm>

#include "src/cpu/buffer.hpp"
#include "src/cpu/footprint/prefetching.hpp"
#include "src/cpu/footprint/strip.hpp"
#include "src/cpu/footprint/transpose.hpp"

namespace raysum::detail::cpu::footprints {
namespace {

// Step 2 in an upright strip, whose weights are the same in every line. Calls `use(col, cell, weight)`.
template <class Use>
void for_upright_weights(const Strip& strip, int cols, const Use& use) {
  for (int col = 0; col < cols; ++col) {
    Means means;
    strip.column_means(col, 0, means);
    means.for_weights<4>(0, [&](int cell, const auto& weights) {
      if (weights[0] != 0) use(col, cell, weights[0] * means.scale[0]);
    });
  }
}

void add_scaled(const float* from, float weight, float* to, Index count) {
  for (Index n = 0; n < count; n += kLanes) {
#pragma omp simd
    for (int lane = 0; lane < kLanes; ++lane) to[n + lane] += weight * from[n + lane];
  }
}

// The means between steps 2 and 3: one for each column of a strip and each line of cells.
struct Between {
  Index length;      // the lines, up to a multiple of `kLanes`
  float* by_column;  // `kLanes` times `length`
  float* by_line;    // its transpose
};

template <int kWidth>
void columns_from_cells(const Strip& strip, int cols, const Image& cells, const Between& between) {
  std::fill_n(between.by_column, kLanes * between.length, 0.F);
  if (strip.is_upright()) {
    return for_upright_weights(strip, cols, [&](int col, int cell, float weight) {
      add_scaled(cells.line(cell), weight, between.by_column + col * between.length, between.length);
    });
  }
  for (int n = 0; n < cells.size[1]; n += kLanes) {
    Means means[kLanes];
    for (int col = 0; col < cols; ++col) strip.column_means(col, n, means[col]);
    for (int col = 0; col < cols; ++col)
      means[col].gather<kWidth>(cells.line(0) + n, cells.pitch(), between.by_column + col * between.length + n);
  }
}

template <int kWidth>
void columns_to_cells(const Strip& strip, int cols, const Image& cells, const Between& between) {
  if (strip.is_upright()) {
    return for_upright_weights(strip, cols, [&](int col, int cell, float weight) {
      add_scaled(between.by_column + col * between.length, weight, cells.line(cell), between.length);
    });
  }
  for (int n = 0; n < cells.size[1]; n += kLanes) {
    Means means[kLanes];
    for (int col = 0; col < cols; ++col) strip.column_means(col, n, means[col]);
    for (int col = 0; col < cols; ++col)
      means[col].scatter<kWidth>(between.by_column + col * between.length + n, cells.line(0) + n, cells.pitch());
  }
}

// From a row's first pixel in a strip to its last in the next one, for a prefetch.
template <class T>
Index to_next_strip(const Strided<T>& projections, Range cols) {
  return (lesser<Index>(cols.end + kLanes, projections.shape[3]) - 1 - cols.begin) * projections.stride[3];
}

// The lines of cells that follow those of a strip. They are the next strip's, as far as the columns are upright.
PrefetchRun cells_of_next_strip(const Slab& slab, Range cols) {
  const double edge = slab.detector.column(cols.end - 0.5).at;
  const int way = edge > slab.detector.column(cols.begin - 0.5).at ? 1 : -1;
  const auto line = static_cast<Index>(clamped<double>(edge + way * kCubicReach, 0, slab.cells.size[0]));
  return {slab.cells.line(line), way * kLanes};
}

template <int kWidth>
void strip_from_cells(Operation operation, const Slab& slab, Range cols, const Between& between,
                      const Output& projections) {
  const Strip strip(slab.detector, operation, static_cast<int>(projections.shape[2]), cols);
  columns_from_cells<kWidth>(strip, cols.size(), slab.cells, between);
  for (Index n = 0; n < between.length; n += kLanes)
    transpose<kWidth>(between.by_column + n, between.length, between.by_line + n * kLanes, kLanes);
  const Index ahead = to_next_strip(projections, cols);
  PrefetchRun cells = cells_of_next_strip(slab, cols);
  strip.for_rows([&](int i, const Means& means) {
    cells.prefetch_next();
    cells.prefetch_next();
    alignas(64) float values[kLanes];
    float* const pixels = &projections(0, slab.detector.view, i, cols.begin);
    __builtin_prefetch(pixels + ahead, 0, 2);
    means.gather<kWidth>(between.by_line, kLanes, values);
    if (cols.size() == kLanes && projections.stride[3] == 1) return add_scaled(values, 1, pixels, kLanes);
    for (int col = 0; col < cols.size(); ++col) pixels[col * projections.stride[3]] += values[col];
  });
}

template <int kWidth>
void strip_to_cells(Operation operation, const Slab& slab, Range cols, const Between& between,
                    const Input& projections) {
  const Strip strip(slab.detector, operation, static_cast<int>(projections.shape[2]), cols);
  std::fill_n(between.by_line, between.length * kLanes, 0.F);
  const Index ahead = to_next_strip(projections, cols);
  strip.for_rows([&](int i, const Means& means) {
    const float* pixels = &projections(0, slab.detector.view, i, cols.begin);
    __builtin_prefetch(pixels + ahead, 0, 2);
    alignas(64) float values[kLanes];
    if (cols.size() < kLanes || projections.stride[3] != 1) {
      for (int col = 0; col < kLanes; ++col) values[col] = col < cols.size() ? pixels[col * projections.stride[3]] : 0;
      pixels = values;
    }
    means.scatter<kWidth>(pixels, between.by_line, kLanes);
  });
  for (Index n = 0; n < between.length; n += kLanes)
    transpose<kWidth>(between.by_line + n * kLanes, kLanes, between.by_column + n, between.length);
  columns_to_cells<kWidth>(strip, cols.size(), slab.cells, between);
}

template <class Kernel>
void for_strips(const Machine& machine, const Slab& slab, Range cols, const Kernel& kernel) {
  const Index length = whole_lanes(slab.cells.size[1]);
  const Buffer memory(2 * kLanes * length);
  const Between between{length, memory.data(), memory.data() + kLanes * length};
  for (int col = cols.begin; col < cols.end; col += kLanes) {
    machine.checkpoint();
    const Range strip{col, std::min(col + kLanes, cols.end)};
    vectorised(machine.instructions, [&](auto width) { kernel(width, strip, between); });
  }
}

}  // namespace

void add_cells_to_pixels(const Machine& machine, Operation operation, const Slab& slab, Range cols,
                         const Output& projections) {
  for_strips(machine, slab, cols, [&](auto width, Range strip, const Between& between) {
    strip_from_cells<width()>(operation, slab, strip, between, projections);
  });
}

void add_pixels_to_cells(const Machine& machine, Operation operation, const Slab& slab, Range cols,
                         const Input& projections) {
  for_strips(machine, slab, cols, [&](auto width, Range strip, const Between& between) {
    strip_to_cells<width()>(operation, slab, strip, between, projections);
  });
}

}  // namespace raysum::detail::cpu::footprints
