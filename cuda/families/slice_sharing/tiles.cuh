// The portable inner products of the slice-sharing kernels. A tile adds weights (outputs x inputs) times a window of
// staged values (inputs x slices). Both classes say which tiles, outputs, inputs and slices a lane holds:
//
//   tiles     first_tile() + t    for t < kTiles
//   outputs   output(r)           for r < kOutputs, within each tile
//   inputs    input(i)            for i < kInputs; add() asks for weight(r, i), which is from 0 to 1
//   slices    quad_slice(q) + 0 to 3    for q < kQuads
#pragma once

#include <iterator>
#include <type_traits>

#include "cuda/families/slice_sharing/kernels.hpp"
#include "cuda/support/device_math.cuh"
#include "cuda/support/half_split.cuh"
#include "src/geometry/rays.hpp"

namespace raysum::detail::gpu {

/// A `SharingVariant` as constants, and how its windows are staged unless a product says otherwise.
template <Product kProduct, int kGroup, int kStageSteps>
struct StagedTiles {
  static constexpr SharingVariant kVariant{kProduct, {kGroup, kStageSteps}};
  static constexpr int kSlices = kGroup;
  static constexpr int kSteps = kStageSteps;
  static constexpr int kSide = kVariant.side();
  static constexpr int kCellRays = kVariant.cell_rays();
  static constexpr int kWindow = kVariant.window();
  static constexpr int kPitch = kVariant.element_words();
  static constexpr int kBuffers = kVariant.buffers();
  static constexpr int kRingBytes = kVariant.ring_bytes();

  /// Where a word of an element lies in a window.
  static __device__ int staged(int element, int word) { return element * kPitch + word; }

  /// What a thread needs of the place of a step.
  template <class Place>
  static __device__ Place own_part(const Place& place) {
    return place;
  }

  /// Comes between a thread's copies and the barrier after them.
  static __device__ void publish() {}

  /// Waits until the products have read their windows and made their sums.
  __device__ void finish() {}
};

/// A warp shares each tile of 16 outputs and 8 inputs; the two halves of each input fill the product's depth of 16.
template <int kGroup, int kStageSteps>
class TensorTiles : public StagedTiles<Product::warp, kGroup, kStageSteps> {
 public:
  using TensorTiles::StagedTiles::kPitch;
  using TensorTiles::StagedTiles::kSlices;
  static constexpr int kTiles = 4;
  static constexpr int kOutputs = 2;
  static constexpr int kInputs = 2;
  static constexpr int kQuads = kSlices / 16;

  static __device__ int first_tile() { return warp_index() * kTiles; }
  static __device__ int output(int r) { return lane_index() / 4 + 8 * r; }
  static __device__ int input(int i) { return lane_index() % 4 * 2 + i; }
  static __device__ int quad_slice(int q) { return 16 * q + lane_index() % 4 * 4; }

  /// Where in a window this lane starts to read.
  static __device__ int window_offset() {
    return lane_index() % 8 * kPitch + lane_index() / 8 % 2 * (kSlices / 2) + lane_index() / 16 * 4;
  }

  template <class Weight>
  __device__ __forceinline__ void add(int t, const float* window, Weight weight) {
    const SplitPair upper = split_weights(weight(0, 0), weight(0, 1));
    const SplitPair lower = split_weights(weight(1, 0), weight(1, 1));
    const unsigned weights[4] = {upper.first, lower.first, upper.second, lower.second};
#pragma unroll
    for (int q = 0; q < kQuads; ++q) {
      unsigned values[4];
      load_matrices(values, window + 8 * q);
      multiply_add(sums_[t][q][0], weights, values[0], values[1]);
      multiply_add(sums_[t][q][1], weights, values[2], values[3]);
    }
  }

  [[nodiscard]] __device__ __forceinline__ float4 quad(int t, int r, int q) const {
    const float(&sums)[2][4] = sums_[t][q];
    return {sums[0][2 * r], sums[0][2 * r + 1], sums[1][2 * r], sums[1][2 * r + 1]};
  }

 private:
  float sums_[kTiles][kQuads][2][4] = {};
};

/// Two lanes share each tile of 4 outputs and 4 inputs. Half the weights are zero, but a load serves four outputs,
/// and shared memory is scarcer than multiply-adds.
template <int kGroup, int kStageSteps>
class FloatTiles : public StagedTiles<Product::float32, kGroup, kStageSteps> {
 public:
  using FloatTiles::StagedTiles::kPitch;
  using FloatTiles::StagedTiles::kSlices;
  static constexpr int kSharers = 2;
  static constexpr int kTiles = 1;
  static constexpr int kOutputs = 4;
  static constexpr int kInputs = 4;
  static constexpr int kQuads = kSlices / (4 * kSharers);

  static __device__ int first_tile() { return thread_index() / kSharers; }
  static __device__ int output(int r) { return r; }
  static __device__ int input(int i) { return i; }
  static __device__ int quad_slice(int q) { return 4 * (kSharers * q + thread_index() % kSharers); }
  static __device__ int window_offset() { return quad_slice(0); }

  template <class Weight>
  __device__ __forceinline__ void add(int /*t*/, const float* window, Weight weight) {
#pragma unroll
    for (int i = 0; i < kInputs; ++i) {
      const float weights[kOutputs] = {weight(0, i), weight(1, i), weight(2, i), weight(3, i)};
#pragma unroll
      for (int q = 0; q < kQuads; ++q) {
        const float4 x = *reinterpret_cast<const float4*>(window + i * kPitch + 4 * kSharers * q);
#pragma unroll
        for (int r = 0; r < kOutputs; ++r) {
          float4& sum = sums_[r][q];
          const float w = weights[r];
          sum = {fmaf(w, x.x, sum.x), fmaf(w, x.y, sum.y), fmaf(w, x.z, sum.z), fmaf(w, x.w, sum.w)};
        }
      }
    }
  }

  [[nodiscard]] __device__ __forceinline__ float4 quad(int /*t*/, int r, int q) const { return sums_[r][q]; }

 private:
  float4 sums_[kOutputs][kQuads] = {};
};

/// The distance to a lane's input i, from that to its first.
template <class Tiles>
__device__ __forceinline__ float to_input_after(int i, float to_first) {
  return i == 0 ? to_first : to_first + static_cast<float>(Tiles::input(i) - Tiles::input(0));
}

/// Calls `make` with the `std::type_identity` of a portable variant's tiles.
template <class Make, std::size_t kIndex = 0>
auto with_tiles(SharingVariant variant, Make make) {
  constexpr StageSize kSize = kStageSizes[kIndex];
  if constexpr (kIndex + 1 < std::size(kStageSizes)) {
    if (variant.stage != kSize) return with_tiles<Make, kIndex + 1>(variant, make);
  }
  return variant.tensor() ? make(std::type_identity<TensorTiles<kSize.slices, kSize.steps>>{})
                          : make(std::type_identity<FloatTiles<kSize.slices, kSize.steps>>{});
}

}  // namespace raysum::detail::gpu
