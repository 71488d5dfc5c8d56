// Step 1 and its transpose in float32. A weight of 0 is skipped, since its value may be a NaN.
#include "cuda/families/footprint/mapping.cuh"

namespace raysum::detail::gpu::footprints {
namespace {

// No output is two inputs wide, so it meets three at most.
struct Overlaps {
  int first;
  float of[3];

  __device__ Overlaps(double edge, float width, int size) {
    const double whole = floor(clamped(edge, -3., static_cast<double>(size)));
    const auto left = static_cast<float>(edge - whole);
    first = static_cast<int>(whole);
#pragma unroll
    for (int i = 0; i < 3; ++i) {
      const float overlap = fminf(left + width, i + 1.F) - fmaxf(left, i);
      of[i] = first + i >= 0 && first + i < size ? overlap : 0.F;
    }
  }
};

template <bool kForward, bool kHalves>
__device__ float sum_of_overlaps(const OverlapArguments& args, int output, int y, int z) {
  float sum = 0;
  for (int input = 0; input < count_inputs<kForward>(args); ++input) {
    const Mapping mapping = mapping_of<kForward>(args.placements[kForward ? output : input],
                                                 args.first_plane + (kForward ? input : output), y, z);
    const InputImage image = input_image<kForward>(args, input);
    const auto* const values = static_cast<const Packed<kHalves>*>(args.packed) + image.offset;
    const auto width = static_cast<float>(mapping.width);
    const Overlaps along_y(mapping.y, width, image.ny);
    const Overlaps along_z(mapping.z, width, image.nz);
    float part = 0;
#pragma unroll
    for (int i = 0; i < 3; ++i) {
#pragma unroll
      for (int j = 0; j < 3; ++j) {
        if (along_y.of[i] > 0 && along_z.of[j] > 0) {
          part += along_y.of[i] * along_z.of[j] *
                  load_packed<kHalves>(values, along_y.first + i, along_z.first + j, image.ny);
        }
      }
    }
    sum += kForward ? part * reciprocal(width * width) : part;
  }
  return sum * args.unit * scale_of(args.survey);
}

template <bool kForward, bool kHalves>
__global__ __launch_bounds__(kThreads) void plain_overlaps(const __grid_constant__ OverlapArguments args) {
  if (kHalves && args.window.rows > 0 && args.survey->is_spoiled == 0) return;
  const Box<float>& volume = args.volume;
  const int ny = kForward ? args.size[0] : volume.size[1];
  const int nz = kForward ? args.size[1] : volume.size[2];
  const int along_y = ceil_div(ny, 32);
  const int images = kForward ? args.detectors : volume.size[0];
  for (Index turn = BlockDigits().last(); turn < plain_turns(images, ny, nz); turn += kPlainBlocks) {
    const auto image = static_cast<int>(turn % images);
    const auto y = static_cast<int>(turn / images % along_y) * 32 + thread_index() / 8;
    const auto z = static_cast<int>(turn / images / along_y) * 8 + thread_index() % 8;
    if constexpr (kForward) {
      const Placement& detector = args.placements[image];
      if (y >= detector.size[0] || z >= detector.size[1]) continue;
      args.cells[detector.offset + Index{y} * in_whole_tiles(detector.size[1]) + z] =
          sum_of_overlaps<true, kHalves>(args, image, y, z);
    } else if (y < volume.size[1] && z < volume.size[2]) {
      volume.data[image * volume.stride[0] + y * volume.stride[1] + z * volume.stride[2]] +=
          sum_of_overlaps<false, kHalves>(args, image, y, z);
    }
  }
}

template <bool kForward, bool kHalves>
Kernel<OverlapArguments> plain_kernel() {
  return make_kernel<OverlapArguments, plain_overlaps<kForward, kHalves>>("plain_overlaps");
}

}  // namespace

Kernel<OverlapArguments> plain_overlap_kernel(bool forward, bool halves) {
  if (forward) return halves ? plain_kernel<true, true>() : plain_kernel<true, false>();
  return halves ? plain_kernel<false, true>() : plain_kernel<false, false>();
}

}  // namespace raysum::detail::gpu::footprints
