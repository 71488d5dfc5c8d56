// The whole filter for rows that fit the registers of a warp, in one pass over memory.
//
// Turning element j of a row of n by pi j / 2n makes its cyclic convolution a plain one in the real part, so the
// transform needs no padding. It runs by halving in frequency, and back, and so never reorders the spectrum.
#include "cuda/filter/row_moves.cuh"

namespace raysum::detail::gpu {
namespace {

__device__ __forceinline__ Complex times(Complex a, Complex b) {
  return {a.real * b.real - a.imag * b.imag, a.real * b.imag + a.imag * b.real};
}

__device__ __forceinline__ Complex conjugate(Complex a) { return {a.real, -a.imag}; }

__device__ __forceinline__ Complex plus(Complex a, float sign, Complex b) {
  return {a.real + sign * b.real, a.imag + sign * b.imag};
}

// One stage, on the elements that lie `half` apart. Element `32 k + lane` is `z[k]`.
template <bool kBack, int kPerLane>
__device__ __forceinline__ void butterflies(Complex (&z)[kPerLane], int half, const Complex* roots) {
  const int lane = lane_index();
  const auto root = [&](int element) {
    const Complex value = roots[half + element % half];
    return kBack ? conjugate(value) : value;
  };
  if (half >= 32) {
    const int apart = half / 32;
#pragma unroll
    for (int k = 0; k < kPerLane; ++k) {
      if ((k & apart) != 0 || k + apart >= kPerLane) continue;
      const Complex turn = root(32 * (k % apart) + lane);
      const Complex upper = kBack ? times(z[k + apart], turn) : z[k + apart];
      z[k + apart] = kBack ? plus(z[k], -1, upper) : times(plus(z[k], -1, upper), turn);
      z[k] = plus(z[k], 1, upper);
    }
    return;
  }
  const bool is_upper = (lane & half) != 0;
  const Complex turn = is_upper ? root(lane) : Complex{1, 0};
#pragma unroll
  for (Complex& value : z) {
    if (kBack && half > 1) value = times(value, turn);
    const Complex other{__shfl_xor_sync(~0U, value.real, half), __shfl_xor_sync(~0U, value.imag, half)};
    value = plus(other, is_upper ? -1 : 1, value);
    if (!kBack && half > 1) value = times(value, turn);
  }
}

template <int kStages>
__global__ __launch_bounds__(kRowThreads) void filter_short_rows(const __grid_constant__ ShortRowArguments args) {
  constexpr int kLength = 1 << kStages;
  constexpr int kPerLane = kLength / 32;
  if (row_of_warp() >= args.load.piece.count) return;
  const RowPlace place(args.load);
  float* const row = shared_memory<float>() + warp_index() * kLength;
  load_row(args.load, place, row);
  __syncwarp();
  const RowEdges edges = edges_of(args.load, place, row);

  const auto* const roots = reinterpret_cast<const Complex*>(args.roots);
  const Complex* const turns = roots + kLength + lane_index();
  const float* const factors = args.factors + place.view * args.factors_per_view + lane_index();
  float* const mine = row + lane_index();
  Complex z[kPerLane];
#pragma unroll
  for (int k = 0; k < kPerLane; ++k) z[k] = {mine[32 * k] * turns[32 * k].real, mine[32 * k] * turns[32 * k].imag};
#pragma unroll
  for (int stage = kStages - 1; stage >= 0; --stage) butterflies<false>(z, 1 << stage, roots);
#pragma unroll
  for (int k = 0; k < kPerLane; ++k) z[k] = {factors[32 * k] * z[k].real, factors[32 * k] * z[k].imag};
#pragma unroll
  for (int stage = 0; stage < kStages; ++stage) butterflies<true>(z, 1 << stage, roots);
#pragma unroll
  for (int k = 0; k < kPerLane; ++k) mine[32 * k] = times(z[k], conjugate(turns[32 * k])).real;
  __syncwarp();
  store_row(args.store, place, row, edges);
}

}  // namespace

Kernel<ShortRowArguments> short_rows_kernel(int length) {
  if (length == 128) return make_kernel<ShortRowArguments, filter_short_rows<7>>("filter_short_rows");
  if (length == 256) return make_kernel<ShortRowArguments, filter_short_rows<8>>("filter_short_rows");
  if (length == 512) return make_kernel<ShortRowArguments, filter_short_rows<9>>("filter_short_rows");
  return make_kernel<ShortRowArguments, filter_short_rows<10>>("filter_short_rows");
}

}  // namespace raysum::detail::gpu
