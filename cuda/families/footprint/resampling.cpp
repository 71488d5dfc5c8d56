#include "cuda/families/footprint/resampling.hpp"

#include <algorithm>
#include <cmath>

#include "cuda/support/plan_parts.hpp"

namespace raysum::detail::gpu::footprints {
namespace {

constexpr Index kLeastPiece = Index{1} << 20;

// A longer run repeats less work at its ends, but so many warps fill a large card four times.
constexpr Index kAmpleWarps = 16384;
constexpr Index kLeastRun = 24;

// With the axis that lies closest in memory last.
template <class T>
Box<T> lines_of(const Strided<T>& array) {
  std::array axes{1, 2, 3};
  std::ranges::sort(axes, std::greater(),
                    [&](int axis) { return array.shape[axis] == 1 ? kNoLimit : std::abs(array.stride[axis]); });
  return box_of(array, axes);
}

template <class T>
LaunchShape warp_for_each_line(const Box<T>& box, Index members) {
  return launch_shape(ceil_div<Index>(Index{box.size[0]} * box.size[1], kThreads / 32), kThreads, 0, members);
}

void launch_in_runs(Dispatcher& dispatcher, int stream, const Kernel<ResampleArguments>& kernel,
                    ResampleArguments arguments, Index members, int across, int along) {
  const Index strips = Index{arguments.count} * ceil_div(across, kLanes);
  arguments.run = even_part(along, std::max(kLeastRun, along * strips * members / kAmpleWarps));
  const Index warps = strips * ceil_div(along, arguments.run);
  dispatcher.launch(
      stream, kernel,
      launch_shape(ceil_div<Index>(warps, kResampleWarps), kResampleThreads, kResampleSharedBytes, members), arguments);
}

}  // namespace

Box<float> pixels_of(const Operands& operands, bool forward) {
  if (forward) return box_of(operands.output);
  const auto [data, size, stride] = box_of(operands.input);
  return {
      {const_cast<float*>(data.first), data.stride}, {size[0], size[1], size[2]}, {stride[0], stride[1], stride[2]}};
}

void clear(Dispatcher& dispatcher, const Output& output) {
  const Box<float> lines = lines_of(output);
  dispatcher.launch(0, clear_kernel(), warp_for_each_line(lines, output.shape[0]), lines);
}

void survey(Dispatcher& dispatcher, const Input& input, Survey* surveys) {
  const Box<const float> lines = lines_of(input);
  dispatcher.zero(0, surveys, input.shape[0] * sizeof(Survey));
  dispatcher.launch(0, survey_kernel(), warp_for_each_line(lines, input.shape[0]), {lines, surveys});
}

void resample_to_pixels(Dispatcher& dispatcher, int stream, const ResampleArguments& arguments, Index members) {
  launch_in_runs(dispatcher, stream, cells_to_pixels_kernel(), arguments, members, arguments.pixels.size[2],
                 arguments.pixels.size[1]);
}

void resample_to_cells(Dispatcher& dispatcher, int stream, const ResampleArguments& arguments, Index members,
                       Storage storage) {
  launch_in_runs(dispatcher, stream, pixels_to_cells_kernel(storage), arguments, members, arguments.size[1],
                 arguments.size[0]);
}

Placement placement_of(const VirtualDetector& detector, Index offset) {
  return {{detector.start[0], detector.start[1]},
          {detector.drift[0], detector.drift[1]},
          detector.width,
          detector.growth,
          {detector.size[0], detector.size[1]},
          offset};
}

int even_part(int length, Index most) {
  return ceil_div(length, ceil_div(length, static_cast<int>(clamped<Index>(most, 1, length))));
}

Index member_piece_bytes(const Geometry& geometry, Index piece_bytes) {
  return std::min(piece_bytes, std::max(geometry.voxels() + geometry.pixels(), kLeastPiece));
}

}  // namespace raysum::detail::gpu::footprints
