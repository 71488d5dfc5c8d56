// The inner product of the slice-sharing kernels on Hopper, in the terms of `tiles.cuh`.
//
// Four warps share each tile of 64 outputs and 16 inputs, and the tensor cores read its window straight from shared
// memory. The two halves of an input are two rows there, so the product has a depth of 32. It is sparse: of each pair
// of staged inputs, an output takes one. So inputs are staged in the order 0, 2, 1, 3, 4, 6, ..., no hat is wider than
// two, and tiles start at multiples of four. A lane holds two pairs, and at most one of those inputs has a weight.
#pragma once

#include "cuda/families/slice_sharing/tiles.cuh"
#include "cuda/support/warpgroup_intrinsics.cuh"

namespace raysum::detail::gpu {

inline constexpr int kBlockTiles = 8;

/// What one thread works out for a tile, so that 128 need not.
struct TileStart {
  float offset;     ///< To add to the positions of its outputs.
  unsigned window;  ///< Where its inputs are staged, as `start_product` wants it.
};

template <int kCount>
struct alignas(16) TileStarts {
  TileStart tiles[kCount];
  float4 rates;  ///< What the kernel needs to place the outputs within a tile.
};

class WarpgroupTiles : public StagedTiles<Product::warpgroup, kWideGroup, kMaxStageSteps> {
 public:
  static constexpr int kTiles = kBlockTiles * 128 / kSharingThreads;
  static constexpr int kOutputs = 2;
  static constexpr int kQuads = kSlices / 16;

  static __device__ int first_tile() { return thread_index() / 128 * kTiles; }
  static __device__ int output(int r) { return warp_index() % 4 * 16 + lane_index() / 4 + 8 * r; }
  static __device__ int quad_slice(int q) { return 16 * q + lane_index() % 4 * 4; }
  static __device__ int window_offset() { return 0; }

  /// The lane's inputs lie 3 and 5 to either side of this.
  static __device__ float middle_input() { return static_cast<float>(lane_index() / 2 % 2 * 4 + lane_index() % 2 + 5); }

  static __device__ int staged(int element, int word) {
    static_assert(kRingBytes % 1024 == 0 && kWindow % 4 == 0, "every window starts a period of the swizzle");
    const int plain = (element / 4 * 4 + element % 2 * 2 + element / 2 % 2) * kPitch + word;
    return plain ^ (plain / 32 % 8 * 4);
  }

  static __device__ void publish() { publish_to_products(); }

  static __device__ TileStarts<kTiles> own_part(const TileStarts<kBlockTiles>& all) {
    TileStarts<kTiles> own;
#pragma unroll
    for (int t = 0; t < kTiles; t += 2) {
      const float4 both = reinterpret_cast<const float4*>(all.tiles)[(first_tile() + t) / 2];
      own.tiles[t] = {both.x, __float_as_uint(both.y)};
      own.tiles[t + 1] = {both.z, __float_as_uint(both.w)};
    }
    own.rates = all.rates;
    return own;
  }

  /// For a tile that needs the inputs from `first.whole` on, and whose positions count from `lead` before `first`.
  static __device__ TileStart start_at(int step, Floor first, float lead) {
    const int element = step % (kBuffers * kSteps) * kWindow + first.whole / 4 * 4;
    return {first.fraction - lead + static_cast<float>(first.whole % 4),
            (shared_origin() + kRingBytes) / 16 + element * (kPitch * 4 / 16)};
  }

  /// The elements to stage, if no tile needs to start after `last`.
  static __device__ int window_count(int last) { return last / 4 * 4 + 2 * kSide; }

  /// Adds a step to all tiles. `position(t, r)` counts from `middle_input()`, and a weight falls by `steepness`, at
  /// least 1, from one input to the next.
  template <class Position>
  __device__ __forceinline__ void add(const TileStart (&starts)[kTiles], float steepness, Position position) {
#pragma unroll
    for (int t = 0; t < kTiles; ++t) {
      const float upper = position(t, 0) + starts[t].offset;
      const float lower = position(t, 1) + starts[t].offset;
      unsigned weights[4];
      weigh(weights[0], weights[2], upper, steepness);
      weigh(weights[1], weights[3], lower, steepness);
      unsigned columns = spliced(nearer_inputs(upper), nearer_inputs(lower));
#pragma unroll
      for (unsigned& weight : weights) pin(weight);
      pin(columns);
      open_products();
      start_product(sums_[t], weights, columns, starts[t].window);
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
  static __device__ __forceinline__ void weigh(unsigned& before, unsigned& after, float position, float steepness) {
    const float distance = fabsf(fabsf(position) - 4) - 1;
    const float weight = __saturatef(fmaf(-fabsf(distance), steepness, 1));
    const unsigned parts = half_pair(first_part(weight), second_part(weight));
    before = parts & (__float_as_int(position) >> 31);
    after = parts ^ before;
  }

  // A digit for each pair, in turn of even and of odd inputs: 4 takes its first two rows, and E the other two.
  [[nodiscard]] __device__ __forceinline__ unsigned nearer_inputs(float position) const {
    return repeated_byte(0xE4EE4E44, __float_as_uint(__fadd_rd(position, shifted_middle_)));
  }

  float shifted_middle_ = kRoundingShift + middle_input();
  float sums_[kTiles][32] = {};
};

}  // namespace raysum::detail::gpu
