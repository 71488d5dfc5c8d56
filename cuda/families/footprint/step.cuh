// Hopper's way to add one input to a warp's sums, with the terms of tile.cuh.
//
// Positions are 16-bit numbers of ticks, two in a word, and wrap around every 32 cells. An overlap of up to 2048 ticks
// is also the half 2^-13 times the weight, so two integer instructions make two weights.
#pragma once

#include <cstddef>

#include "cuda/families/footprint/tile.cuh"
#include "cuda/support/hopper_intrinsics.cuh"

namespace raysum::detail::gpu::footprints {

constexpr int kTicks = 2048;  // in a cell of the input
constexpr float kWeightScale = 0x1p-13F;
constexpr unsigned kRowBytes = 16, kBlockBytes = kHopperWindow.rows * kRowBytes;  // to the next 8 columns

// The narrower the outputs, the more groups along y can form a chain: n groups read n + 1 blocks of rows, two each.
// The narrowest groups fit into one block each.
enum Kind : unsigned { kMissed = 0, kNarrow = 1, kChainsOf2 = 2, kChainsOf4 = 4, kChainOf8 = 8, kFinished = 16 };

__device__ constexpr Kind kind_for(float width) {
  return width <= 7 / 8.0F ? kNarrow : width <= 70.9F / 64 ? kChainOf8 : width <= 38.9F / 32 ? kChainsOf4 : kChainsOf2;
}

// Groups under 8 cells wide fall behind their blocks, so their chain starts this many rows early.
__device__ constexpr float lead_for(float width) {
  return kind_for(width) == kChainOf8 && width < 1 ? 56 * (1 - width) : 0;
}

// In these kinds, the second of two strips keeps some of the first one's blocks in their registers.
__device__ constexpr bool shares_blocks(Kind kind) { return kind == kChainsOf2 || kind == kChainsOf4; }

struct alignas(16) Head {
  unsigned width;  // of an output, in 2^-16 ticks
  unsigned kind;
  unsigned gain;  // twice, as halves, over kWeightScale

  // Bit 0 is always set. The bit of an odd strip says that it reaches the seventh block of its pair. As a whole it is
  // also a fraction of a tick that rounds the edges, and changes from step to step so that their errors cancel.
  unsigned loads;
};

// What a staging warp works out for a step, so that no adding warp has to.
struct alignas(16) Step {
  Head head;
  unsigned y[kGroups], z[kGroups];  // each group's first edge, from 16 cells before its first block, twice in ticks
  unsigned columns[kStrips];        // where each strip's first block lies in a row, in bytes
  unsigned chains[kGroups / 2];     // for every other group, the address of its chain's first row
  unsigned rows[kGroups];           // likewise for every group
};

__device__ constexpr unsigned cells(int low, int high, int ticks = 0) {
  return ((low * kTicks + ticks) & 0xffff) | static_cast<unsigned>(high * kTicks + ticks) << 16;
}

// A lane holds the weights of one output of each group, for a pair of inputs in each block.
struct Lane {
  unsigned output;
  unsigned to_right, to_left;  // from the lane's pair; the bias of 16 cells keeps the halves from carrying
  unsigned to_sparse;          // from 2 cells before the first of the two pairs among which the lane chooses
  unsigned choices;            // for each place of an edge, a byte with the columns of an even and an odd four
  unsigned row;                // of a block that it names for `load_blocks`, in bytes, like the next two
  unsigned in_four, in_two;    // for blocks side by side: four of one row, or two each of two rows
  unsigned of_two, of_four;    // its entries of `Step::rows`, when two or four groups load together

