// Between the caller's layout and the packed one, resampling between rows and slices on the way.
//
// A block moves up to 64 columns of 64 slices or rows of one line through shared memory, so that lanes follow the
// contiguous axis on either side. Weights of zero are skipped: a neighbour may hold a NaN.
#include "cuda/families/slice_sharing/kernels.hpp"
#include "cuda/support/device_math.cuh"
#include "cuda/support/half_split.cuh"
#include "src/geometry/rays.hpp"

namespace raysum::detail::gpu {
namespace {

constexpr int kTilePitch = kRepackSide + 1;

// The entries of a tile that a thread moves: number k is (across + k across_step, col + k col_step).
template <int kAcross>
struct Share {
  static constexpr int kCount = kAcross * kRepackSide / kRepackThreads;
  int across, col, across_step, col_step;

  __device__ explicit Share(bool lanes_across)
      : across(lanes_across ? thread_index() % kAcross : thread_index() / kRepackSide),
        col(lanes_across ? thread_index() / kAcross : thread_index() % kRepackSide),
        across_step(lanes_across ? 0 : kRepackThreads / kRepackSide),
        col_step(lanes_across ? kRepackThreads / kAcross : 0) {}

  [[nodiscard]] __device__ int across_of(int k) const { return across + k * across_step; }
  [[nodiscard]] __device__ int col_of(int k) const { return col + k * col_step; }
  [[nodiscard]] __device__ int entry(int k) const { return across_of(k) * kTilePitch + col_of(k); }
};

template <class T>
__device__ bool rows_are_closer(const Strided<T>& array) {
  return array.shape[2] > 1 && llabs(array.stride[2]) < llabs(array.stride[3]);
}

// The rays, counted down a column of the supersampled detector, that a slice draws on.
struct alignas(16) SliceTaps {
  Index offset;    // of the first one's row in the source
  float distance;  // of the first one, in widths of the hat
  int count;
  int subrow;  // of the first one
};

__device__ SliceTaps taps_of_slice(const PackArguments& args, int line, int slice) {
  if (slice >= args.chunk.count) return {};
  const Input& source = args.source;
  const Index member = (args.chunk.first + slice) / args.chunk.per_member;
  const Index k = args.chunk.first + slice - member * args.chunk.per_member;
  if (args.maps == nullptr)
    return {member * source.stride[0] + line * source.stride[1] + k * source.stride[2], 0, 1, 0};
  const RowMap map = args.maps[line];
  const double start = map.origin - static_cast<double>(k);
  const Range rays =
      steps_between(start, map.spacing, -map.width, map.width, {0, static_cast<int>(source.shape[2]) * args.subrows});
  return {member * source.stride[0] + map.view * source.stride[1] + rays.begin / args.subrows * source.stride[2],
          static_cast<float>((start + rays.begin * map.spacing) / map.width), rays.size(), rays.begin % args.subrows};
}

template <int kSlices>
__global__ __launch_bounds__(kRepackThreads, 4) void pack_slices(const __grid_constant__ PackArguments args) {
  BlockDigits block;
  const int first_element = block.next(ceil_div(args.elements, int{kRepackSide})) * kRepackSide;
  const int line = block.next(args.lines);
  const int group = block.last();
  const int elements = args.elements - first_element;
  auto* const taps = shared_memory<SliceTaps>();
  auto* const tile = reinterpret_cast<float*>(taps + kRepackSide);
  const int my_slice = group * kSlices + thread_index() % kSlices;

  int my_count = 0;
  if (thread_index() < kSlices) {
    taps[thread_index()] = taps_of_slice(args, line, my_slice);
    my_count = taps[thread_index()].count;
  }
  const float weight = args.maps == nullptr ? 1.F : args.maps[line].weight;
  const float step = args.maps == nullptr ? 0.F : static_cast<float>(args.maps[line].spacing / args.maps[line].width);
  const Share<kSlices> in(rows_are_closer(args.source));
  float sums[Share<kSlices>::kCount] = {};
  for (int tap = 0; __syncthreads_or(tap < my_count) != 0; ++tap) {
    const auto add_tap = [&](auto locate) {
#pragma unroll
      for (int k = 0; k < Share<kSlices>::kCount; ++k) {
        const SliceTaps& slice = taps[in.across_of(k)];
        const float share = hat(fmaf(step, tap, slice.distance));
        const bool counts = tap < slice.count && share > 0 && in.col_of(k) < elements;
        const float* const from = args.source.data + slice.offset + locate(slice, first_element + in.col_of(k));
        sums[k] = fmaf(share, counts ? *from : 0.F, sums[k]);
      }
    };
    const Index row_stride = args.source.stride[2];
    const Index col_stride = args.source.stride[3];
    if (args.subrows == 1 && args.subcols == 1) {
      add_tap([&](const SliceTaps&, int element) { return tap * row_stride + element * col_stride; });
    } else {
      add_tap([&](const SliceTaps& slice, int element) {
        return (slice.subrow + tap) / args.subrows * row_stride + element / args.subcols * col_stride;
      });
    }
  }
#pragma unroll
  for (int k = 0; k < Share<kSlices>::kCount; ++k) tile[in.entry(k)] = weight * sums[k];
  __syncthreads();

  const Share<kSlices> out(true);
  unsigned* const peaks = args.chunk.peaks;
  if (args.measure) {
    unsigned peak = 0;
#pragma unroll
    for (int k = 0; k < Share<kSlices>::kCount; ++k) {
      const unsigned magnitude = __float_as_uint(fabsf(tile[out.entry(k)]));
      if (magnitude < 0x7F800000U) peak = greater(peak, magnitude);
    }
    if (peak > peaks[my_slice]) atomicMax(peaks + my_slice, peak);
    return;
  }
  float* const packed = args.packed + ((Index{group} * args.lines + line) * args.elements + first_element) * kSlices;
  if (peaks == nullptr) {
#pragma unroll
    for (int k = 0; k < Share<kSlices>::kCount; ++k) {
      if (out.col_of(k) < elements) packed[out.col_of(k) * kSlices + out.across] = tile[out.entry(k)];
    }
    return;
  }
  const Share<kSlices / 2> pairs(true);
  const int slice = slice_of_pair(pairs.across);
  const float scales[2] = {power_of_two(scale_exponent(peaks[group * kSlices + slice])),
                           power_of_two(scale_exponent(peaks[group * kSlices + slice + 1]))};
#pragma unroll
  for (int k = 0; k < Share<kSlices / 2>::kCount; ++k) {
    const float* const values = tile + slice * kTilePitch + pairs.col_of(k);
    const SplitPair parts = split_values(scales[0] * values[0], scales[1] * values[kTilePitch]);
    if (pairs.col_of(k) >= elements) break;
    float* const to = packed + pairs.col_of(k) * kSlices + pairs.across;
    to[0] = __uint_as_float(parts.first);
    to[kSlices / 2] = __uint_as_float(parts.second);
  }
}

// A row that draws on two chunks is written by the one that has its lowest slice, and added to by the later ones.
enum class Duty : int { none, write, add };

struct alignas(16) RowTaps {
  Index offset;    // of the row in the target
  float position;  // of its lowest ray, in slices past `slice`
  Duty duty;
  Range slices;  // those of its batch member in this chunk, counted in the chunk
  int slice;
};

__device__ RowTaps taps_of_row(const UnpackArguments& args, const RowMap& map, Index row_in_batch) {
  if (row_in_batch >= args.end_row) return {};
  const Output& target = args.target;
  const SliceChunk& chunk = args.chunk;
  const Index member = row_in_batch / target.shape[2];
  const Index row = row_in_batch - member * target.shape[2];
  const double first_ray = map.origin + static_cast<double>(row * args.subrows) * map.spacing;
  const double last_ray = first_ray + (args.subrows - 1) * map.spacing;
  const double lowest = lesser(first_ray, last_ray);
  const Index member_start = member * chunk.per_member - chunk.first;
  const auto in_chunk = [&](double k) {
    return member_start + static_cast<Index>(clamped(k, 0., chunk.per_member - 1.));
  };
  const Index bottom = in_chunk(floor(lowest));
  const Index top = in_chunk(ceil(greater(first_ray, last_ray)));
  if (top < 0 || bottom >= chunk.count) return {};
  // Rows further out than this have no ray near the volume, and 1 << 29 slices from the chunk is as good as more.
  const double whole = clamped(floor(lowest) + static_cast<double>(member_start), -0x1p29, 0x1p29);
  return {member * target.stride[0] + map.view * target.stride[1] + row * target.stride[2],
          static_cast<float>(lowest - floor(lowest)),
          bottom < 0 || args.accumulate ? Duty::add : Duty::write,
          {static_cast<int>(greater(bottom, Index{0})), static_cast<int>(lesser(top + 1, Index{chunk.count}))},
          static_cast<int>(whole)};
}

__global__ __launch_bounds__(kRepackThreads, 4) void unpack_slices(const __grid_constant__ UnpackArguments args) {
  using Tile = Share<kRepackSide>;
  const auto all_cols = static_cast<int>(args.target.shape[3]);
  BlockDigits block;
  const int first_col = block.next(ceil_div(all_cols, int{kRepackSide})) * kRepackSide;
  const int line = block.next(args.lines);
  const Index first_row = args.first_row + Index{block.last()} * kRepackSide;
  const int cols = all_cols - first_col;
  auto* const taps = shared_memory<RowTaps>();
  auto* const tile = reinterpret_cast<float*>(taps + kRepackSide);
  const RowMap map = args.maps[line];

  bool any_duty = false;
  if (thread_index() < kRepackSide) {
    taps[thread_index()] = taps_of_row(args, map, first_row + thread_index());
    any_duty = taps[thread_index()].duty != Duty::none;
  }
  if (__syncthreads_or(any_duty) == 0) return;

  const Tile in(true);
  const RowTaps row = taps[in.across];
  const Index elements = Index{all_cols} * args.subcols;
  const int pixel_words = args.subcols * args.group_slices;
  float sums[Tile::kCount] = {};
  for (int tap = 0; tap < 2 * args.subrows; ++tap) {
    const int subrow = tap / 2;
    const Floor ray = split(fmaf(static_cast<float>(fabs(map.spacing)), subrow, row.position));
    const int slice = row.slice + ray.whole + tap % 2;
    const float share = tap % 2 == 0 ? 1 - ray.fraction : ray.fraction;
    if (!row.slices.contains(slice) || share < 1e-9F) continue;
    const float factor = unscale(args.chunk.peaks, slice);
    const Index packed_line = Index{slice / args.group_slices} * args.lines + line;
    const float* from = args.packed + packed_line * elements * args.group_slices + Index{first_col} * pixel_words +
                        slice % args.group_slices;
    for (int subcol = 0; subcol < args.subcols; ++subcol, from += args.group_slices) {
#pragma unroll
      for (int k = 0; k < Tile::kCount; ++k) {
        sums[k] = fmaf(share, factor * (in.col_of(k) < cols ? from[in.col_of(k) * pixel_words] : 0.F), sums[k]);
      }
    }
  }
#pragma unroll
  for (int k = 0; k < Tile::kCount; ++k) tile[in.entry(k)] = map.weight * sums[k];
  __syncthreads();

  const Tile out(rows_are_closer(args.target));
#pragma unroll 4
  for (int k = 0; k < Tile::kCount; ++k) {
    const RowTaps& to = taps[out.across_of(k)];
    if (to.duty == Duty::none || out.col_of(k) >= cols) continue;
    store(args.target.data[to.offset + (first_col + out.col_of(k)) * args.target.stride[3]], tile[out.entry(k)],
          to.duty == Duty::add);
  }
}

static_assert(sizeof(SliceTaps) <= 32 && sizeof(RowTaps) <= 32, "kRepackSharedBytes counts on that");

}  // namespace

Kernel<PackArguments> pack_slices_kernel(int slices) {
  return slices == kWideGroup ? make_kernel<PackArguments, pack_slices<kWideGroup>>("pack_slices")
                              : make_kernel<PackArguments, pack_slices<kNarrowGroup>>("pack_slices");
}

Kernel<UnpackArguments> unpack_slices_kernel() { return make_kernel<UnpackArguments, unpack_slices>("unpack_slices"); }

}  // namespace raysum::detail::gpu
