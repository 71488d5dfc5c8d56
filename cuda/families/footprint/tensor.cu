// Step 1 and its transpose on the tensor cores of any card, with the terms of tile.cuh.
//
// A block works out the windows of 32 inputs at a time. All its threads then fetch one window while they add the one
// before. Inputs must be finite, since a weight of 0 also meets what an earlier window has left behind.
#include "cuda/families/footprint/tile.cuh"
#include "cuda/support/half_intrinsics.cuh"

namespace raysum::detail::gpu::footprints {
namespace {

constexpr int kRun = 32;
constexpr float kNarrowWidth = 7 / 8.F;  // A group of such outputs lies in one block of rows.

// The part of an input that is fetched: whole blocks of columns.
struct Fetch {
  int y, z, rows, blocks;
};

struct RunTables {
  Corner corners[kWarps][kRun];
  Fetch fetches[kRun];
};
static_assert(sizeof(RunTables) <= kTableBytes);

// Outputs under a cell wide fall behind their blocks, so a pair of their groups starts a row early.
__device__ int lead_of(float width) { return width > kNarrowWidth && width < 1 ? 1 : 0; }

__device__ Fetch fetch_for(const RunTables& tables, int input) {
  constexpr int kFar = 1 << 30;
  Range rows{kFar, -kFar};
  Range columns{kFar, -kFar};
  for (const auto& corners : tables.corners) {
    const Corner corner = corners[input];
    if (corner.width == 0) continue;
    const int side = static_cast<int>(kSide * corner.width) + 2;
    rows = {lesser(rows.begin, corner.y - lead_of(corner.width)), greater(rows.end, corner.y + side)};
    columns = {lesser(columns.begin, corner.z & ~7), greater(columns.end, corner.z + side)};
  }
  if (rows.begin == kFar) return {};
  return {rows.begin, columns.begin, rows.size(), ceil_div(columns.size(), 8)};
}

// A warp takes a block of columns at a time. What lies outside the image becomes 0.
__device__ void start_fetch(const OverlapArguments& args, const InputImage& image, const Fetch& fetch, float* window) {
  const auto* const values =
      reinterpret_cast<const float*>(reinterpret_cast<const Packed<true>*>(of_member(args.packed)) + image.offset);
  for (int block = warp_index(); block < fetch.blocks; block += kWarps) {
    const int z = fetch.z + 8 * block;
    for (int row = lane_index(); row < fetch.rows; row += 32) {
      const int y = fetch.y + row;
      const bool is_outside = y < 0 || y >= image.ny || z < 0 || z >= image.nz;
      copy_async(window + 4 * (block * args.window.rows + row),
                 values + (is_outside ? 0 : packed_place(y, z, image.ny) / 2), is_outside);
    }
  }
  commit_copies();
}

// The overlaps of an output that begins at `left` with the inputs 0 and 1.
__device__ __forceinline__ unsigned weight_pair(float left, float width, float gain = 1) {
  const float right = left + width;
  return half_pair(gain * (__saturatef(right) - __saturatef(left)),
                   gain * (__saturatef(right - 1) - __saturatef(left - 1)));
}

// From -1 to 1, and 0 on average.
__device__ __forceinline__ float wobble(unsigned phase) {
  return (static_cast<float>((phase + 128) % 256) - 127.5F) / 128;
}

// (y, z) is the tile's corner in the window. Narrow groups read one block of rows each, and others three for two
// groups.
template <bool kNarrow, bool kGain>
__device__ __forceinline__ void add_window(TileSums& sums, unsigned window, int rows, float y, float z, float width,
                                           int input) {
  // A whole width, or a whole cell times the gain, would round the same way in every step.
  const float span = width + 0x1p-12F * wobble(input * 0x9EU);
  constexpr int kChain = kNarrow ? 1 : 2;
  const int output = lane_index() / 4;
  const float own_left = static_cast<float>(output) * width - static_cast<float>(stored_place(2 * (lane_index() % 4)));
  const float gain = kGain ? gain_for(width) * (1 + 0x1p-11F * wobble(input * 0x6BU)) : 1;
  window += 16 * (stored_place(lane_index() % 8) + lane_index() / 8 * rows);
  unsigned along_y[kGroups][2];
  unsigned chains[kGroups / kChain];
#pragma unroll
  for (int chain = 0; chain < kGroups / kChain; ++chain) {
    const Floor top = split(fmaf(8 * kChain * chain, width, y));
    const int lead = kNarrow ? 0 : lead_of(width);
    chains[chain] = window + 16 * (top.whole - lead);
#pragma unroll
    for (int i = 0; i < kChain * kChain; ++i) {
      const int group = i / 2;
      const float left = own_left + top.fraction + static_cast<float>(lead) + 8 * group * (width - 1) - 8 * (i % 2);
      along_y[kChain * chain + group][i % 2] = weight_pair(left, span, gain);
    }
  }
#pragma unroll
  for (int strip = 0; strip < kStrips; ++strip) {
    const float edge = fmaf(16 * strip, width, z);
    const int block = split(edge).whole / 8;
    const float low = own_left + edge - static_cast<float>(8 * block);
    const float high = fmaf(8, width, low);
    const unsigned near[4] = {weight_pair(low, span), weight_pair(high, span), weight_pair(low - 8, span),
                              weight_pair(high - 8, span)};
    const unsigned far[4] = {kNarrow ? 0 : weight_pair(low - 16, span), weight_pair(high - 16, span), 0,
                             kNarrow ? 0 : weight_pair(high - 24, span)};
#pragma unroll
    for (int chain = 0; chain < kGroups / kChain; ++chain) {
      unsigned along_z[2 * kChain - 1][2] = {};
#pragma unroll
      for (int i = 0; i < 2 * kChain - 1; ++i) {
        unsigned blocks[4];
        load_blocks(blocks, chains[chain] + 16 * (block * rows + 8 * i));
        product(along_z[i], near, blocks[0], blocks[1]);
        if constexpr (kNarrow) {
          product(along_z[i], {far[0], far[1]}, blocks[2]);
          product(sums[strip][chain], along_z[i], along_y[chain][0]);
        } else {
          product(along_z[i], far, blocks[2], blocks[3]);
          if (i > 0) product(sums[strip][2 * chain + i - 1], along_z[i - 1], along_z[i], along_y[2 * chain + i - 1]);
        }
      }
    }
  }
}

template <bool kForward>
__device__ __forceinline__ void add_run(TileSums& sums, const OverlapArguments& args, const RunTables& tables,
                                        int first, float* windows) {
  const int words = args.window.bytes() / 4;
  unsigned wanted = __ballot_sync(~0U, tables.fetches[lane_index()].rows > 0);
  const auto lowest = [&] { return __popc(~wanted & (wanted - 1)); };
  const auto fetch_next = [&](int slot) {
    if (wanted != 0)
      start_fetch(args, input_image<kForward>(args, first + lowest()), tables.fetches[lowest()],
                  windows + slot * words);
  };
  fetch_next(0);
  for (int slot = 0; wanted != 0; slot ^= 1) {
    const Fetch fetch = tables.fetches[lowest()];
    const Corner corner = tables.corners[warp_index()][lowest()];
    const int input = first + lowest();
    wanted &= wanted - 1;
    await_copies<0>();
    __syncthreads();
    fetch_next(slot ^ 1);
    if (corner.width == 0) continue;
    const float y = corner.y_from(fetch.y);
    const float z = corner.z_from(fetch.z);
    const unsigned window = shared_address(windows + slot * words);
    if (corner.width <= kNarrowWidth) {
      add_window<true, kForward>(sums, window, args.window.rows, y, z, corner.width, input);
    } else {
      add_window<false, kForward>(sums, window, args.window.rows, y, z, corner.width, input);
    }
  }
}

template <bool kForward>
__global__ __launch_bounds__(kThreads, 1) void tensor_overlaps(const __grid_constant__ OverlapArguments args) {
  const Tile<kForward> tile(args, warp_index());
  if (is_spoiled(args.survey) || __syncthreads_or(tile.exists) == 0) return;
  RunTables& tables = *shared_memory<RunTables>();
  float* const windows = shared_memory<float>() + kTableBytes / 4;
  for (int i = thread_index(); i < args.window.bytes() / 8; i += kThreads) reinterpret_cast<float4*>(windows)[i] = {};
  TileSums sums = {};
  for (int first = 0; first < count_inputs<kForward>(args); first += kRun) {
    const int input = first + lane_index();
    const Corner corner = input < count_inputs<kForward>(args) ? tile.corner_in(args, input) : Corner{};
    __syncthreads();
    tables.corners[warp_index()][lane_index()] = corner;
    __syncthreads();
    if (warp_index() == 0) tables.fetches[lane_index()] = fetch_for(tables, lane_index());
    __syncthreads();
    add_run<kForward>(sums, args, tables, first, windows);
  }
  if constexpr (kForward) {
    store_cells(args, tile, sums, 1);
  } else {
    add_to_volume(args, tile, sums, 1, windows, [] { __syncthreads(); });
  }
}

}  // namespace

Kernel<OverlapArguments> tensor_overlap_kernel(bool forward) {
  return forward ? make_kernel<OverlapArguments, tensor_overlaps<true>>("tensor_overlaps")
                 : make_kernel<OverlapArguments, tensor_overlaps<false>>("tensor_overlaps");
}

}  // namespace raysum::detail::gpu::footprints
