#pragma once

#include <cstring>
#include <utility>

#include "src/cpu/common/simd.hpp"
#include "src/cpu/footprint/image.hpp"

namespace raysum::detail::cpu::footprints {

template <class Floats, int... kLane>
void interleave(const Floats& a, const Floats& b, Floats* pair, std::integer_sequence<int, kLane...> /*lanes*/) {
  constexpr int kWidth = sizeof...(kLane);
  pair[0] = __builtin_shufflevector(a, b, (kLane / 2 + kLane % 2 * kWidth)...);
  pair[1] = __builtin_shufflevector(a, b, (kWidth / 2 + kLane / 2 + kLane % 2 * kWidth)...);
}

template <int kWidth>
void transpose_registers(const float* from, Index from_pitch, float* to, Index to_pitch) {
  using Floats = typename Register<kWidth>::Type;
  Floats rows[kWidth];
#pragma GCC unroll 16
  for (int k = 0; k < kWidth; ++k) std::memcpy(&rows[k], from + k * from_pitch, sizeof(Floats));
#pragma GCC unroll 4
  for (int round = 1; round < kWidth; round *= 2) {
    Floats mixed[kWidth];
#pragma GCC unroll 8
    for (int k = 0; k < kWidth / 2; ++k)
      interleave(rows[k], rows[k + kWidth / 2], mixed + 2 * k, std::make_integer_sequence<int, kWidth>{});
#pragma GCC unroll 16
    for (int k = 0; k < kWidth; ++k) rows[k] = mixed[k];
  }
#pragma GCC unroll 16
  for (int k = 0; k < kWidth; ++k) std::memcpy(to + k * to_pitch, &rows[k], sizeof(Floats));
}

/// Of a square of `kLanes` floats a side.
template <int kWidth>
void transpose(const float* from, Index from_pitch, float* to, Index to_pitch) {
  for (int a = 0; a < kLanes; a += kWidth) {
    for (int b = 0; b < kLanes; b += kWidth)
      transpose_registers<kWidth>(from + a * from_pitch + b, from_pitch, to + b * to_pitch + a, to_pitch);
  }
}

}  // namespace raysum::detail::cpu::footprints
