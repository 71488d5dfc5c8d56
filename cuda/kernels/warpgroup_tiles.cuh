// The inner product of the slice-sharing kernels on Hopper, in the terms of `stack_tiles.cuh`.
//
// Four warps share each tile of 64 outputs and 16 inputs, and the tensor cores read its window straight from shared
// memory. The two halves of an input are two rows there, so a tile takes two products of depth 16. A lane's inputs lie
// 4 apart and no hat is wider than that, so the lane works out one weight for each output and zeros the other three.
#pragma once

#include "cuda/kernels/stack_tiles.cuh"
#include "cuda/kernels/warpgroup_intrinsics.cuh"

namespace raysum::detail::gpu {

inline constexpr int kBlockTiles = 8;

/// What one thread works out for a tile, so that 128 need not.
struct TileStart {
  float offset;     ///< To add to the positions of its outputs.
  unsigned window;  ///< From `WarpgroupTiles::window_at`.
};

class WarpgroupTiles : public StagedTiles<Product::warpgroup, kWideGroup, kMaxStageSteps> {
 public:
  static constexpr int kTiles = kBlockTiles * 128 / kStackThreads;
  static constexpr int kOutputs = 2;
  static constexpr int kQuads = kSlices / 16;

  static __device__ int first_tile() { return thread_index() / 128 * kTiles; }
  static __device__ int output(int r) { return warp_index() % 4 * 16 + lane_index() / 4 + 8 * r; }
  static __device__ int first_input() { return lane_index() % 4; }
  static __device__ int quad_slice(int q) { return 16 * q + lane_index() % 4 * 4; }
  static __device__ int window_offset() { return 0; }

  static __device__ int staged(int element, int word) {
    static_assert(kRingBytes % 1024 == 0 && kWindow % 4 == 0, "every window starts a period of the swizzle");
    const int plain = element * kPitch + word;
    return plain ^ (plain / 32 % 8 * 4);
  }

  static __device__ void publish() { publish_to_products(); }

  /// Where an element of a step is staged.
  static __device__ unsigned window_at(int step, int element) {
    return (shared_origin() + kRingBytes) / 16 + (step % (kBuffers * kSteps) * kWindow + element) * kElementUnits;
  }

  /// Adds a step to all tiles. `position(t, r)` and a tile's offset count in fours from the lane's first input, and a
  /// weight falls by `steepness`, at least 2, in each four.
  template <class Position>
  __device__ __forceinline__ void add(const TileStart (&starts)[kBlockTiles], float steepness, Position position) {
#pragma unroll
    for (int first = 0; first < kTiles; first += 2) {
      const float4 both = reinterpret_cast<const float4*>(starts)[(first_tile() + first) / 2];
      const TileStart pair[2] = {{both.x, __float_as_uint(both.y)}, {both.z, __float_as_uint(both.w)}};
      unsigned weights[2][2][4];  // by tile and product
#pragma unroll
      for (int n = 0; n < 4; ++n)
        weigh(weights[n / 2], n % 2, position(first + n / 2, n % 2) + pair[n / 2].offset, steepness);
#pragma unroll
      for (int n = 0; n < 16; ++n) pin(weights[n / 8][n / 4 % 2][n % 4]);
      open_products();
#pragma unroll
      for (int n = 0; n < 4; ++n)
        start_product(sums_[first + n % 2], weights[n % 2][n / 2], pair[n % 2].window + n / 2 * 8 * kElementUnits);
      commit_products();
      await_products<1>();
    }
  }

  __device__ __forceinline__ void finish() {
    await_products<0>();
#pragma unroll
    for (int n = 0; n < kTiles * 32; ++n) pin(sums_[n / 32][n % 32]);
  }

  [[nodiscard]] __device__ __forceinline__ float4 quad(int t, int r, int q) const {
    const int first = 8 * q + 2 * r;
    return {sums_[t][first], sums_[t][first + 1], sums_[t][first + 4], sums_[t][first + 5]};
  }

 private:
  static constexpr unsigned kElementUnits = kPitch * 4 / 16;

  static __device__ __forceinline__ void weigh(unsigned (&weights)[2][4], int r, float position, float steepness) {
    const float shifted = position + kRoundingShift;
    const float nearest = shifted - kRoundingShift;
    const float weight = __saturatef(fmaf(-fabsf(position - nearest), steepness, 1));
    const unsigned parts = half_pair(first_part(weight), second_part(weight));
    const unsigned upper = __float_as_int(1.5F - nearest) >> 31;
    const unsigned odd = odd_mask(__float_as_int(shifted));
    weights[0][r] = masked<0, 0>(parts, upper, odd);
    weights[0][2 + r] = masked<0, 1>(parts, upper, odd);
    weights[1][r] = masked<1, 0>(parts, upper, odd);
    weights[1][2 + r] = masked<1, 1>(parts, upper, odd);
  }

  float sums_[kTiles][32] = {};
};

}  // namespace raysum::detail::gpu
