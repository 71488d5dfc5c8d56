// Step 1 and its transpose in float32. A weight of 0 is skipped, since its value may be a NaN.
#include "cuda/families/footprint/mapping.cuh"

namespace raysum::detail::gpu::footprints {
namespace {

// Where a block's outputs begin in one input. Those that miss it have no width.
struct alignas(16) Origin {
  int y, z;
  float y_fraction, z_fraction;
  InputImage image;
  float width;
};
static_assert(kThreads * sizeof(Origin) == kPlainSharedBytes);

template <bool kForward>
__device__ Origin origin_in(const OverlapArguments& args, int output, int input, int y, int z) {
  const Mapping at = mapping_of<kForward>(args.placements[kForward ? output : input],
                                          args.first_plane + (kForward ? input : output), y, z);
  const InputImage image = input_image<kForward>(args, input);
  if (!(at.y < image.ny && at.y + 32 * at.width > 0 && at.z < image.nz && at.z + 8 * at.width > 0)) return {};
  const double top = floor(at.y);
  const double left = floor(at.z);
  return {static_cast<int>(top),
          static_cast<int>(left),
          static_cast<float>(at.y - top),
          static_cast<float>(at.z - left),
          image,
          static_cast<float>(at.width)};
}

// No output is two inputs wide, so it meets three at most. What it does not meet has an overlap of 0 or less.
struct Overlaps {
  int first;
  float of[3];

  __device__ Overlaps(int whole, float rest, float width, int size) {
    const Floor edge = split(rest);
    first = whole + edge.whole;
#pragma unroll
    for (int i = 0; i < 3; ++i) {
      const float overlap = fminf(edge.fraction + width, i + 1.F) - fmaxf(edge.fraction, i);
      of[i] = static_cast<unsigned>(first + i) < static_cast<unsigned>(size) ? overlap : 0.F;
    }
  }
};

// For output (y, z) of the block.
template <bool kHalves>
__device__ float sum_of_overlaps(const void* packed, const Origin& origin, float y, float z) {
  const Overlaps along_y(origin.y, fmaf(y, origin.width, origin.y_fraction), origin.width, origin.image.ny);
  const Overlaps along_z(origin.z, fmaf(z, origin.width, origin.z_fraction), origin.width, origin.image.nz);
  float sum = 0;
#pragma unroll
  for (int j = 0; j < 3; ++j) {
    const Index place = origin.image.offset + element_place(along_y.first, along_z.first + j, origin.image.ny);
    float part = 0;
#pragma unroll
    for (int i = 0; i < 3; ++i)
      part +=
          along_y.of[i] * (along_y.of[i] > 0 && along_z.of[j] > 0 ? load_packed<kHalves>(packed, place + 8 * i) : 0);
    sum += along_z.of[j] * part;
  }
  return sum;
}

// For the whole block, whose outputs begin at (y, z). Each thread places them in one input for all.
template <bool kForward, bool kHalves>
__device__ float sum_over_inputs(const OverlapArguments& args, int output, int y, int z) {
  auto* const origins = shared_memory<Origin>();
  const int own_y = thread_index() / 8;
  const int own_z = thread_index() % 8;
  float sum = 0;
  for (int first = 0; first < count_inputs<kForward>(args); first += kThreads) {
    const int count = lesser(count_inputs<kForward>(args) - first, int{kThreads});
    __syncthreads();
    if (thread_index() < count)
      origins[thread_index()] = origin_in<kForward>(args, output, first + thread_index(), y, z);
    __syncthreads();
    for (int i = 0; i < count; ++i) {
      const Origin origin = origins[i];
      if (origin.width == 0) continue;
      const float part = sum_of_overlaps<kHalves>(of_member(args.packed), origin, static_cast<float>(own_y),
                                                  static_cast<float>(own_z));
      sum += kForward ? part * reciprocal(origin.width * origin.width) : part;
    }
  }
  return sum * args.unit * scale_of(args.survey);
}

template <bool kForward, bool kHalves>
__global__ __launch_bounds__(kThreads) void plain_overlaps(const __grid_constant__ OverlapArguments args) {
  if (kHalves && args.window.rows > 0 && !is_spoiled(args.survey)) return;
  const Box<float>& volume = args.volume;
  const int most[2] = {kForward ? args.size[0] : volume.size[1], kForward ? args.size[1] : volume.size[2]};
  const int images = kForward ? args.detectors : volume.size[0];
  for (Index turn = BlockDigits().last(); turn < plain_turns(images, most[0], most[1]); turn += gridDim.x) {
    const auto image = static_cast<int>(turn % images);
    const auto top = static_cast<int>(turn / images % ceil_div(most[0], 32)) * 32;
    const auto left = static_cast<int>(turn / images / ceil_div(most[0], 32)) * 8;
    const int ny = kForward ? args.placements[image].size[0] : most[0];
    const int nz = kForward ? args.placements[image].size[1] : most[1];
    if (top >= ny || left >= nz) continue;
    const float sum = sum_over_inputs<kForward, kHalves>(args, image, top, left);
    const int y = top + thread_index() / 8;
    const int z = left + thread_index() % 8;
    if (y >= ny || z >= nz) continue;
    if constexpr (kForward) {
      own_cells(args, args.placements[image])[Index{y} * row_pitch(nz) + z] = sum;
    } else {
      of_member(volume.data)[image * volume.stride[0] + y * volume.stride[1] + z * volume.stride[2]] += sum;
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