  __device__ Lane() {
    const unsigned lane = threadIdx.x % 32;
    const int quarter = lane_index() % 4, input = stored_place(2 * quarter);
    output = pinned(lane / 4);
    to_right = pinned(cells(16 - input, 15 - input));
    to_left = pinned(cells(17 + input, 18 + input, 1));
    to_sparse = pinned((18 - quarter % 2 * 2 - quarter / 2 * 8) * cells(1, 1));
    choices = pinned(quarter % 2 == 1 ? 0xE4EE4E44 : 0xEE4E44E4);
    row = pinned(stored_place(lane_index() % 8) * kRowBytes);
    in_four = pinned(row + lane / 8 * kBlockBytes);
    in_two = pinned(row + lane / 8 % 2 * kBlockBytes);
    of_two = pinned(lane / 16 * 16);
    of_four = pinned(lane / 8 * 8);
  }
};

// weight = max(0, min(right - k, k + 1 - left, width, 1)) for the input cell k. Neighbours round their common edge
// alike.
template <Kind kKind>
class Weights {
 public:
  __device__ __forceinline__ Weights(const Lane& lane, const Head& head) : choices_(lane.choices), gain_(head.gain) {
    const unsigned edge = head.width * lane.output + head.loads, left = edge >> 16, right = (edge + head.width) >> 16;
    width_ = (right - left) * 0x10001;
    most_ = kKind == kNarrow ? width_ : kKind == kChainOf8 ? __vmins2(width_, cells(1, 1)) : cells(1, 1);
    right_ = right * 0x10001 + lane.to_right;
    left_ = lane.to_left - left * 0x10001;
    sparse_ = left * 0x10001 + lane.to_sparse;
  }

  // Of the group that starts at `edge`, in its block 0, 1 or 2.
  __device__ __forceinline__ unsigned dense(unsigned edge, int block) const {
    const unsigned right = block == 2 ? right_ ^ cells(16, 16) : right_ - block * cells(8, 8);
    const unsigned left = block == 2 ? left_ ^ cells(16, 16) : left_ + block * cells(8, 8);
    return __viaddmin_s16x2_relu(left, ~edge, __viaddmin_s16x2(right, edge, most_));
  }

  // Those along z carry the gain. Without it, the halves that the first product gives would be subnormal.
  [[nodiscard]] __device__ __forceinline__ unsigned gained(unsigned edge, int block) const {
    return multiplied_halves(dense(edge, block), gain_);
  }

  // With the gain too: of the strip whose groups start at these edges, in four blocks. Clearing one bit moves a
  // position to the nearer pair.
  __device__ __forceinline__ SparseMatrix sparse(const unsigned* edges) const {
    SparseMatrix matrix;
    unsigned columns[2];
#pragma unroll
    for (int group = 0; group < 2; ++group) {
      const unsigned position = __vadd2(sparse_, edges[group]), left = position & ~cells(4, 4);
#pragma unroll
      for (int half = 0; half < 2; ++half) {
        const int k = 2 + 16 * half;
        const unsigned overlaps = __viaddmin_s16x2_relu(~left, cells(k + 1, k + 2, 1),
                                                        __viaddmin_s16x2(left, width_ + cells(-k, -k - 1), most_));
        matrix.values[2 * half + group] = multiplied_halves(overlaps, gain_);
      }
      columns[group] = repeated_byte(choices_, position / (2 * kTicks));
    }
    matrix.columns = spliced(columns[0], columns[1]);
    return matrix;
  }

