// Taking the slices of a stack a few groups at a time, which bounds the workspace.
#pragma once

#include "cuda/families/slice_sharing/kernels.hpp"
#include "cuda/support/plan_parts.hpp"
#include "src/geometry/slice_stack.hpp"

namespace raysum::detail::gpu {

inline constexpr Index kWideElementBytes = Index{4} * kWideGroup;

inline bool suits_groups_of(int group, Index slices) { return 2 * slices > group; }

inline RowMap row_map(const SliceStack& stack, int index) {
  const StackView& view = stack.views[index];
  return {view.row_origin, view.row_spacing, view.row_width, static_cast<float>(view.weight), index};
}

/// A packed chunk in the workspace.
struct PackedChunk {
  float* data;
  SliceChunk slices;
  int groups;
};

class Chunks {
 public:
  /// A chunk has as many groups as fit `budget` bytes at `elements` per slice, but there are at least `min_chunks`
  /// of them if the groups suffice.
  Chunks(const SliceStack& stack, Index batch, Product product, const PlanOptions& options, Index elements,
         Index budget, int min_chunks);

  [[nodiscard]] SharingVariant variant() const { return variant_; }
  [[nodiscard]] Index count() const { return ceil_div(slices_, Index{groups_} * variant_.stage.slices); }

  /// The room for a chunk of `elements` per slice, with its peaks.
  [[nodiscard]] Index bytes(Index elements) const {
    return peak_bytes() + aligned(elements * groups_ * variant_.stage.slices * 4);
  }

  [[nodiscard]] PackedChunk at(Index index, std::byte* room) const;

  /// Fills `chunk` from the lines that `arguments` describes; its `packed` and `chunk` are set here.
  void pack(Dispatcher& dispatcher, int stream, const PackedChunk& chunk, PackArguments arguments) const;

  [[nodiscard]] LaunchShape projection_shape(Index blocks) const {
    return launch_shape(blocks, kSharingThreads, variant_.shared_bytes());
  }

 private:
  [[nodiscard]] Index peak_bytes() const { return aligned(Index{groups_} * variant_.stage.slices * 4); }

  Index slices_;
  int per_member_;
  SharingVariant variant_;
  int groups_;
};

}  // namespace raysum::detail::gpu
