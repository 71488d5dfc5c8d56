// What both plans of the footprint family launch around step 1.
#pragma once

#include <array>

#include "cuda/families/footprint/kernels.hpp"
#include "cuda/support/plan.hpp"

namespace raysum::detail::gpu::footprints {

inline constexpr Index kFloat = sizeof(float);

template <class T>
Box<T> box_of(const Strided<T>& array, const std::array<int, 3>& axes = {1, 2, 3}) {
  Box<T> box{{array.data, array.stride[0]}, {}, {}};
  for (int k = 0; k < 3; ++k) {
    box.size[k] = static_cast<int>(array.shape[axes[k]]);
    box.stride[k] = array.stride[axes[k]];
  }
  return box;
}

/// The projections, whether they are the input or the output.
Box<float> pixels_of(const Operands& operands, bool forward);

/// On stream 0, for all members.
void clear(Dispatcher& dispatcher, const Output& output);
void survey(Dispatcher& dispatcher, const Input& input, Survey* surveys);

/// They choose the arguments' `run`.
void resample_to_pixels(Dispatcher& dispatcher, int stream, const ResampleArguments& arguments, Index members);
void resample_to_cells(Dispatcher& dispatcher, int stream, const ResampleArguments& arguments, Index members,
                       Storage storage);

Placement placement_of(const VirtualDetector& detector, Index offset);

/// The length of the fewest equal parts that are no longer than `most`, or than 1.
int even_part(int length, Index most);

/// The piece that one member counts on. Four of them are no more than its input and output, unless those are tiny.
Index member_piece_bytes(const Geometry& geometry, Index piece_bytes);

/// What a plan may fill: its four pieces, less an eighth of one for alignment and small arrays.
constexpr Index usable_bytes(Index piece_bytes) { return 4 * piece_bytes - ceil_div<Index>(piece_bytes, 8); }

}  // namespace raysum::detail::gpu::footprints
