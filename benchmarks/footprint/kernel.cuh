// The footprint kernel for Hopper. Forward, its outputs are views and its inputs voxel planes; back, the reverse.
//
// A block owns the same 64 x 64 outputs of eight neighbouring images, which see nearly the same window of each input.
// Each of eight adding warps owns one image. Four staging warps own a slot of shared memory each: they work out the
// eight steps for an input, and have the copy engine fetch its window. Inputs must be finite, since a weight of 0 also
// meets what an earlier window has left behind.
#pragma once

#include <cuda.h>

#include <cstdint>
#include <cuda/ptx>

#include "benchmarks/footprint/step.cuh"

namespace footprint {

constexpr int kImages = 8, kSlots = 4, kThreads = 32 * (kImages + kSlots);
constexpr int kLeastRows = 48, kHeights = 13;
constexpr int kSpareRows = 10;  // A step may read this far past the rows that it needs.
constexpr float kDataScale = 32768;

// Output cell i along y covers [y + width i, y + width (i + 1)] of an input whose cell k covers [k, k + 1]; likewise z.
struct alignas(16) Mapping {
  float y, z, width, gain;
};

struct Images {
  int count, ny, nz;
};

// The outputs that eight images need. Whole blocks are written from its corner on.
struct alignas(16) Box {
  int y, z, y_end, z_end;
};

// For windows of kLeastRows + 8 i rows. The copy engine fills what lies outside an image with zeros.
struct Maps {
  CUtensorMap of_height[kHeights];
};

// A row of a window is an odd multiple of 16 bytes, so that there are no bank conflicts.
template <int kRowsOfWindow, int kColumnsOfWindow, bool kWithGain>
struct Direction {
  static constexpr int kRows = kRowsOfWindow, kColumns = kColumnsOfWindow;
  static constexpr bool kGain = kWithGain;
  static constexpr int kPitch = 2 * kColumns, kWindowBytes = kRows * kPitch;
  static constexpr int kSharedBytes = kSlots * kWindowBytes + 128;
};
using Forward = Direction<144, 88, true>;
using Back = Direction<128, 104, false>;

// Where a block's outputs begin in one input.
struct Corner {
  float y, z, width;

  __host__ __device__ Corner(const Mapping& mapping, int first_y, int first_z)
      : y(fmaf(mapping.width, first_y, mapping.y)), z(fmaf(mapping.width, first_z, mapping.z)), width(mapping.width) {}

