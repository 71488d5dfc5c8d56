// Takes the place of the real file, and of the built-ins that go with it, when the kernels are compiled for the CPU.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "cuda/support/half_intrinsics.cuh"

namespace raysum::detail::gpu {

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): these names are CUDA's
struct alignas(8) uint2 {
  unsigned x, y;
};

template <class Combine>
unsigned by_halves(unsigned a, unsigned b, Combine combine) {
  const auto half = [&](int shift) {
    return static_cast<std::uint16_t>(
        combine(static_cast<std::int16_t>(a >> shift), static_cast<std::int16_t>(b >> shift)));
  };
  return half(0) | unsigned{half(16)} << 16;
}

inline unsigned __vadd2(unsigned a, unsigned b) {
  return by_halves(a, b, [](int x, int y) { return x + y; });
}

inline unsigned __vmins2(unsigned a, unsigned b) {
  return by_halves(a, b, [](int x, int y) { return std::min(x, y); });
}

inline unsigned __viaddmin_s16x2(unsigned a, unsigned b, unsigned c) { return __vmins2(__vadd2(a, b), c); }

inline unsigned __viaddmin_s16x2_relu(unsigned a, unsigned b, unsigned c) {
  return by_halves(__viaddmin_s16x2(a, b, c), 0, [](int x, int y) { return std::max(x, y); });
}

inline unsigned __byte_perm(unsigned low, unsigned high, unsigned choice) {
  unsigned result = 0;
  for (int i = 0; i < 4; ++i)
    result |= static_cast<unsigned>((low | std::uint64_t{high} << 32) >> 8 * (choice >> 4 * i & 7) & 0xFF) << 8 * i;
  return result;
}

inline int __float2int_rd(float x) { return static_cast<int>(std::floor(x)); }
inline int __float2int_ru(float x) { return static_cast<int>(std::ceil(x)); }

template <class T>
T __shfl_sync(unsigned /*lanes*/, T value, int source, int width) {
  thread_local T values[1024];
  values[threadIdx.x] = value;
  __syncwarp();
  const T other = values[threadIdx.x / width * width + source];
  __syncwarp();
  return other;
}

int __reduce_max_sync(unsigned lanes, int value);
inline int __reduce_min_sync(unsigned lanes, int value) { return -__reduce_max_sync(lanes, -value); }
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

struct SparseMatrix {
  unsigned values[4];
  unsigned columns;
};

void sparse_product(unsigned (&result)[2], const SparseMatrix& a, const unsigned (&b)[4]);
void replace_block(unsigned& block, unsigned address, unsigned wanted);
void replace_blocks(unsigned& first, unsigned& second, unsigned address, unsigned wanted);

/// The checked bytes of shared memory at an address.
void* shared_at(unsigned address, std::size_t bytes);

template <int kCount>
void load_words(unsigned (&words)[kCount], unsigned address) {
  std::memcpy(words, shared_at(address, sizeof(words)), sizeof(words));
}

void set_up_barrier(unsigned barrier, unsigned arrivals);
void await(unsigned barrier, unsigned parity);
void arrive_expecting(unsigned barrier, unsigned bytes);
inline void arrive(unsigned barrier) { arrive_expecting(barrier, 0); }
void copy_in_bulk(unsigned to, const void* from, unsigned bytes, unsigned barrier);
inline bool is_elected() { return threadIdx.x % 32 == 0; }
void synchronize_some(int threads);

template <int kCount>
void synchronize_first() {
  synchronize_some(kCount);
}

template <int kRegisters>
void lower_registers() {}

template <int kRegisters>
void raise_registers() {}

inline unsigned multiplied_halves(unsigned a, unsigned b) {
  return half_pair(from_half(a) * from_half(b), from_half(a >> 16) * from_half(b >> 16));
}

inline unsigned pinned(unsigned value) { return value; }

}  // namespace raysum::detail::gpu
