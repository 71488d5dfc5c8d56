// The slice-sharing kernel. Forward and back projection of a slice are one problem: every output sums an interpolated
// value from each of many lines. For a ray the lines are voxel planes, and for a voxel they are views.
#pragma once

#include <cstdint>
#include <limits>
#include <span>

#include "src/cpu/common/blocks.hpp"
#include "src/cpu/instruction_set.hpp"
#include "src/cpu/slice_sharing/tile.hpp"

namespace raysum::detail::cpu {

/// An offset, in floats, into a packed array. Such an array starts with `kMaxLanes` zeros, and its samples follow.
using PackedOffset = std::uint32_t;
inline constexpr Index kFirstSample = kMaxLanes;
inline constexpr Index kMaxPackedFloats = std::numeric_limits<PackedOffset>::max() - kFirstSample;

/// What tells one output from another: a voxel's x and y, or a ray's origin and slope.
struct Point {
  double a;
  double b;
};

/// A line of `size` samples in a packed array, each of one float per lane.
/// Sample i adds to an output with the weight `hat((i - position(point)) / reach)`.
struct Line {
  PackedOffset start;
  PackedOffset stride;
  int size;
  double at_origin, per_a, per_b;
  double reach;

  [[nodiscard]] double position(double a, double b) const { return at_origin + per_a * a + per_b * b; }
};

/// The number of lanes to work on at once for `slices` slices: all of them if possible, and at most `most`.
int lanes_for(Index slices, Index most, InstructionSet instructions);

/// Adds every line to every output of `tile`, whose lanes come from `lanes_for`. `points` go row by row.
void sum_lines(InstructionSet instructions, const float* packed, std::span<const Line> lines,
               std::span<const Point> points, Tile& tile);

}  // namespace raysum::detail::cpu
