// Small helpers for every kernel family.
#pragma once

#include "cuda/support/intrinsics.cuh"
#include "src/support/portable.hpp"

namespace raysum::detail::gpu {

__device__ __forceinline__ int thread_index() { return static_cast<int>(threadIdx.x); }
__device__ __forceinline__ int lane_index() { return static_cast<int>(threadIdx.x % 32); }
__device__ __forceinline__ int warp_index() { return static_cast<int>(threadIdx.x / 32); }

/// Unfolds the block index, or a number that is made from it, into coordinates, the fastest first.
class BlockDigits {
 public:
  __device__ BlockDigits() : rest_(blockIdx.x) {}
  __device__ explicit BlockDigits(unsigned number) : rest_(number) {}

  __device__ int next(int count) {
    const unsigned digit = rest_ % static_cast<unsigned>(count);
    rest_ /= static_cast<unsigned>(count);
    return static_cast<int>(digit);
  }

  [[nodiscard]] __device__ int last() const { return static_cast<int>(rest_); }

 private:
  unsigned rest_;
};

struct Floor {
  int whole;
  float fraction;
};

/// Adding 1.5 * 2^23 to a number under 2^22 leaves it, rounded, in the low bits.
inline constexpr float kRoundingShift = 12582912.F;
inline constexpr int kShiftBits = 0x4B400000;

/// For |x| < 2^22, without the slow conversion unit.
__device__ __forceinline__ Floor split(float x) {
  const float shifted = __fadd_rd(x, kRoundingShift);
  return {__float_as_int(shifted) - kShiftBits, x - (shifted - kRoundingShift)};
}

/// Between two pairs of neighbours: `fraction` along each, and with a weight for each pair.
__device__ __forceinline__ float bilinear(const float* near, const float* far, float near_weight, float far_weight,
                                          float fraction) {
  const float first = fmaf(near_weight, __ldg(near), far_weight * __ldg(far));
  return fmaf(fraction, fmaf(near_weight, __ldg(near + 1), fmaf(far_weight, __ldg(far + 1), -first)), first);
}

struct LaneCount {
  int before, all;
};

/// For a whole warp: counts the lanes that pass true.
__device__ __forceinline__ LaneCount count_lanes(bool counts) {
  const unsigned lanes = __ballot_sync(0xFFFFFFFFU, counts);
  return {__popc(lanes & ((1U << lane_index()) - 1)), __popc(lanes)};
}

__device__ __forceinline__ void store(float& to, float value, bool accumulate) { to = accumulate ? to + value : value; }

}  // namespace raysum::detail::gpu