  __host__ __device__ float top() const { return y - lead_for(width); }
  __host__ __device__ float bottom() const { return y + kSide * width; }
  __host__ __device__ float right() const { return z + kSide * width; }
  __host__ __device__ bool meets(const Images& inputs) const {
    return y < inputs.ny && bottom() > 0 && z < inputs.nz && right() > 0;
  }
};

struct Slot {
  Step steps[kImages];
  std::uint64_t full, empty;
};

// The part of a launch that one block does.
struct Work {
  const Mapping* mappings;  // [image of the block][input]
  Images inputs;
  int y, z;
  int begin, end;  // The block's outputs meet no inputs but these.
};

__device__ __forceinline__ unsigned doubled_ticks(float position) {
  return __byte_perm(__float_as_uint(fmaf(position, kTicks, 0x1.8p23F + 16 * kTicks)), 0, 0x1010);
}

// Four lanes share an image's step. After the last input comes a step of the kind kFinished.
template <class D>
__device__ __forceinline__ void stage(const Work& work, const Maps& maps, int first, Slot& slot, char* window) {
  namespace ptx = cuda::ptx;
  constexpr int kFar = 1 << 28;
  const int lane = threadIdx.x % 32, tile = lane % 4, last = work.inputs.count - 1;
  const Mapping* const mappings = work.mappings + lane / 4 * work.inputs.count;
  Step& step = slot.steps[lane / 4];
  Mapping next = mappings[min(first, last)];
  for (int input = first, parity = 1; input <= work.end; input += kSlots, parity ^= 1) {
    const Corner corner(next, work.y, work.z);
    const unsigned gain = D::kGain ? __half_as_ushort(__float2half_rn(next.gain / kWeightScale)) * 0x10001U : 0;
    next = mappings[min(input + kSlots, last)];
    const float width = corner.width;
    const Kind kind = kind_for(width);
    const bool meets = input < work.end && corner.meets(work.inputs);
    const int y = __reduce_min_sync(~0U, meets ? __float2int_rd(corner.top()) : kFar);
    const int z = __reduce_min_sync(~0U, meets ? __float2int_rd(corner.z) : kFar) & ~7;
    const int rows = __reduce_max_sync(~0U, meets ? __float2int_ru(corner.bottom()) - y : 0);

    const int column = __float2int_rd(fmaf(16 * (shares_blocks(kind) ? tile & 2 : tile), width, corner.z - z)) & ~7;
    const float edge = fmaf(16 * tile, width, corner.z - z) - column;
    const unsigned loads = __ballot_sync(~0U, tile == 0 || edge + 16 * width > 48) >> (lane - tile);
    unsigned edges[2], addresses[2];
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      const int group = 2 * tile + i, in_chain = group & (kind - 1);
      const int row = __float2int_rd(fmaf(8 * (group - in_chain), width, corner.top() - y));
      edges[i] = doubled_ticks(fmaf(8 * group, width, corner.y - y - (row + 8 * in_chain)));
      addresses[i] = shared_address(window) + row * D::kPitch;
    }

    await(shared_address(&slot.empty), parity);
    if (tile == 0) {
      reinterpret_cast<uint4&>(step.head) = {__float2uint_rn(width * kTicks * 0x1p16F),
                                             input == work.end ? kFinished
                                             : meets           ? kind
                                                               : kMissed,
                                             gain, loads};
    }
    reinterpret_cast<uint2*>(step.y)[tile] = {edges[0], edges[1]};
    reinterpret_cast<uint2*>(step.z)[tile] = {doubled_ticks(edge), doubled_ticks(fmaf(8, width, edge))};
    reinterpret_cast<uint2*>(step.rows)[tile] = {addresses[0], addresses[1]};
    step.chains[tile] = addresses[0];
    step.columns[tile] = 2 * column;
    if (lane != 0) {
      arrive(shared_address(&slot.full));
    } else {
      const int height = max(rows - kLeastRows + 7, 0) / 8;
      ptx::mbarrier_arrive_expect_tx(ptx::sem_release, ptx::scope_cta, ptx::space_shared, &slot.full,
                                     rows > 0 ? (kLeastRows + 8 * height) * D::kPitch : 0);
      if (rows > 0) {
        ptx::cp_async_bulk_tensor(ptx::space_cluster, ptx::space_global, window, &maps.of_height[height], {z, y, input},
                                  &slot.full);
      }
    }
  }
}

// Steps of one kind come in long runs, so each kind has its own loop.
template <class D>
__device__ __forceinline__ void add_steps(Sums& sums, const Slot* slots, int image) {
  const Lane lane(D::kPitch);
  const unsigned first = pinned(shared_address(slots)), own = pinned(image * sizeof(Step));
  unsigned slot = first, parity = 0;
  const auto next_head = [&] {
    await(slot + offsetof(Slot, full), parity);
    unsigned words[4];
    load_words(words, slot + own);
    return Head{words[0], words[1], words[2], words[3]};
  };
  Head head = next_head();
  const auto run = [&]<Kind kKind>() {
    while (head.kind == kKind) {
      if constexpr (kKind == kNarrow)
        add_narrow<D::kGain>(sums, lane, slot + own, head);
      else if constexpr (kKind != kMissed)
        add_chains<kKind, D::kGain, D::kPitch>(sums, lane, slot + own, head);
      arrive(slot + offsetof(Slot, empty));
      slot += sizeof(Slot);
      if (slot == first + kSlots * sizeof(Slot)) slot = first, parity ^= 1;
      head = next_head();
    }
  };
  while (head.kind != kFinished) {
    run.template operator()<kMissed>();
    run.template operator()<kNarrow>();
    run.template operator()<kChainOf8>();
    run.template operator()<kChainsOf4>();
    run.template operator()<kChainsOf2>();
  }
}

