// The passes over the caller's arrays that come before the projection.
#include "cuda/families/footprint/packed.cuh"

namespace raysum::detail::gpu::footprints {
namespace {

// Calls `use` with each element of the warp's line that is this lane's.
template <class T, class Use>
__device__ void for_own_elements(const Box<T>& box, Use use) {
  const Index line = Index{BlockDigits().last()} * (kThreads / 32) + warp_index();
  if (line >= Index{box.size[0]} * box.size[1]) return;
  T* const first = of_member(box.data) + line / box.size[1] * box.stride[0] + line % box.size[1] * box.stride[1];
#pragma unroll 8
  for (int i = lane_index(); i < box.size[2]; i += 32) use(first[i * box.stride[2]]);
}

__global__ __launch_bounds__(kThreads) void survey_input(const __grid_constant__ SurveyArguments args) {
  float largest = 0;
  bool is_spoiled = false;
  for_own_elements(args.input, [&](float value) {
    const bool is_finite = fabsf(value) < INFINITY;
    largest = fmaxf(largest, is_finite ? fabsf(value) : 0.F);
    is_spoiled = is_spoiled || !is_finite;
  });
  for (int other = 1; other < 32; other *= 2) largest = fmaxf(largest, __shfl_xor_sync(~0U, largest, other));
  Survey& survey = args.survey[member_index()];
  if (is_spoiled) survey.is_spoiled = 1;
  if (lane_index() == 0 && __float_as_uint(largest) > survey.largest)
    atomicMax(&survey.largest, __float_as_uint(largest));
}

__global__ __launch_bounds__(kThreads) void clear_output(const __grid_constant__ Box<float> output) {
  for_own_elements(output, [](float& value) { value = 0; });
}

// Eight lanes follow whichever of the planes and y lies closer in memory.
template <bool kHalves>
__global__ __launch_bounds__(kThreads) void pack_planes(const __grid_constant__ PackArguments args) {
  const Box<const float>& volume = args.volume;
  const bool planes_first = llabs(volume.stride[0]) < llabs(volume.stride[1]);
  BlockDigits block;
  const int plane = 8 * block.next(ceil_div(volume.size[0], 8)) + (planes_first ? thread_index() % 8 : warp_index());
  const int y = 32 * block.next(ceil_div(volume.size[1], 32)) + (planes_first ? thread_index() / 8 : lane_index());
  if (plane >= volume.size[0] || y >= volume.size[1]) return;
  const float* const line = of_member(volume.data) + plane * volume.stride[0] + y * volume.stride[1];
  const Index image = plane * image_size(volume.size[1], volume.size[2]);
  const float per_scale = 1 / scale_of(args.survey);
  for (int z = 32 * block.last(); z < lesser(32 * block.last() + 32, volume.size[2]); z += 8) {
    float values[8];
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      values[i] = z + i < volume.size[2] ? line[(z + i) * volume.stride[2]] : 0.F;
      if constexpr (kHalves) values[i] = values[i] * per_scale * kPackedSize;
    }
    store_packed<kHalves>(of_member(args.packed), image + packed_place(y, z, volume.size[1]), values);
  }
}

}  // namespace

Kernel<SurveyArguments> survey_kernel() { return make_kernel<SurveyArguments, survey_input>("survey_input"); }

Kernel<Box<float>> clear_kernel() { return make_kernel<Box<float>, clear_output>("clear_output"); }

Kernel<PackArguments> pack_planes_kernel(bool halves) {
  return halves ? make_kernel<PackArguments, pack_planes<true>>("pack_planes")
                : make_kernel<PackArguments, pack_planes<false>>("pack_planes");
}

}  // namespace raysum::detail::gpu::footprints
