#include "cuda/families/footprint/resampling.hpp"

#include <algorithm>
#include <cmath>

#include "cuda/support/plan_parts.hpp"

namespace raysum::detail::gpu::footprints {
namespace {

// More means at a time gain no speed.
constexpr Index kAmpleBytes = Index{96} << 20;

// With the axis that lies closest in memory last.
template <class T>
Box<T> lines_of(const Strided<T>& array, Index member) {
  std::array axes{1, 2, 3};
  std::ranges::sort(axes, std::greater(),
                    [&](int axis) { return array.shape[axis] == 1 ? kNoLimit : std::abs(array.stride[axis]); });
  return box_of(array, member, axes);
}

template <class T>
LaunchShape warp_for_each_line(const Box<T>& box) {
  return launch_shape(ceil_div<Index>(Index{box.size[0]} * box.size[1], kThreads / 32), kThreads, 0);
}

}  // namespace

Box<float> pixels_of(const Operands& operands, Index member, bool forward) {
  if (forward) return box_of(operands.output, member);
  const auto [data, size, stride] = box_of(operands.input, member);
  return {const_cast<float*>(data), {size[0], size[1], size[2]}, {stride[0], stride[1], stride[2]}};
}

void clear_member(Dispatcher& dispatcher, const Output& output, Index member) {
  const Box<float> lines = lines_of(output, member);
  dispatcher.launch(0, clear_kernel(), warp_for_each_line(lines), lines);
}

void survey_member(Dispatcher& dispatcher, const Input& input, Index member, Survey* survey) {
  const Box<const float> lines = lines_of(input, member);
  dispatcher.zero(0, survey, sizeof(Survey));
  dispatcher.launch(0, survey_kernel(), warp_for_each_line(lines), {lines, survey});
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

Resampling::Resampling(int detectors, int nz, int cols, Index piece_bytes)
    : detectors_(detectors),
      nz_(nz),
      cols_(cols),
      at_once_(even_part(detectors, std::min(piece_bytes * 2 / 5, kAmpleBytes) / bytes_for(1))) {}

Index Resampling::bytes_for(int detectors) const {
  return detectors *
         (Index{sizeof(ColumnEdge)} * edges() + (Index{sizeof(Column)} + Index{sizeof(float)} * nz_) * cols_);
}

template <class Launch>
void Resampling::for_each_part(Dispatcher& dispatcher, ResampleArguments arguments, std::byte* workspace,
                               Launch steps) const {
  arguments.edges = reinterpret_cast<ColumnEdge*>(workspace);
  arguments.columns = reinterpret_cast<Column*>(arguments.edges + at_once_ * edges());
  arguments.means = reinterpret_cast<float*>(arguments.columns + Index{at_once_} * cols_);
  for (int first = 0; first < detectors_; first += at_once_) {
    const Index count = std::min(at_once_, detectors_ - first);
    const auto launch = [&](const Kernel<ResampleArguments>& kernel, int lines, int length, unsigned shared_bytes) {
      const Index blocks = count * ceil_div(lines, kLines) * ceil_div(length, kStretch);
      dispatcher.launch(0, kernel, launch_shape(blocks, kLines, shared_bytes), arguments);
    };
    launch(column_edges_kernel(), cols_ + 1, 1, 0);
    steps(launch);
    arguments.detectors += count;
    arguments.placements += count;
  }
}

void Resampling::to_pixels(Dispatcher& dispatcher, const ResampleArguments& arguments, std::byte* workspace) const {
  for_each_part(dispatcher, arguments, workspace, [&](const auto& launch) {
    launch(cells_to_means_kernel(), nz_, cols_, kStretchBytes);
    launch(means_to_pixels_kernel(), cols_, arguments.pixels.size[1], 0);
  });
}

void Resampling::to_cells(Dispatcher& dispatcher, const ResampleArguments& arguments, std::byte* workspace,
                          Storage storage) const {
  for_each_part(dispatcher, arguments, workspace, [&](const auto& launch) {
    launch(pixels_to_means_kernel(), cols_, nz_, kStretchBytes);
    launch(means_to_cells_kernel(storage), nz_, arguments.size[0], kStretchBytes);
  });
}

}  // namespace raysum::detail::gpu::footprints
