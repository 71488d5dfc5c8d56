// Slice-sharing forward projection. One launch adds one band of planes.
//
// The band's middle plane is cut into cells, and a tile is the rays of four neighbouring views that cross one cell:
// they stay within a few voxels of each other over the whole band. A block owns a run of cells for all the views of a
// bundle in one group of slices, and steps through the planes; `tiles.cuh` says how warps and lanes share tiles.
#include "cuda/families/slice_sharing/bundle.cuh"
#include "cuda/families/slice_sharing/pipeline.cuh"
#include "cuda/families/slice_sharing/tiles.cuh"

namespace raysum::detail::gpu {
namespace {

// `depth` planes past the middle one, a ray of the bundle's own slope from the start of the run is at `start`.
struct RunPlace {
  float start, depth;
};

template <class Tiles>
__global__ __launch_bounds__(kSharingThreads,
                             1) void sharing_forward(const __grid_constant__ SharingForwardArguments<Bundle> args) {
  constexpr int kCellRays = Tiles::kCellRays;
  constexpr int kCells = kRunRays / kCellRays;
  const BundleRun own = run_of_block(args);
  const Bundle& bundle = own.bundle;
  if (own.run >= bundle.runs) return;

  const double cell_width = kCellRays * bundle.pitch;
  const int quad = Tiles::first_tile() / kCells;
  const int first_cell = Tiles::first_tile() % kCells;
  const auto view_of = [&](int r) -> const Bundle::View& {
    return bundle.views[4 * quad + Tiles::output(r) / kCellRays];
  };

  int elements[Tiles::kTiles][Tiles::kOutputs];
  float to_input[Tiles::kTiles][Tiles::kOutputs];  // from a ray to this lane's first input, if that began the cell
  float drift[Tiles::kOutputs];                    // the ray's slope against its quad's
  bool any_ray = false;
#pragma unroll
  for (int r = 0; r < Tiles::kOutputs; ++r) {
    const Bundle::View view = view_of(r);
    drift[r] = static_cast<float>(view.slope - bundle.slope - bundle.quad_slope[quad]);
#pragma unroll
    for (int t = 0; t < Tiles::kTiles; ++t) {
      const CellRay ray = ray_in_cell(view, own.first_plane + own.half_band, bundle.first_position, cell_width,
                                      own.run * kCells + first_cell + t, Tiles::output(r) % kCellRays, args.elements);
      elements[t][r] = ray.element;
      to_input[t][r] = static_cast<float>(Tiles::input(0)) - ray.position;
      any_ray |= ray.element >= 0;
    }
  }
  if (__syncthreads_or(any_ray) == 0) return;

  const float quad_slope = bundle.quad_slope[quad];
  const float quad_spread = bundle.quad_spread[quad];
  const auto cell = static_cast<float>(cell_width);
  const auto my_start = static_cast<float>(first_cell * cell_width);
  Tiles tiles;
  run_steps<RunPlace>(
      tiles, args.volume + Index{own.group} * args.size[0] * args.size[1] * Tiles::kSlices, own.planes,
      [&](int step) {
        const double depth = step - own.half_band;
        const double spread = bundle.spread * fabs(depth) + kWindowMargin;
        const double width = kCellRays * bundle.pitch;
        const double start = bundle.first_position + own.run * (kCells * width) + bundle.slope * depth;
        const double first = floor(start - spread);
        const int count = static_cast<int>(start - first + (kCells - 1) * width + spread) + 2 * Tiles::kSide;
        return Step<RunPlace>{
            {static_cast<float>(start - first), static_cast<float>(depth)},
            window_of_plane(args.size, bundle.axis, own.first_plane + step, step < own.planes, first, count)};
      },
      [&](const RunPlace place, const float* window) {
        const float lag = quad_spread * fabsf(place.depth);  // of the quad's hindmost ray
        const float start = fmaf(quad_slope, place.depth, place.start - lag) + my_start;
        float ahead[Tiles::kOutputs];
#pragma unroll
        for (int r = 0; r < Tiles::kOutputs; ++r) ahead[r] = fmaf(drift[r], place.depth, lag);
#pragma unroll
        for (int t = 0; t < Tiles::kTiles; ++t) {
          const Floor first = split_in_window(t == 0 ? start : fmaf(cell, t, start));
          tiles.add(t, window + first.whole * Tiles::kPitch, [&](int r, int i) {
            return hat(to_input_after<Tiles>(i, to_input[t][r] - ahead[r] - first.fraction));
          });
        }
      });

  add_to_rays(tiles, args, own.group, elements, view_of);
}

}  // namespace

template <>
Kernel<SharingForwardArguments<Bundle>> sharing_forward_kernel(SharingVariant variant) {
  return with_tiles(variant, []<class Tiles>(std::type_identity<Tiles>) {
    return make_kernel<SharingForwardArguments<Bundle>, sharing_forward<Tiles>>("sharing_forward");
  });
}

}  // namespace raysum::detail::gpu
