// Slice-sharing forward projection of fans. Cells, tiles and blocks are those of `forward.cu`, but a launch adds
// one sweep of each group of views, and a ray's slope follows from where it crosses the band's middle plane.
#include "cuda/families/slice_sharing/pipeline.cuh"
#include "cuda/families/slice_sharing/tiles.cuh"

namespace raysum::detail::gpu {
namespace {

// The slopes of a view's rays, less the run's own, by their position from the start of the run.
struct Slopes {
  float first, per_voxel;  // the second is 0 for an empty place

  [[nodiscard]] __device__ __forceinline__ float at(float position) const { return fmaf(per_voxel, position, first); }
};

struct Slot {
  int element;     // -1 where the place in the tile stays empty
  float position;  // from the start of its cell
};

// What the threads of a block work out together before the first step.
struct RunLayout {
  Slopes slopes[kBundleViews];
  int edges[kBundleViews][kRunRays + 1];  // the first column past each edge of a cell
  Slot slots[kBundleViews][kRunRays];
};

struct SlopeRange {
  float middle, spread;
};

// Of some views, between two positions.
__device__ __forceinline__ SlopeRange slopes_between(const RunLayout& layout, Range views, float from, float to) {
  float low = INFINITY;
  float high = -INFINITY;
  for (int view = views.begin; view < views.end; ++view) {
    const Slopes slopes = layout.slopes[view];
    if (slopes.per_voxel == 0) continue;
    low = fminf(low, fminf(slopes.at(from), slopes.at(to)));
    high = fmaxf(high, fmaxf(slopes.at(from), slopes.at(to)));
  }
  return low <= high ? SlopeRange{0.5F * (low + high), 0.5F * (high - low)} : SlopeRange{0, 0};
}

struct SweepRun {
  const Sweep& sweep;
  const Fan* fans;
  int index, cells;
  double cell_width;

  [[nodiscard]] __device__ int axis() const { return sweep.heading / 2; }
  [[nodiscard]] __device__ double middle() const { return 0.5 * (sweep.planes.begin + sweep.planes.end - 1); }

  // Neighbouring runs work out their common edge alike, so each ray is in one.
  [[nodiscard]] __device__ double edge(int cell) const {
    return fma(static_cast<double>(index * cells + cell), cell_width, sweep.first_position);
  }

  [[nodiscard]] __device__ double distance(const ConeRays& view) const { return middle() - view.source[axis()]; }

