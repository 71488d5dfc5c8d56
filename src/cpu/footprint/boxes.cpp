// Unless the caller's memory runs along z too, a box goes through a small buffer: `kLanes` runs along the caller's
// densest axis, for neighbouring z. Those runs often share a set of the cache, so each is finished before the next.
#include "src/cpu/footprint/boxes.hpp"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <limits>

#include "src/cpu/footprint/load_once.hpp"
#include "src/cpu/footprint/transpose.hpp"

namespace raysum::detail::cpu::footprints {
namespace {

constexpr int kRun = 4 * kLanes;

template <class T>
int densest_axis(const Voxels<T>& voxels, const std::array<int, 3>& size) {
  const auto distance = [&](int k) {
    return size[k] == 1 ? std::numeric_limits<Index>::max() : std::abs(voxels.stride[k]);
  };
  return std::min({2, 1, 0}, [&](int a, int b) { return distance(a) < distance(b); });
}

template <int kWidth, bool kAdd>
void move_run(const float* from, Index from_stride, float* to, Index to_stride, int count) {
  using Floats = typename Register<kWidth>::Type;
  int k = 0;
  for (; from_stride == 1 && to_stride == 1 && k + kLanes <= count; k += kLanes) {
    for (int lane = 0; lane < kLanes; lane += kWidth) {
      Floats values;
      load_once(from + k + lane, values);
      if constexpr (kAdd) {
        Floats sums;
        std::memcpy(&sums, to + k + lane, sizeof sums);
        values += sums;
      }
      std::memcpy(to + k + lane, &values, sizeof values);
    }
  }
  for (; k < count; ++k) to[k * to_stride] = kAdd ? to[k * to_stride] + from[k * from_stride] : from[k * from_stride];
}

template <int kWidth, bool kAdd>
void move_lines(Voxels<const float> from, Voxels<float> to, const std::array<int, 3>& size) {
  for (int plane = 0; plane < size[0]; ++plane) {
    for (int y = 0; y < size[1]; ++y)
      move_run<kWidth, kAdd>(from.from(plane, y, 0).data, from.stride[2], to.from(plane, y, 0).data, to.stride[2],
                             size[2]);
  }
}

// Calls `use(callers, own, length, count, ahead)` for pieces of `count` runs along axis a. It gets their first
// elements, and the distance to a later piece in the caller's memory.
template <class Callers, class Own, class Use>
void for_pieces(Voxels<Callers> callers, Voxels<Own> own, const std::array<int, 3>& size, int a, const Use& use) {
  const int b = 1 - a;
  for (int z = 0; z < size[2]; z += kLanes) {
    for (int k = 0; k < size[b]; ++k) {
      for (int i = 0; i < size[a]; i += kRun) {
        const auto piece = [&](auto voxels) { return (a == 0 ? voxels.from(i, k, z) : voxels.from(k, i, z)).data; };
        const Index ahead = k + 2 < size[b] ? 2 * callers.stride[b] : 0;
        use(piece(callers), piece(own), lesser(kRun, size[a] - i), lesser(kLanes, size[2] - z), ahead);
      }
    }
  }
}

void prefetch(const float* run, Index stride, int length) {
  for (int k = 0; k < length; k += kLanes) __builtin_prefetch(run + k * stride, 0, 2);
  __builtin_prefetch(run + (length - 1) * stride, 0, 2);
}

template <int kWidth>
void copy_across(Voxels<const float> from, Voxels<float> to, const std::array<int, 3>& size, int a) {
  alignas(64) float runs[kLanes][kRun] = {};
  for_pieces(from, to, size, a, [&](const float* callers, float* own, int length, int count, Index ahead) {
    for (int z = 0; z < count; ++z) {
      for (int i = z; i < length; i += kLanes) __builtin_prefetch(own + i * to.stride[a], 1);
      prefetch(callers + z * from.stride[2] + ahead, from.stride[a], length);
      move_run<kWidth, false>(callers + z * from.stride[2], from.stride[a], runs[z], 1, length);
    }
    for (int z = count; z < kLanes; ++z) std::ranges::fill(runs[z], 0.F);
    int i = 0;
    for (; i + kLanes <= length; i += kLanes)
      transpose<kWidth>(runs[0] + i, kRun, own + i * to.stride[a], to.stride[a]);
    for (; i < length; ++i) move_run<kWidth, false>(runs[0] + i, kRun, own + i * to.stride[a], 1, count);
  });
}

template <int kWidth>
void add_across(Voxels<const float> from, Voxels<float> to, const std::array<int, 3>& size, int a) {
  alignas(64) float runs[kLanes][kRun];
  for_pieces(to, from, size, a, [&](float* callers, const float* own, int length, int count, Index ahead) {
    int i = 0;
    for (; i + kLanes <= length; i += kLanes)
      transpose<kWidth>(own + i * from.stride[a], from.stride[a], runs[0] + i, kRun);
    for (; i < length; ++i) move_run<kWidth, false>(own + i * from.stride[a], 1, runs[0] + i, kRun, count);
    for (int z = 0; z < count; ++z) {
      prefetch(callers + z * to.stride[2] + ahead, to.stride[a], length);
      move_run<kWidth, true>(runs[z], 1, callers + z * to.stride[2], to.stride[a], length);
    }
  });
}

}  // namespace

void copy_box(InstructionSet instructions, Voxels<const float> from, Voxels<float> to, std::array<int, 3> size) {
  const int axis = densest_axis(from, size);
  vectorised(instructions, [&](auto width) {
    if (axis == 2) return move_lines<width(), false>(from, to, size);
    copy_across<width()>(from, to, size, axis);
  });
}

void add_box(InstructionSet instructions, Voxels<const float> from, Voxels<float> to, std::array<int, 3> size) {
  const int axis = densest_axis(to, size);
  vectorised(instructions, [&](auto width) {
    if (axis == 2) return move_lines<width(), true>(from, to, size);
    add_across<width()>(from, to, size, axis);
  });
}

}  // namespace raysum::detail::cpu::footprints
