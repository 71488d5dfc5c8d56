// Slice-sharing back projection: each stream takes whole chunks of slices, so streams share nothing. For each angle
// block it packs the projections and adds them to the volume.
#include <algorithm>
#include <iterator>
#include <utility>

#include "cuda/families/slice_sharing/chunks.hpp"
#include "cuda/families/slice_sharing/plans.hpp"
#include "cuda/families/slice_sharing/tiling.hpp"

namespace raysum::detail::gpu {
namespace {

// Tensor cores round their sums towards zero, so a long run of steps would bias them.
constexpr Index kBlockViews = 1024;

struct Block {
  Range views;
  Range items;
};

template <class Item>
class SharingBackPlan final : public PlanWithTable {
 public:
  SharingBackPlan(SliceStack stack, Operation operation, Product product, const PlanOptions& options)
      : stack_(std::move(stack)),
        operation_(operation),
        product_(product),
        options_(options),
        rays_(stack_.cols * stack_.subcols) {
    const auto views = static_cast<int>(stack_.views.size());
    const Index block_rays = 2 * options.piece_bytes / kWideElementBytes;
    const int parts = ceil_div(views, static_cast<int>(std::clamp<Index>(block_rays / rays_, 1, kBlockViews)));
    std::vector<Item> items;
    std::vector<RowMap> maps;
    for (int part = 0; part < parts; ++part) {
      const Range range = part_of({0, views}, part, parts);
      const auto first_item = static_cast<int>(items.size());
      for (int view = range.begin; view < range.end; ++view) {
        if constexpr (std::is_same_v<Item, Comb>) {
          std::ranges::copy(make_combs(stack_.views[view], rays_, view - range.begin, product),
                            std::back_inserter(items));
        } else {
          items.push_back(stack_.fans[view]);
        }
        maps.push_back(row_map(stack_, view));
      }
      blocks_.push_back({range, {first_item, static_cast<int>(items.size())}});
    }
    items_ = add_to_table(items);
    maps_ = add_to_table(maps);
    block_elements_ = Index{ceil_div(views, parts)} * rays_;
  }

  [[nodiscard]] Needs needs(Index batch) const override {
    const Chunks chunks = chunks_of(batch);
    return {streams_for(chunks), static_cast<std::size_t>(streams_for(chunks) * chunks.bytes(block_elements_))};
  }

  void enqueue(Dispatcher& dispatcher, const Operands& operands) const override {
    const Chunks chunks = chunks_of(operands.input.shape[0]);
    const Index patches = Index{ceil_div(stack_.size[0], kPatchWidth)} * ceil_div(stack_.size[1], kPatchHeight);
    for (Index index = 0; index < chunks.count(); ++index) {
      const auto stream = static_cast<int>(index % streams_for(chunks));
      const PackedChunk packed = chunks.at(index, operands.workspace + stream * chunks.bytes(block_elements_));
      for (const Block& block : blocks_) {
        PackArguments views{};
        views.source = stack_.projections(operands.input);
        views.maps = maps_.in(operands) + block.views.begin;
        views.lines = block.views.size();
        views.elements = rays_;
        views.subrows = stack_.subrows;
        views.subcols = stack_.subcols;
        chunks.pack(dispatcher, stream, packed, views);
        dispatcher.launch(stream, kernel(chunks.variant()), chunks.projection_shape(patches * packed.groups),
                          {.projections = packed.data,
                           .volume = stack_.volume(operands.output),
                           .items = items_.in(operands) + block.items.begin,
                           .chunk = packed.slices,
                           .item_count = block.items.size(),
                           .lines = block.views.size(),
                           .elements = rays_,
                           .accumulate = operands.accumulate || block.views.begin > 0});
      }
    }
  }

 private:
  [[nodiscard]] Kernel<SharingBackArguments<Item>> kernel(SharingVariant variant) const {
    if constexpr (std::is_same_v<Item, Comb>) {
      return variant.product == Product::warpgroup ? warpgroup_back_kernel() : sharing_back_kernel(variant);
    } else {
      return fan_back_kernel(variant, operation_ == Operation::interpolating);
    }
  }

  [[nodiscard]] Chunks chunks_of(Index batch) const {
    return {stack_, batch, product_, options_, block_elements_, options_.piece_bytes / 2, options_.streams};
  }

  [[nodiscard]] int streams_for(const Chunks& chunks) const {
    return static_cast<int>(std::min<Index>(options_.streams, chunks.count()));
  }

  SliceStack stack_;
  Operation operation_;
  Product product_;
  PlanOptions options_;
  int rays_;
  std::vector<Block> blocks_;
  TableArray<Item> items_;
  TableArray<RowMap> maps_;
  Index block_elements_ = 0;
};

}  // namespace

std::unique_ptr<Plan> make_sharing_back_plan(SliceStack stack, Operation operation, Product product,
                                             const PlanOptions& options) {
  if (stack.fans.empty()) return std::make_unique<SharingBackPlan<Comb>>(std::move(stack), operation, product, options);
  return std::make_unique<SharingBackPlan<ConeRays>>(std::move(stack), operation, product, options);
}

}  // namespace raysum::detail::gpu
