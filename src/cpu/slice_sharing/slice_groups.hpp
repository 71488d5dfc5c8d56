// The slices of all members of a batch form one list. It is projected in groups, with one slice in each vector lane, so
// that a weight is computed once for a whole group.
#pragma once

#include <functional>
#include <vector>

#include "src/cpu/machine.hpp"
#include "src/geometry/slice_stack.hpp"

namespace raysum::detail::cpu {

struct Slice {
  Index member;
  int index;
};

struct SliceGroup {
  std::vector<Slice> slices;  ///< One for each of the first lanes.
  int lanes;
  float* packed;  ///< Zeros, then from `kFirstSample` on the group's input, with the lanes innermost.
  double work;    ///< The cost of projecting the group, for `Machine::for_each`.
};

/// The samples from one packed row of `length` to the next. Odd, so that rows spread over the sets of the cache.
inline Index packed_pitch(Index length) { return length / 2 * 2 + 1; }

/// Whether a slice and its sinogram are both small enough to pack.
bool can_pack(const SliceStack& stack);

/// Calls `project` for each group of the slices that any ray meets, with the threads that it may use.
/// The groups of one member come one after the other, in order. A slice's input packs into `samples` floats.
void for_each_group(const Machine& machine, const SliceStack& stack, Index batch, Index samples,
                    const std::function<void(const Machine&, const SliceGroup&)>& project);

/// A detector row that meets a slice.
struct RowShare {
  int lane;
  int row;
  float weight;  ///< Includes `StackView::weight`.
};

/// The non-zero weights between the rows of a view and the slices of a group, by lane and then by row.
std::vector<RowShare> row_shares(const SliceStack& stack, const StackView& view, const SliceGroup& group);

/// The outputs along a tile's side: as many as the cache favours, unless that leaves threads idle.
int tile_side(const Machine& machine, const SliceGroup& group, Index outputs);

}  // namespace raysum::detail::cpu
