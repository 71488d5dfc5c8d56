// Moves boxes of voxels between a caller's volume, with any strides, and the kernels' own, whose lines run along z.
#pragma once

#include <array>

#include "src/cpu/instruction_set.hpp"
#include "src/support/strided.hpp"

namespace raysum::detail::cpu::footprints {

/// Voxels by plane, y and z.
template <class T>
struct Voxels {
  T* data;
  std::array<Index, 3> stride;

  [[nodiscard]] Voxels from(Index plane, Index y, Index z) const {
    return {data + plane * stride[0] + y * stride[1] + z * stride[2], stride};
  }
};

/// One member of a batch, for the `axes` of a `SlabLayout`.
template <class T>
Voxels<T> voxels_of(const Strided<T>& volume, Index member, const std::array<int, 3>& axes) {
  const auto stride = [&](int k) { return volume.stride[array_axis(axes[k])]; };
  return {&volume(member, 0, 0, 0), {stride(0), stride(1), stride(2)}};
}

void copy_box(InstructionSet instructions, Voxels<const float> from, Voxels<float> to, std::array<int, 3> size);
void add_box(InstructionSet instructions, Voxels<const float> from, Voxels<float> to, std::array<int, 3> size);

}  // namespace raysum::detail::cpu::footprints
