#include "cuda/families/slice_sharing/chunks.hpp"

#include <algorithm>

namespace raysum::detail::gpu {
namespace {

SharingVariant variant_for(Index slices, Product product, const PlanOptions& options) {
  if (product == Product::warpgroup) {
    if (suits_groups_of(kWideGroup, slices) || options.forced == "warpgroup") return {product};
    product = Product::warp;
  }
  SharingVariant variant{product};
  for (const StageSize stage : kStageSizes) {
    variant.stage = stage;
    if (variant.shared_bytes() <= options.device.shared_bytes && suits_groups_of(stage.slices, slices)) break;
  }
  return variant;
}

}  // namespace

Chunks::Chunks(const SliceStack& stack, Index batch, Product product, const PlanOptions& options, Index elements,
               Index budget, int min_chunks)
    : slices_(batch * stack.size[2]), per_member_(stack.size[2]), variant_(variant_for(slices_, product, options)) {
  const Index groups = ceil_div<Index>(slices_, variant_.stage.slices);
  const Index fitting = std::max<Index>(budget / 4 / variant_.stage.slices / elements, 1);
  groups_ = static_cast<int>(ceil_div(groups, std::max<Index>(ceil_div(groups, fitting), min_chunks)));
}

PackedChunk Chunks::at(Index index, std::byte* room) const {
  const Index most = Index{groups_} * variant_.stage.slices;
  const auto count = static_cast<int>(std::min(most, slices_ - index * most));
  return {reinterpret_cast<float*>(room + peak_bytes()),
          {index * most, count, per_member_, variant_.tensor() ? reinterpret_cast<unsigned*>(room) : nullptr},
          ceil_div(count, variant_.stage.slices)};
}

void Chunks::pack(Dispatcher& dispatcher, int stream, const PackedChunk& chunk, PackArguments arguments) const {
  arguments.packed = chunk.data;
  arguments.chunk = chunk.slices;
  const Index blocks = Index{ceil_div(arguments.elements, kRepackSide)} * arguments.lines * chunk.groups;
  const auto launch = [&](bool measure) {
    arguments.measure = measure;
    dispatcher.launch(stream, pack_slices_kernel(variant_.stage.slices),
                      launch_shape(blocks, kRepackThreads, kRepackSharedBytes), arguments);
  };
  if (variant_.tensor()) {
    dispatcher.zero(stream, chunk.slices.peaks, peak_bytes());
    launch(true);
  }
  launch(false);
}

}  // namespace raysum::detail::gpu