 private:
  unsigned choices_, gain_, width_, most_, right_, left_, sparse_;
};

// A strip reads three blocks, so three loads serve four groups. The first group of a strip never reaches the third
// block.
__device__ __forceinline__ void add_narrow(TileSums& sums, const Lane& lane, unsigned step, const Head& head) {
  unsigned columns[kStrips], z[kGroups], y[kGroups], first_two[4], third[2], along_y[kGroups];
  load_words(columns, step + offsetof(Step, columns));
  load_words(z, step + offsetof(Step, z));
  load_words(first_two, step + offsetof(Step, rows) + lane.of_two);
  load_words(third, step + offsetof(Step, rows) + lane.of_four);
  for (unsigned& address : first_two) address = pinned(address + lane.in_two);
  for (unsigned& address : third) address = pinned(address + lane.row + 2 * kBlockBytes);
  load_words(y, step + offsetof(Step, y));
  const Weights<kNarrow> weights(lane, head);
#pragma unroll
  for (int group = 0; group < kGroups; ++group) along_y[group] = weights.dense(y[group], 0);
#pragma unroll
  for (int strip = 0; strip < kStrips; ++strip) {
    const unsigned low = z[2 * strip], high = z[2 * strip + 1];
    const unsigned near[4] = {weights.gained(low, 0), weights.gained(high, 0), weights.gained(low, 1),
                              weights.gained(high, 1)};
    const unsigned far[2] = {0, weights.gained(high, 2)};
#pragma unroll
    for (int odd = 0; odd < 2; ++odd) {
      unsigned pairs[2][4], last[4];
      load_blocks(pairs[0], first_two[odd] + columns[strip]);
      load_blocks(pairs[1], first_two[odd + 2] + columns[strip]);
      load_blocks(last, third[odd] + columns[strip]);
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        unsigned along_z[2] = {};
        product(along_z, near, pairs[i % 2][i / 2 * 2], pairs[i % 2][i / 2 * 2 + 1]);
        product(along_z, far, last[i]);
        product(sums[strip][2 * i + odd], along_z, along_y[2 * i + odd]);
      }
    }
  }
}

// Four registers hold a row of blocks as a ring, in which block j lies at j % 4, just as positions wrap around.
template <Kind kKind>
__device__ __forceinline__ void add_chains(TileSums& sums, const Lane& lane, unsigned step, const Head& head) {
  constexpr int kLength = kKind, kTogether = shares_blocks(kKind) ? 2 : 1;
  unsigned columns[kStrips], z[kGroups], y[kGroups], chains[kGroups / 2], along_y[kGroups][2];
  load_words(columns, step + offsetof(Step, columns));
  load_words(z, step + offsetof(Step, z));
  load_words(chains, step + offsetof(Step, chains));
  load_words(y, step + offsetof(Step, y));
  for (unsigned& address : kKind == kChainsOf2 ? columns : chains) address += lane.in_four;
  const Weights<kKind> weights(lane, head);
#pragma unroll
  for (int group = 0; group < kGroups; ++group) {
#pragma unroll
    for (int block = 0; block < 2; ++block)  // The even block of the chain comes first.
      along_y[group][(group + block) % 2] = weights.dense(y[group], block);
  }
#pragma unroll
  for (int strip = 0; strip < kStrips; strip += kTogether) {
    SparseMatrix matrices[kTogether];
#pragma unroll
    for (int i = 0; i < kTogether; ++i) matrices[i] = weights.sparse(z + 2 * (strip + i));
#pragma unroll
    for (int first = 0; first < kGroups; first += kLength) {
      unsigned along_z[kTogether][2][2];
#pragma unroll
      for (int block = 0; block <= kLength; ++block) {
        const unsigned address = chains[first / 2] + columns[strip] + 8 * block * kRowBytes;
        unsigned ring[4];
        load_blocks(ring, address);
        sparse_product(along_z[0][block % 2], matrices[0], ring);
        if constexpr (kTogether == 2) {
          replace_blocks(ring[0], ring[1], address + 4 * kBlockBytes, head.loads & 1);
          if constexpr (kKind == kChainsOf2) replace_block(ring[2], address + 6 * kBlockBytes, head.loads & 2 << strip);
          sparse_product(along_z[1][block % 2], matrices[1], ring);
        }
        if (block == 0) continue;
#pragma unroll
        for (int i = 0; i < kTogether; ++i)
          product(sums[strip + i][first + block - 1], along_z[i][0], along_z[i][1], along_y[first + block - 1]);
      }
    }
  }
}

}  // namespace raysum::detail::gpu::footprints