  [[nodiscard]] __device__ double first_slope(const ConeRays& view) const {
    return (edge(0) - view.source[1 - axis()]) / distance(view);
  }
};

// Returns whether this thread placed a ray.
template <int kCellRays>
__device__ __forceinline__ bool lay_out(const SweepRun& run, double slope, RunLayout& layout) {
  constexpr int kSharers = kSharingThreads / kBundleViews;
  const int place = thread_index() / kSharers;
  const int line = run.sweep.lines[place];
  const ConeRays& view = run.fans[greater(line, 0)].rays;
  const Range columns = line < 0 ? Range{} : run.fans[line].columns[run.sweep.heading];
  const int axis = run.axis();
  if (thread_index() % kSharers == 0) {
    layout.slopes[place] = line < 0 ? Slopes{}
                                    : Slopes{static_cast<float>(run.first_slope(view) - slope),
                                             static_cast<float>(1 / run.distance(view))};
  }
  for (int cell = thread_index() % kSharers; cell <= run.cells; cell += kSharers) {
    const double x = axis == 0 ? run.middle() : run.edge(cell);
    const double y = axis == 0 ? run.edge(cell) : run.middle();
    const double column = view.row.column_at(view.across.at(x, y, 0) / greater(view.depth.at(x, y, 0), 1e-100));
    layout.edges[place][cell] = clamped(static_cast<int>(ceil(column)), columns.begin, columns.end);
  }
  __syncthreads();
  bool any = false;
  for (int slot = thread_index() % kSharers; slot < kRunRays; slot += kSharers) {
    const int cell = slot / kCellRays;
    const int element = lesser(layout.edges[place][cell], layout.edges[place][cell + 1]) + slot % kCellRays;
    layout.slots[place][slot] = {-1, 0};
    if (element >= greater(layout.edges[place][cell], layout.edges[place][cell + 1])) continue;
    const double across = view.row.across_of(element);
    const double depth = view.row.depth_of(element);
    const double ray_slope = view.direction(across, depth, 0, 1 - axis) / view.direction(across, depth, 0, axis);
    const double position = fma(run.distance(view), ray_slope, view.source[1 - axis]) - run.edge(cell);
    if (position < -0.5 || position > run.cell_width + 0.5) continue;  // the edges lie behind the source
    layout.slots[place][slot] = {element, static_cast<float>(position)};
    any = true;
  }
  return any;
}

// `depth` planes past the middle one, a ray of the run's own slope from its start is at `start`.
struct SweepPlace {
  float start, depth;
};

template <class Tiles>
__global__ __launch_bounds__(kSharingThreads,
                             1) void fan_forward(const __grid_constant__ SharingForwardArguments<Sweep> args) {
  constexpr int kCellRays = Tiles::kCellRays;
  constexpr int kCells = kRunRays / kCellRays;
  BlockDigits block;
  const Sweep& sweep = args.items[block.next(args.item_count)];
  const SweepRun run{sweep, args.fans, block.next(args.runs), kCells, kCellRays * sweep.pitch};
  const int group = block.last();
  if (run.index >= sweep.runs) return;

  const ConeRays& some_view = args.fans[sweep.lines[kBundleViews - 4]].rays;
  const double slope = run.first_slope(some_view);
  static_assert(sizeof(RunLayout) <= Tiles::kRingBytes);
  RunLayout& layout = *shared_memory<RunLayout>();
  if (__syncthreads_or(lay_out<kCellRays>(run, slope, layout)) == 0) return;

  const auto cell = static_cast<float>(run.cell_width);
  const int quad = Tiles::first_tile() / kCells;
  const int first_cell = Tiles::first_tile() % kCells;
  const auto place_of = [&](int r) { return 4 * quad + Tiles::output(r) / kCellRays; };
  const SlopeRange all = slopes_between(layout, {0, kBundleViews}, 0, kCells * cell);
  SlopeRange of_tile[Tiles::kTiles];
  int elements[Tiles::kTiles][Tiles::kOutputs];
  float to_input[Tiles::kTiles][Tiles::kOutputs];  // from a ray to this lane's first input, if that began the cell
  float drift[Tiles::kTiles][Tiles::kOutputs];     // the ray's slope against its tile's
#pragma unroll
  for (int t = 0; t < Tiles::kTiles; ++t) {
    const float start = static_cast<float>(first_cell + t) * cell;
    of_tile[t] = slopes_between(layout, {4 * quad, 4 * quad + 4}, start, start + cell);
#pragma unroll
    for (int r = 0; r < Tiles::kOutputs; ++r) {
      const Slot slot = layout.slots[place_of(r)][(first_cell + t) * kCellRays + Tiles::output(r) % kCellRays];
      elements[t][r] = slot.element;
      to_input[t][r] = static_cast<float>(Tiles::input(0)) - slot.position;
      drift[t][r] = layout.slopes[place_of(r)].at(start + slot.position) - of_tile[t].middle;
    }
  }
  __syncthreads();

  const auto my_start = static_cast<float>(first_cell * run.cell_width);
  const int planes = sweep.planes.size();
  Tiles tiles;
  run_steps<SweepPlace>(
      tiles, args.volume + Index{group} * args.size[0] * args.size[1] * Tiles::kSlices, planes,
      [&](int step) {
        const double depth = lesser(step, planes - 1) - 0.5 * (planes - 1);
        const double spread = all.spread * fabs(depth) + kWindowMargin;
        const double start = run.edge(0) + slope * depth;
        const double first = floor(start + all.middle * depth - spread);
        const int count =
            static_cast<int>(start + all.middle * depth - first + (kCells - 1) * run.cell_width + spread) +
            2 * Tiles::kSide;
        return Step<SweepPlace>{
            {static_cast<float>(start - first), static_cast<float>(depth)},
            window_of_plane(args.size, run.axis(), sweep.planes.begin + step, step < planes, first, count)};
      },
      [&](const SweepPlace place, const float* window) {
#pragma unroll
        for (int t = 0; t < Tiles::kTiles; ++t) {
          const float lag = of_tile[t].spread * fabsf(place.depth);  // of the tile's hindmost ray
          const Floor first =
              split_in_window(fmaf(of_tile[t].middle, place.depth, place.start - lag) + fmaf(cell, t, my_start));
          const float behind = lag + first.fraction;
          tiles.add(t, window + first.whole * Tiles::kPitch, [&](int r, int i) {
            return hat(to_input_after<Tiles>(i, fmaf(-drift[t][r], place.depth, to_input[t][r]) - behind));
          });
        }
      });

  const auto along = static_cast<float>(some_view.voxel[run.axis()]);
  const auto aside = static_cast<float>(some_view.voxel[1 - run.axis()]);
#pragma unroll
  for (int r = 0; r < Tiles::kOutputs; ++r) {
    const Index line = (Index{group} * args.lines + sweep.lines[place_of(r)]) * args.elements;
#pragma unroll
    for (int t = 0; t < Tiles::kTiles; ++t) {
      if (elements[t][r] < 0) continue;
      const float side = aside * (static_cast<float>(slope) + of_tile[t].middle + drift[t][r]);
      const float step = quick_sqrt(fmaf(side, side, along * along));
      float* const ray = args.projections + (line + elements[t][r]) * Tiles::kSlices;
#pragma unroll
      for (int q = 0; q < Tiles::kQuads; ++q) {
        const float4 sums = tiles.quad(t, r, q);
        add_to(ray + Tiles::quad_slice(q), {step * sums.x, step * sums.y, step * sums.z, step * sums.w});
      }
    }
  }
}

}  // namespace

template <>
Kernel<SharingForwardArguments<Sweep>> sharing_forward_kernel(SharingVariant variant) {
  return with_tiles(variant, []<class Tiles>(std::type_identity<Tiles>) {
    return make_kernel<SharingForwardArguments<Sweep>, fan_forward<Tiles>>("fan_forward");
  });
}

}  // namespace raysum::detail::gpu
