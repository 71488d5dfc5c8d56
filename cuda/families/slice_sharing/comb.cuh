// Where a patch of voxels lands on the combs of a parallel beam.
#pragma once

#include "cuda/families/slice_sharing/patch.cuh"
#include "cuda/families/slice_sharing/pipeline.cuh"

namespace raysum::detail::gpu {

/// The first input of the tile at (x, y) is the floor of `start + x per_x + y per_y`, which lies `lead` past its
/// corner.
struct PatchPlace {
  float start, per_x, per_y, lead;
  float inverse_reach;
};

template <int kSide>
__device__ Step<PatchPlace> step_of_patch(const SharingBackArguments<Comb>& args, Point patch, int step) {
  const Comb& comb = args.items[lesser(step, args.item_count - 1)];
  const auto least = [&](int width, int height) {
    return lesser(width * comb.per_x, 0.) + lesser(height * comb.per_y, 0.);
  };
  const double lead = least(kSide - 1, kSide - 1) - comb.reach + 1;
  const double start = comb.origin + patch.x * comb.per_x + patch.y * comb.per_y + lead;
  const double lowest = start + least(kPatchWidth - kSide, kPatchHeight - kSide);
  const double span = (kPatchWidth - kSide) * fabs(comb.per_x) + (kPatchHeight - kSide) * fabs(comb.per_y);
  const double first = floor(lowest - kWindowMargin);
  const int count = static_cast<int>(lowest - first + span + kWindowMargin) + 2 * kSide;
  return {{static_cast<float>(start - first), static_cast<float>(comb.per_x), static_cast<float>(comb.per_y),
           static_cast<float>(lead), 1 / comb.reach},
          window_of(Index{comb.line} * args.elements + comb.first_element, comb.stride,
                    step < args.item_count ? comb.teeth : 0, first, count)};
}

}  // namespace raysum::detail::gpu
