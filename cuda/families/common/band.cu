// Packs a band of planes.
// A block copies a tile of 32 x 32 through shared memory, reading along whichever side is closer in the source.
#include "cuda/families/common/band.hpp"

#include "cuda/support/device_math.cuh"

namespace raysum::detail::gpu {
namespace {

__global__ __launch_bounds__(kBandThreads) void pack_band(const __grid_constant__ PackBandArguments args) {
  const Input& source = args.source;
  const int planes = static_cast<int>(source.shape[1]);
  const int lines = static_cast<int>(source.shape[2]) + 2 * kBorder;
  const int elements = static_cast<int>(source.shape[3]) + 2 * kBorder;
  BlockDigits block;
  const int first_element = block.next(ceil_div(elements, int{kBandTile})) * kBandTile;
  const int first_across = block.next(ceil_div(args.tile_planes ? planes : lines, int{kBandTile})) * kBandTile;
  const int fixed = block.next(args.tile_planes ? lines : planes);
  const int member = block.last();
  const auto plane_of = [&](int across) { return args.tile_planes ? first_across + across : fixed; };
  const auto line_of = [&](int across) { return args.tile_planes ? fixed : first_across + across; };
  const bool lanes_across = llabs(source.stride[args.tile_planes ? 1 : 2]) < llabs(source.stride[3]);
  float* const tile = shared_memory<float>();

#pragma unroll
  for (int k = 0; k < kBandTile; k += kBandThreads / 32) {
    const int across = lanes_across ? lane_index() : warp_index() + k;
    const int along = lanes_across ? warp_index() + k : lane_index();
    const int line = line_of(across) - kBorder;
    const int element = first_element + along - kBorder;
    const bool inside =
        plane_of(across) < planes && line >= 0 && line < source.shape[2] && element >= 0 && element < source.shape[3];
    tile[across * (kBandTile + 1) + along] = inside ? source(member, plane_of(across), line, element) : 0.F;
  }
  __syncthreads();
  for (int across = warp_index(); across < kBandTile; across += kBandThreads / 32) {
    const int element = first_element + lane_index();
    if (plane_of(across) >= planes || line_of(across) >= lines || element >= elements) continue;
    args.packed[((Index{member} * planes + plane_of(across)) * lines + line_of(across)) * elements + element] =
        tile[across * (kBandTile + 1) + lane_index()];
  }
}

}  // namespace

Kernel<PackBandArguments> pack_band_kernel() { return make_kernel<PackBandArguments, pack_band>("pack_band"); }

}  // namespace raysum::detail::gpu
