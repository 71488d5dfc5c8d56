#include "src/cpu/slice_sharing/slice_groups.hpp"

#include <algorithm>
#include <cmath>

#include "src/cpu/slice_sharing/line_sums.hpp"

namespace raysum::detail::cpu {
namespace {

// A group packs into at most 256 MiB or a quarter of the input, whichever is more, but holds at least one slice.
constexpr Index kPackedFloats = Index{64} << 20U;
constexpr Index kInputShare = 4;

// The slices that any ray meets.
Range slices_met(const SliceStack& stack) {
  Range met{stack.size[2], 0};
  for (const StackView& view : stack.views) {
    const double across = (stack.rows * stack.subrows - 1) * view.row_spacing;
    const Range seen = steps_between(-view.row_origin, 1, std::min(across, 0.) - view.row_width,
                                     std::max(across, 0.) + view.row_width, {0, stack.size[2]});
    if (seen.size() > 0) met = {std::min(met.begin, seen.begin), std::max(met.end, seen.end)};
  }
  return met;
}

}  // namespace

bool can_pack(const SliceStack& stack) {
  return packed_pitch(stack.size[0]) * stack.size[1] <= kMaxPackedFloats &&
         packed_pitch(Index{stack.cols} * stack.subcols) <= kMaxPackedFloats / std::ssize(stack.views);
}

void for_each_group(const Machine& machine, const SliceStack& stack, Index batch, Index samples,
                    const std::function<void(const Machine&, const SliceGroup&)>& project) {
  const Range met = slices_met(stack);
  if (met.size() == 0) return;
  const Index slices = batch * met.size();
  const Index most_lanes = std::max(kPackedFloats / samples, slices / kInputShare / stack.subcols);
  const int widest = lanes_for(slices, std::min(most_lanes, kMaxPackedFloats / samples), machine.instructions);
  const double work = static_cast<double>(stack.views.size()) * std::max(stack.size[0], stack.size[1]) *
                      std::max(stack.cols * stack.subcols, std::min(stack.size[0], stack.size[1]));

  // Threads share out the work of a group or, where that is too little for them all, the members of the batch.
  const double total_work = work * static_cast<double>(ceil_div<Index>(slices, widest));
  const Index affordable = kPackedFloats / (samples * widest);
  const Index by_members = std::min({Index{machine.threads_for(total_work)}, batch, affordable});
  const Index parts = by_members > machine.threads_for(work) ? by_members : 1;
  const Machine within{machine.instructions, parts > 1 ? 1 : machine.threads, machine.interruption};
  const Index members = ceil_div(batch, parts);
  machine.for_each(parts, total_work, [&](Index part) {
    const Buffer packed(kFirstSample + samples * widest);
    std::fill_n(packed.data(), kFirstSample, 0.F);
    const Index end = std::min(batch, (part + 1) * members) * met.size();
    for (Index next = part * members * met.size(); next < end;) {
      SliceGroup group{{}, lanes_for(end - next, widest, machine.instructions), packed.data(), work};
      for (; next < end && std::ssize(group.slices) < group.lanes; ++next) {
        group.slices.push_back({next / met.size(), met.begin + static_cast<int>(next % met.size())});
      }
      project(within, group);
    }
  });
}

std::vector<RowShare> row_shares(const SliceStack& stack, const StackView& view, const SliceGroup& group) {
  std::vector<RowShare> shares;
  shares.reserve(group.slices.size());
  for (int lane = 0; lane < std::ssize(group.slices); ++lane) {
    const double start = view.row_origin - group.slices[lane].index;
    const Range rays =
        steps_between(start, view.row_spacing, -view.row_width, view.row_width, {0, stack.rows * stack.subrows});
    for (int ray = rays.begin; ray < rays.end;) {
      const int row = ray / stack.subrows;
      double share = 0;
      for (; ray < std::min(rays.end, (row + 1) * stack.subrows); ++ray) {
        share += hat(static_cast<float>((start + ray * view.row_spacing) / view.row_width));
      }
      if (share > 0) shares.push_back({lane, row, static_cast<float>(share * view.weight)});
    }
  }
  return shares;
}

int tile_side(const Machine& machine, const SliceGroup& group, Index outputs) {
  const Index threads = machine.threads_for(group.work);
  int side = 8 * kPatchSide;
  while (side > 2 * kPatchSide && threads > 1 && outputs < 4 * threads * side * side) side /= 2;
  return side;
}

}  // namespace raysum::detail::cpu
