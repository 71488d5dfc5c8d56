// How a warp weighs a row of the projections into a buffer and out of it. A lane owns every 32nd element.
#pragma once

#include "cuda/filter/kernels.hpp"
#include "cuda/support/device_math.cuh"

namespace raysum::detail::gpu {

inline constexpr int kRowThreads = 32 * kRowWarps;

struct alignas(8) Complex {
  float real, imag;
};

/// Calls `write(i, read(i))` for this lane's elements. Several reads come first, so that they are in flight together.
template <class Read, class Write>
__device__ __forceinline__ void for_lane(Range range, Read read, Write write) {
  constexpr int kInFlight = 8;
  RAYSUM_NO_UNROLL
  for (int first = range.begin + lane_index(); first < range.end; first += 32 * kInFlight) {
    decltype(read(0)) values[kInFlight] = {};
#pragma unroll
    for (int k = 0; k < kInFlight; ++k) {
      if (first + 32 * k < range.end) values[k] = read(first + 32 * k);
    }
#pragma unroll
    for (int k = 0; k < kInFlight; ++k) {
      if (first + 32 * k < range.end) write(first + 32 * k, values[k]);
    }
  }
}

__device__ __forceinline__ int row_of_warp() { return static_cast<int>(blockIdx.x) * kRowWarps + warp_index(); }

struct RowPlace {
  Index view, member;
  int row;

  template <class Array>
  __device__ explicit RowPlace(const RowMoveArguments<Array>& args) {
    const Index index = args.piece.first + row_of_warp();
    const Index image = index / args.layout.rows;
    row = static_cast<int>(index - image * args.layout.rows);
    view = image / args.projections.shape[0];
    member = image - view * args.projections.shape[0];
  }
};

/// Writes the whole pitch.
__device__ __forceinline__ void load_row(const RowMoveArguments<Input>& args, const RowPlace& place, float* to) {
  const auto clear = [&](int begin, int end) {
    for (int col = begin + lane_index(); col < end; col += 32) to[col] = 0;
  };
  if (place.view >= args.projections.shape[1]) return clear(0, args.piece.pitch);

  const RowWeights weights(args.layout, args.views[place.view], args.profiles, place.row);
  const float* const from = &args.projections(place.member, place.view, place.row, 0);
  if (const Range filtered = args.layout.filtered; args.layout.adjoint) {
    for (int col = lane_index(); col < args.piece.pitch; col += 32)
      to[col] =
          filtered.contains(col) ? weights.after(col) * from[(col - filtered.begin) * args.projections.stride[3]] : 0;
    return;
  }
  const Range measured = args.layout.measured;
  const auto read = [&](int col) { return from[(col - measured.begin) * args.projections.stride[3]]; };
  for_lane(measured, read, [&](int col, float value) { to[col] = weights.before(col) * value; });
  clear(0, measured.begin);
  clear(measured.end, args.piece.pitch);
}

/// What `store_row` needs to know of a loaded row. The whole warp calls this, once it can see that row.
__device__ __forceinline__ RowEdges edges_of(const RowMoveArguments<Input>& args, const RowPlace& place,
                                             const float* loaded) {
  const RowLayout& layout = args.layout;
  if (!layout.padded) return {};
  if (!layout.adjoint) return {loaded[layout.measured.begin], loaded[layout.measured.end - 1]};
  const RowWeights weights(layout, args.views[place.view], args.profiles, place.row);
  RowEdges sums{};
  RAYSUM_NO_UNROLL
  for (int col = layout.filtered.begin + lane_index(); col < layout.filtered.end; col += 32) {
    sums.first += weights.padding(col).first * loaded[col];
    sums.last += weights.padding(col).last * loaded[col];
  }
  for (int half = 16; half > 0; half /= 2) {
    sums.first += __shfl_xor_sync(~0U, sums.first, half);
    sums.last += __shfl_xor_sync(~0U, sums.last, half);
  }
  return sums;
}

__device__ __forceinline__ void store_row(const RowMoveArguments<Output>& args, const RowPlace& place,
                                          const float* from, RowEdges edges) {
  const RowWeights weights(args.layout, args.views[place.view], args.profiles, place.row);
  float* const to = &args.projections(place.member, place.view, place.row, 0);
  if (const Range measured = args.layout.measured; args.layout.adjoint) {
    for (int col = measured.begin + lane_index(); col < measured.end; col += 32)
      to[(col - measured.begin) * args.projections.stride[3]] = weights.measured(col, from[col], edges);
    return;
  }
  const Range filtered = args.layout.filtered;
  for_lane(
      filtered, [&](int col) { return weights.filtered(col, from[col], edges); },
      [&](int col, float value) { to[(col - filtered.begin) * args.projections.stride[3]] = value; });
}

}  // namespace raysum::detail::gpu
