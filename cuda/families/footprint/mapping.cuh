// Step 1 and its transpose in one form: each output image sums its overlaps with some input images.
#pragma once

#include "cuda/families/footprint/packed.cuh"

namespace raysum::detail::gpu::footprints {

/// Output (i, j), counted from some first one, covers the square of side `width` at (y + i width, z + j width) of an
/// input.
struct Mapping {
  double y, z, width;
};

template <bool kForward>
__device__ __forceinline__ Mapping mapping_of(const Placement& detector, int plane, int first_y, int first_z) {
  const double width = detector.width + plane * detector.growth;
  const double y = detector.start[0] + plane * detector.drift[0];
  const double z = detector.start[1] + plane * detector.drift[1];
  if constexpr (kForward) return {y + first_y * width, z + first_z * width, width};
  const double guess = reciprocal(static_cast<float>(width));
  const double inverse = guess * (2 - width * guess);
  return {(first_y - y) * inverse, (first_z - z) * inverse, inverse};
}

/// Input `index` of a launch.
struct InputImage {
  Index offset;
  int ny, nz;
};

template <bool kForward>
__device__ __forceinline__ InputImage input_image(const OverlapArguments& args, int index) {
  const int(&size)[3] = args.volume.size;
  if constexpr (kForward) return {index * image_size(size[1], size[2]), size[1], size[2]};
  const Placement& detector = args.placements[index];
  return {detector.offset, detector.size[0], detector.size[1]};
}

/// Where a virtual detector's rows are written, forward.
__device__ __forceinline__ float* own_cells(const OverlapArguments& args, const Placement& detector) {
  return reinterpret_cast<float*>(of_member(args.cells)) + detector.offset;
}

template <bool kForward>
__device__ __forceinline__ int count_inputs(const OverlapArguments& args) {
  return kForward ? args.volume.size[0] : args.detectors;
}

}  // namespace raysum::detail::gpu::footprints
