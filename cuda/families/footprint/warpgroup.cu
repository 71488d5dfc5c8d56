// Step 1 and its transpose on Hopper.
//
// Each of eight adding warps owns a tile. Four staging warps own a slot of shared memory each: they work out the eight
// steps for an input, and have the copy engine fetch its window. Inputs must be finite, since a weight of 0 also meets
// what an earlier window has left behind.
#include <cstdint>

#include "cuda/families/footprint/step.cuh"

namespace raysum::detail::gpu::footprints {
namespace {

struct Slot {
  Step steps[kWarps];
  std::uint64_t full, empty;
};

struct Slots {
  Slot of[kHopperSlots];
  unsigned past_inputs,
      after_first;  // The block meets no input from the first number on, nor before this many from the end.
};
static_assert(sizeof(Slots) <= kTableBytes);

__device__ __forceinline__ unsigned doubled_ticks(float position) {
  return __byte_perm(__float_as_uint(fmaf(position, kTicks, 0x1.8p23F + 16 * kTicks)), 0, 0x1010);
}

// For one lane. Brings so many rows and blocks of columns from (y, z) on, with zeros for what lies outside the image.
__device__ __forceinline__ void fetch_window(const OverlapArguments& args, const InputImage& image, int y, int z,
                                             int rows, int blocks, unsigned to, unsigned barrier) {
  const int above = greater(-y, 0);
  const int inside = lesser(rows, image.ny - y) - above;
  const int below = rows - above - inside;
  const Range stored = intersection({-z / 8, (image.nz + 7 - z) / 8}, {0, blocks});
  const auto* from = reinterpret_cast<const Packed<true>*>(of_member(args.packed)) + image.offset +
                     packed_place(y + above, z + 8 * stored.begin, image.ny);
  RAYSUM_NO_UNROLL
  for (int block = stored.begin; block < stored.end; ++block, from += 8 * Index{image.ny})
    copy_in_bulk(to + block * kBlockBytes + above * kRowBytes, from, inside * kRowBytes, barrier);
  if (inside == rows && stored.size() == blocks) return;
  RAYSUM_NO_UNROLL
  for (int block = 0; block < blocks; ++block, to += kBlockBytes) {
    const int first = stored.contains(block) ? above : rows;
    if (first > 0) copy_in_bulk(to, args.zeros, first * kRowBytes, barrier);
    if (first < rows && below > 0)
      copy_in_bulk(to + (rows - below) * kRowBytes, args.zeros, below * kRowBytes, barrier);
  }
}

// Four lanes share a warp's step. After the last input comes a step of the kind kFinished.
template <bool kForward>
__device__ __forceinline__ void stage(const OverlapArguments& args, Range inputs, Slot& slot, unsigned window) {
  constexpr int kFar = 1 << 30;
  const int strip = lane_index() % 4;
  const Tile<kForward> tile(args, lane_index() / 4);
  Step& step = slot.steps[lane_index() / 4];
  Corner ahead{};
  for (int input = inputs.begin, turn = 0; input <= inputs.end; input += kHopperSlots, ++turn) {
    if (turn % 4 == 0) {  // Placing the tile takes doubles, so each of the four lanes does it for another input.
      const int own = input + strip * kHopperSlots;
      ahead = own < inputs.end ? tile.corner_in(args, own) : Corner{};
    }
    const auto shared = [&](auto value) { return __shfl_sync(~0U, value, turn % 4, 4); };
    const Corner corner{shared(ahead.y), shared(ahead.z), shared(ahead.fractions), shared(ahead.width)};
    const float width = corner.width;
    const Kind kind = kind_for(width);
    const bool is_met = width > 0;
    const int y = __reduce_min_sync(~0U, is_met ? corner.y - __float2int_ru(lead_for(width)) : kFar);
    const int z = __reduce_min_sync(~0U, is_met ? corner.z : kFar) & ~7;
    const float top = is_met ? corner.y_from(y) : 0;
    const float left = is_met ? corner.z_from(z) : 0;
    const int rows = __reduce_max_sync(~0U, is_met ? __float2int_rd(fmaf(kSide, width, top + 1.01F)) : 0);
    const int blocks = __reduce_max_sync(~0U, is_met ? __float2int_rd(fmaf(kSide, width, left + 8.01F)) : 0) / 8;

    const int column = __float2int_rd(fmaf(16 * (shares_blocks(kind) ? strip & 2 : strip), width, left)) & ~7;
    const float edge = fmaf(16 * strip, width, left) - column;
    const unsigned loads = __ballot_sync(~0U, strip == 0 || edge + 16 * width > 48) >> (lane_index() - strip);
    unsigned edges[2];
    unsigned addresses[2];
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      const int group = 2 * strip + i;
      const int in_chain = group & static_cast<int>(kind - 1);
      const int row = __float2int_rd(fmaf(8 * (group - in_chain), width, top - lead_for(width)));
      edges[i] = doubled_ticks(fmaf(8 * group, width, top - (row + 8 * in_chain)));
      addresses[i] = window + row * kRowBytes;
    }
    const Kind idle = input == inputs.end ? kFinished : kMissed;
    const unsigned rounding = (input * 0x9E37U + 0x8000) & 0xFFF0;
    const unsigned gain_bits = __float_as_uint(gain_for(width) / kWeightScale) + (input * 0xD41U + 0x1000) % 0x2000;
    const float gain =
        kForward ? __uint_as_float(gain_bits & ~0x1FFFU) : 1 / kWeightScale;  // rounded to a half, likewise by turns
    const Head head{static_cast<unsigned>(width * kTicks * 0x1p16F), is_met ? kind : idle, half_pair(gain, gain),
                    rounding | (loads & 15)};

    await(shared_address(&slot.empty), ~turn & 1);
    if (strip == 0) step.head = head;
    reinterpret_cast<uint2*>(step.y)[strip] = {edges[0], edges[1]};
    reinterpret_cast<uint2*>(step.z)[strip] = {doubled_ticks(edge), doubled_ticks(fmaf(8, width, edge))};
    reinterpret_cast<uint2*>(step.rows)[strip] = {addresses[0], addresses[1]};
    step.chains[strip] = addresses[0];
    step.columns[strip] = column / 8 * kBlockBytes;
    if (is_elected()) {
      arrive_expecting(shared_address(&slot.full), rows * blocks * kRowBytes);
      if (rows > 0)
        fetch_window(args, input_image<kForward>(args, input), y, z, rows, blocks, window, shared_address(&slot.full));
    } else {
      arrive(shared_address(&slot.full));
    }
  }
}

// Steps of one kind come in long runs, so each kind has its own loop.
__device__ __forceinline__ void add_steps(TileSums& sums, const Slot* slots, int warp) {
  const Lane lane;
  const unsigned first = pinned(shared_address(slots));
  const unsigned own = pinned(warp * sizeof(Step));
  unsigned slot = first;
  unsigned parity = 0;
  const auto next_head = [&] {
    await(slot + offsetof(Slot, full), parity);
    unsigned words[4];
    load_words(words, slot + own);
    return Head{words[0], words[1], words[2], words[3]};
  };
  Head head = next_head();
  const auto run = [&]<Kind kKind>() {
    while (head.kind == kKind) {
      if constexpr (kKind == kNarrow) {
        add_narrow(sums, lane, slot + own, head);
      } else if constexpr (kKind != kMissed) {
        add_chains<kKind>(sums, lane, slot + own, head);
      }
      arrive(slot + offsetof(Slot, empty));
      slot += sizeof(Slot);
      if (slot == first + unsigned{kHopperSlots * sizeof(Slot)}) slot = first, parity ^= 1;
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

// For the whole block: the inputs that its tiles meet, with any between them.
template <bool kForward>
__device__ __forceinline__ Range inputs_met(const OverlapArguments& args, const Tile<kForward>& tile, Slots& slots) {
  const int count = count_inputs<kForward>(args);
  int past = 0;
  int after_first = 0;
  for (int input = thread_index() / kWarps; input < count; input += kHopperThreads / kWarps) {
    if (tile.corner_in(args, input).width == 0) continue;
    past = input + 1;
    after_first = greater(after_first, count - input);
  }
  past = __reduce_max_sync(~0U, past);
  after_first = __reduce_max_sync(~0U, after_first);
  if (lane_index() == 0) {
    atomicMax(&slots.past_inputs, past);
    atomicMax(&slots.after_first, after_first);
  }
  __syncthreads();
  const auto end = static_cast<int>(slots.past_inputs);
  return {lesser(count - static_cast<int>(slots.after_first), end), end};
}

template <bool kForward>
__global__ __launch_bounds__(kHopperThreads, 1) void hopper_overlaps(const __grid_constant__ OverlapArguments args) {
  if (is_spoiled(args.survey)) return;
  Slots& slots = *shared_memory<Slots>();
  float* const windows = shared_memory<float>() + kTableBytes / 4;
  if (thread_index() < kHopperSlots) {
    set_up_barrier(shared_address(&slots.of[thread_index()].full), 32);
    set_up_barrier(shared_address(&slots.of[thread_index()].empty), 32 * kWarps);
  }
  if (thread_index() == 0) slots.past_inputs = slots.after_first = 0;
  const Tile<kForward> sampled(args, thread_index() % kWarps);
  if (__syncthreads_or(sampled.exists) == 0) return;
  for (int i = thread_index(); i < kHopperSlots * kHopperWindow.bytes() / 16; i += kHopperThreads)
    reinterpret_cast<float4*>(windows)[i] = {};
  publish_to_products();
  const Range inputs = inputs_met(args, sampled, slots);
  if (!kForward && inputs.size() == 0) return;

  const int warp = __shfl_sync(~0U, warp_index(), 0, 32);  // The compiler then knows that all lanes agree.
  if (warp >= kWarps) {
    lower_registers<40>();
    const int own = warp - kWarps;
    stage<kForward>(args, {inputs.begin + own, inputs.end}, slots.of[own],
                    shared_address(windows) + own * kHopperWindow.bytes());
    return;
  }
  raise_registers<232>();
  TileSums sums = {};
  add_steps(sums, slots.of, warp);
  const Tile<kForward> tile(args, warp);
  if constexpr (kForward) {
    store_cells(args, tile, sums, 1 / kWeightScale);
  } else {
    add_to_volume(args, tile, sums, 1 / kWeightScale, windows, [] { synchronize_first<32 * kWarps>(); });
  }
}

}  // namespace

Kernel<OverlapArguments> hopper_overlap_kernel(bool forward) {
  return forward ? make_kernel<OverlapArguments, hopper_overlaps<true>>("hopper_overlaps")
                 : make_kernel<OverlapArguments, hopper_overlaps<false>>("hopper_overlaps");
}

}  // namespace raysum::detail::gpu::footprints
