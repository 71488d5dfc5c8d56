// Takes the place of the real intrinsics, and of CUDA's built-ins, when the kernels are compiled for the CPU.
#pragma once

#include <bit>
#include <cmath>
#include <cstdlib>

#include "cuda/support/kernel.hpp"

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): these names are CUDA's
#define __device__
#define __global__
#define __forceinline__ inline
#define __grid_constant__
#define __noinline__
#define __launch_bounds__(...)

namespace raysum::detail::gpu {

struct alignas(16) float4 {
  float x, y, z, w;
};

struct LaunchIndex {
  unsigned x, y;
};

extern thread_local constinit LaunchIndex threadIdx;
extern thread_local constinit LaunchIndex blockIdx;
extern thread_local constinit LaunchIndex gridDim;

int __syncthreads_or(bool predicate);
inline void __syncthreads() { __syncthreads_or(false); }
unsigned __ballot_sync(unsigned lanes, bool predicate);
inline void __syncwarp() { __ballot_sync(~0U, false); }
inline int __popc(unsigned x) { return std::popcount(x); }
inline int __float_as_int(float x) { return std::bit_cast<int>(x); }
inline unsigned __float_as_uint(float x) { return std::bit_cast<unsigned>(x); }
inline float __uint_as_float(unsigned x) { return std::bit_cast<float>(x); }
inline float __saturatef(float x) { return x > 0 ? std::fmin(x, 1.F) : 0; }
inline float __ldg(const float* from) { return *from; }
inline void atomicMax(unsigned* to, unsigned value) { *to = *to < value ? value : *to; }

template <class T>
T __shfl_xor_sync(unsigned /*lanes*/, T value, int flipped) {
  thread_local T values[1024];
  values[threadIdx.x] = value;
  __syncwarp();
  const T other = values[threadIdx.x ^ flipped];
  __syncwarp();
  return other;
}

inline float __fadd_rd(float a, float b) {
  const float sum = a + b;
  return double{sum} - b > a ? std::nextafter(sum, -INFINITY) : sum;
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

template <class Arguments, void (*kFunction)(Arguments)>
Kernel<Arguments> make_kernel(const char* name) {
  void (*const entry)(const void*) = [](const void* arguments) {
    kFunction(*static_cast<const Arguments*>(arguments));
  };
  return {{name, reinterpret_cast<const void*>(entry), sizeof(Arguments)}};
}

void* shared_bytes();

/// Fails unless so many bytes from there on lie in shared memory.
void check_shared(const void* address, std::size_t bytes);

/// Once all lanes of the warp are here, runs `act` on what each has brought.
void act_as_warp(void (*act)(void* const (&lanes)[32]), void* own);

/// Lets the other warps run. A block fails if its threads only ever wait for each other.
void let_others_run();

template <class T>
T* shared_memory() {
  return static_cast<T*>(shared_bytes());
}

void copy_async(float* to, const float* from, bool zeros);
void commit_copies();
void await_all_but(int pending);

template <int kPending>
void await_copies() {
  await_all_but(kPending);
}

template <class T>
T* pinned_address(T* address) {
  return address;
}

inline unsigned member_index() { return blockIdx.y; }
inline const float* advanced(const float* base, long long index) { return base + index; }
inline float reciprocal(float x) { return 1 / x; }
inline float quick_sqrt(float x) { return std::sqrt(x); }
inline float reciprocal_sqrt(float x) { return 1 / std::sqrt(x); }
unsigned half_pair(float low, float high);
float rounded_to_half(float value);
float from_half(unsigned half);
void load_matrices(unsigned (&to)[4], const float* row);
void multiply_add(float (&sum)[4], const unsigned (&a)[4], unsigned b0, unsigned b1);

inline void add_to(float* to, float value) { *to += value; }

inline void add_to(float* to, float4 value) {
  to[0] += value.x;
  to[1] += value.y;
  to[2] += value.z;
  to[3] += value.w;
}

}  // namespace raysum::detail::gpu
