// To load, scale or store, a warp owns one row, and a lane every 32nd element of it.
//
// In the direct convolution a block owns 128 columns of 16 rows, and a thread one column of them all, so that each tap
// it loads serves 16 sums.
#include "cuda/filter/kernels.hpp"

#include "cuda/filter/row_moves.cuh"

namespace raysum::detail::gpu {
namespace {

__global__ __launch_bounds__(kRowThreads) void load_rows(const __grid_constant__ RowMoveArguments<Input> args) {
  if (row_of_warp() >= args.piece.count) return;
  const RowPlace place(args);
  float* const row = args.piece.data + Index{row_of_warp()} * args.piece.pitch;
  load_row(args, place, row);
  if (!args.layout.padded || place.view >= args.projections.shape[1]) return;
  __syncwarp();
  const RowEdges edges = edges_of(args, place, row);
  if (lane_index() == 0) args.edges[row_of_warp()] = edges;
}

__global__ __launch_bounds__(kRowThreads) void store_rows(const __grid_constant__ RowMoveArguments<Output> args) {
  if (row_of_warp() >= args.piece.count) return;
  store_row(args, RowPlace(args), args.piece.data + Index{row_of_warp()} * args.piece.pitch,
            args.layout.padded ? args.edges[row_of_warp()] : RowEdges{});
}

__global__ __launch_bounds__(kRowThreads) void scale_spectra(const __grid_constant__ ScaleSpectraArguments args) {
  if (row_of_warp() >= args.piece.count) return;
  const int size = args.piece.pitch / 2;
  Complex* const row = reinterpret_cast<Complex*>(args.piece.data) + Index{row_of_warp()} * size;
  const float* const factors = args.factors + (args.piece.first + row_of_warp()) / args.rows_per_list * size;
  const auto scaled = [&](int k) {
    const Complex value = row[k];
    return Complex{factors[k] * value.real, factors[k] * value.imag};
  };
  for_lane({0, size}, scaled, [&](int k, Complex value) { row[k] = value; });
}

__global__ __launch_bounds__(kFilterThreads, 2) void convolve_rows(const __grid_constant__ ConvolveArguments args) {
  const int cols = args.cols;
  BlockDigits block;
  const int first_col = block.next(ceil_div(cols, int{kFilterThreads})) * kFilterThreads;
  const int first_line = block.last() * kFilterLines;
  const int lines = args.rows - first_line;
  const auto at = [&](int line, int first) { return Index{first_line + line} * cols + first + thread_index(); };
  float* const values = shared_memory<float>();  // [line][column]
  float* const taps = values + kFilterLines * kFilterThreads;

  float sums[kFilterLines] = {};
  for (int first = 0; first < cols; first += kFilterThreads) {
    __syncthreads();
#pragma unroll
    for (int line = 0; line < kFilterLines; ++line) {
      const bool inside = line < lines && first + thread_index() < cols;
      values[line * kFilterThreads + thread_index()] = inside ? args.source[at(line, first)] : 0.F;
    }
    for (int k = thread_index(); k < 2 * kFilterThreads; k += kFilterThreads) {
      const int distance = abs(first_col - first + k - kFilterThreads);
      taps[k] = distance < cols ? args.taps[distance] : 0.F;
    }
    __syncthreads();
    for (int k = 0; k < kFilterThreads; k += 4) {
      const float* const tap = taps + kFilterThreads + thread_index() - k;
      const float4 w = {tap[0], tap[-1], tap[-2], tap[-3]};
#pragma unroll
      for (int line = 0; line < kFilterLines; ++line) {
        const float4 x = *reinterpret_cast<const float4*>(values + line * kFilterThreads + k);
        sums[line] = fmaf(w.x, x.x, fmaf(w.y, x.y, fmaf(w.z, x.z, fmaf(w.w, x.w, sums[line]))));
      }
    }
  }
#pragma unroll
  for (int line = 0; line < kFilterLines; ++line) {
    if (line < lines && first_col + thread_index() < cols) args.target[at(line, first_col)] = sums[line];
  }
}

}  // namespace

Kernel<RowMoveArguments<Input>> load_rows_kernel() {
  return make_kernel<RowMoveArguments<Input>, load_rows>("load_rows");
}

Kernel<RowMoveArguments<Output>> store_rows_kernel() {
  return make_kernel<RowMoveArguments<Output>, store_rows>("store_rows");
}

Kernel<ScaleSpectraArguments> scale_spectra_kernel() {
  return make_kernel<ScaleSpectraArguments, scale_spectra>("scale_spectra");
}

Kernel<ConvolveArguments> convolve_rows_kernel() {
  return make_kernel<ConvolveArguments, convolve_rows>("convolve_rows");
}

}  // namespace raysum::detail::gpu