// For the whole block. `ends` lies in shared memory.
__device__ __forceinline__ void find_inputs(Work& work, int (&ends)[2]) {
  int begin = work.inputs.count, end = 0;
  if (threadIdx.x == 0) ends[0] = begin, ends[1] = end;
  __syncthreads();
  for (int input = threadIdx.x; input < work.inputs.count; input += kThreads) {
#pragma unroll
    for (int image = 0; image < kImages; ++image) {
      if (Corner(work.mappings[image * work.inputs.count + input], work.y, work.z).meets(work.inputs))
        begin = min(begin, input), end = input + 1;
    }
  }
  begin = __reduce_min_sync(~0U, begin), end = __reduce_max_sync(~0U, end);
  if (threadIdx.x % 32 == 0) atomicMin(&ends[0], begin), atomicMax(&ends[1], end);
  __syncthreads();
  work.begin = min(ends[0], ends[1]), work.end = ends[1];
}

// `mappings` is [output image][input image]. The inputs are halves, times kDataScale, in the order of `stored_place`.
template <class D>
__global__ __launch_bounds__(kThreads, 1) void footprints(const __grid_constant__ Maps maps, Images inputs, float* out,
                                                          Images outputs, const Mapping* mappings, const Box* boxes) {
  extern __shared__ __align__(128) char windows[];
  __shared__ Slot slots[kSlots];
  __shared__ int ends[2];
  const int warp = __shfl_sync(~0U, threadIdx.x / 32, 0), lane = threadIdx.x % 32;
  const Box box = boxes[blockIdx.z];
  Work work{.mappings = mappings + std::size_t{blockIdx.z} * kImages * inputs.count,
            .inputs = inputs,
            .y = box.y + static_cast<int>(blockIdx.y) * kSide,
            .z = box.z + static_cast<int>(blockIdx.x) * kSide};
  if (work.y >= box.y_end || work.z >= box.z_end) return;
  if (threadIdx.x < kSlots) {
    cuda::ptx::mbarrier_init(&slots[threadIdx.x].full, 32);
    cuda::ptx::mbarrier_init(&slots[threadIdx.x].empty, 32 * kImages);
  }
  for (int i = threadIdx.x; i < D::kSharedBytes / 16; i += kThreads) reinterpret_cast<int4*>(windows)[i] = {};
  cuda::ptx::fence_proxy_async();
  find_inputs(work, ends);

  if (warp >= kImages) {
    asm volatile("setmaxnreg.dec.sync.aligned.u32 40;");
    const int own = warp - kImages;
    stage<D>(work, maps, work.begin + own, slots[own], windows + own * D::kWindowBytes);
  } else {
    asm volatile("setmaxnreg.inc.sync.aligned.u32 232;");
    Sums sums = {};
    add_steps<D>(sums, slots, warp);
    constexpr float kScale = 1 / (kDataScale * kWeightScale * (D::kGain ? 1 : kWeightScale));
    const std::size_t row = (std::size_t{blockIdx.z} * kImages + warp) * outputs.ny + work.y + 2 * (lane % 4);
#pragma unroll
    for (int i = 0; i < 2 * kGroups; ++i) {
      float* const line = out + (row + i / 2 * 8 + i % 2) * outputs.nz + work.z + lane / 4;
#pragma unroll
      for (int j = 0; j < 2 * kTiles; ++j) line[8 * j] = kScale * sums[j / 2][i / 2][j % 2 * 2 + i % 2];
    }
  }
}

}  // namespace footprint
