// Slice-sharing back projection of fans. Blocks and tiles are those of `back.cu`, but each patch works out its
// own comb for a view, and each staged ray carries its own line.
#include "cuda/families/slice_sharing/fan_comb.cuh"

namespace raysum::detail::gpu {
namespace {

template <class Tiles>
__device__ __forceinline__ Pair output_in(Pair center, int r) {
  constexpr float kHalf = 0.5F * (Tiles::kSide - 1);
  const Point at{Tiles::output(r) % Tiles::kSide, Tiles::output(r) / Tiles::kSide};
  return {center.x + (static_cast<float>(at.x) - kHalf), center.y + (static_cast<float>(at.y) - kHalf)};
}

template <class Tiles>
__device__ __forceinline__ void add_fan_rays(Tiles& tiles, int t, Pair center, const float* inputs) {
  tiles.add(t, inputs, [&](int r, int i) {
    const float4 ray = note_of<Tiles>(inputs, Tiles::input(i));
    const Pair voxel = output_in<Tiles>(center, r);
    return __saturatef(ray.w - fabsf(fmaf(voxel.y, ray.y, fmaf(voxel.x, ray.x, ray.z))));
  });
}

template <class Tiles>
__device__ __forceinline__ void add_fan_landings(Tiles& tiles, int t, Pair center, const FanPlace& place, int first,
                                                 bool linear_weight, const float* inputs) {
  float teeth[Tiles::kOutputs];
  float gains[Tiles::kOutputs];
#pragma unroll
  for (int r = 0; r < Tiles::kOutputs; ++r) {
    const FanLanding landing = landing_on_comb(place, output_in<Tiles>(center, r), linear_weight);
    teeth[r] = landing.tooth - (place.first + static_cast<float>(first + Tiles::input(0)));
    gains[r] = landing.gain;
  }
  tiles.add(t, inputs, [&](int r, int i) {
    return __saturatef(fmaf(-gains[r] * place.stride, fabsf(to_input_after<Tiles>(i, -teeth[r])), gains[r]));
  });
}

template <class Tiles, bool kInterpolating>
__global__ __launch_bounds__(kSharingThreads,
                             1) void fan_back(const __grid_constant__ SharingBackArguments<ConeRays> args) {
  constexpr int kSide = Tiles::kSide;
  BlockDigits block;
  const Point patch = patch_corner(block, args.volume);
  const int group = block.last();
  const Point corner = tile_corner<kSide>(Tiles::first_tile());
  const Pair first_center{static_cast<float>(corner.x) - 0.5F * (kPatchWidth - kSide),
                          static_cast<float>(corner.y) - 0.5F * (kPatchHeight - kSide)};
  const Pair voxel{static_cast<float>(args.items->voxel[0]), static_cast<float>(args.items->voxel[1])};
  const bool linear_weight = args.items->linear_weight;
  const float* const source = args.projections + Index{group} * args.lines * args.elements * Tiles::kSlices;

  Tiles tiles;
  int phases = 1;
  RAYSUM_NO_UNROLL
  for (int phase = 0; __syncthreads_or(phase < phases) != 0; ++phase) {
    const auto describe = [&](int step) {
      const int line = lesser(step, args.lines - 1);
      return describe_fan<kSide, Tiles::kWindow, kInterpolating>(args.items[line], line, patch, args.elements, phase,
                                                                 step == line, phases);
    };
    const auto add = [&](const FanPlace place, const float* window) {
#pragma unroll
      for (int t = 0; t < Tiles::kTiles; ++t) {
        const Point apart{t % 2 * kSide, t / 2 * kSide};
        const Pair center{first_center.x + static_cast<float>(apart.x), first_center.y + static_cast<float>(apart.y)};
        const int first = split_in_window(rough_tooth(place, center) + place.lead).whole;
        if constexpr (kInterpolating) {
          add_fan_landings(tiles, t, center, place, first, linear_weight, window + first * Tiles::kPitch);
        } else {
          add_fan_rays(tiles, t, center, window + first * Tiles::kPitch);
        }
      }
    };
    if constexpr (kInterpolating) {
      run_steps<FanPlace>(tiles, source, args.lines, describe, add);
    } else {
      run_steps<FanPlace>(tiles, source, args.lines, describe, add,
                          [&](const FanPlace& place, int element) { return line_of_ray(place, element, voxel); });
    }
  }
  write_patch(tiles, args, patch, group);
}

}  // namespace

Kernel<SharingBackArguments<ConeRays>> fan_back_kernel(SharingVariant variant, bool interpolating) {
  return with_tiles(variant, [&]<class Tiles>(std::type_identity<Tiles>) {
    return interpolating ? make_kernel<SharingBackArguments<ConeRays>, fan_back<Tiles, true>>("fan_back")
                         : make_kernel<SharingBackArguments<ConeRays>, fan_back<Tiles, false>>("fan_back");
  });
}

}  // namespace raysum::detail::gpu
