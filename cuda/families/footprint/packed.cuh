// Writing and reading packed images.
#pragma once

#include <type_traits>

#include "cuda/families/footprint/kernels.hpp"
#include "cuda/support/device_math.cuh"

namespace raysum::detail::gpu::footprints {

template <bool kHalves>
using Packed = std::conditional_t<kHalves, unsigned short, float>;

template <class T>
__device__ __forceinline__ T* of_member(const PerMember<T>& address) {
  return address.first + member_index() * address.stride;
}

__device__ __forceinline__ bool is_spoiled(const Survey* surveys) { return surveys[member_index()].is_spoiled != 0; }

/// A power of two near the input's largest magnitude, whose reciprocal is a normal number too. Floats need none.
__device__ __forceinline__ float scale_of(const Survey* surveys) {
  return surveys == nullptr ? 1.F
                            : __uint_as_float(clamped((surveys[member_index()].largest >> 23) + 1, 1U, 253U) << 23);
}

/// Where the 8 values from (y, z) on lie in an image of `ny` rows, for a multiple z of 8.
__device__ __forceinline__ Index packed_place(int y, int z, int ny) { return (Index{z / 8} * ny + y) * 8; }

template <bool kHalves>
__device__ __forceinline__ void store_packed(void* image, Index place, const float (&v)[8]) {
  auto* const to = reinterpret_cast<float4*>(static_cast<Packed<kHalves>*>(image) + place);
  if constexpr (kHalves) {
    const auto pair = [&](int i) { return __uint_as_float(half_pair(v[i], v[i + 1])); };
    to[0] = {pair(0), pair(4), pair(2), pair(6)};
  } else {
    to[0] = {v[0], v[1], v[4], v[5]};
    to[1] = {v[2], v[3], v[6], v[7]};
  }
}

/// Likewise for the one value at (y, z). The next row's lies 8 further.
__device__ __forceinline__ Index element_place(int y, int z, int ny) {
  return (Index{z >> 3} * ny + y) * 8 + stored_place(z & 7);
}

template <bool kHalves>
__device__ __forceinline__ float load_packed(const void* images, Index place) {
  const Packed<kHalves> value = static_cast<const Packed<kHalves>*>(images)[place];
  if constexpr (kHalves) {
    return from_half(value);
  } else {
    return value;
  }
}

}  // namespace raysum::detail::gpu::footprints
