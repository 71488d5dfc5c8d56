// Slice-sharing forward projection: stream 0 packs a chunk of slices, and every stream projects it along its own angle
// blocks, band by band, and unpacks them.
#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "cuda/families/slice_sharing/chunks.hpp"
#include "cuda/families/slice_sharing/fan_tiling.hpp"
#include "cuda/families/slice_sharing/plans.hpp"
#include "cuda/families/slice_sharing/tiling.hpp"

namespace raysum::detail::gpu {
namespace {

struct Extremes {
  double low = std::numeric_limits<double>::infinity();
  double high = -std::numeric_limits<double>::infinity();

  void include(double value) {
    low = std::min(low, value);
    high = std::max(high, value);
  }
};

template <class Item>
class SharingForwardPlan final : public PlanWithTable {
 public:
  SharingForwardPlan(SliceStack stack, Product product, const PlanOptions& options)
      : stack_(std::move(stack)), product_(product), options_(options) {
    const Index most_views = block_rays() / rays();
    if constexpr (std::is_same_v<Item, Bundle>) {
      for (AngleBlock<Item>& block : bundle_blocks(stack_, product, options.streams, most_views))
        add_block(std::move(block), {});
    } else {
      const FanTiling tiling(stack_, product);
      for (AngleBlock<Item>& block : tiling.blocks(options.streams, most_views)) {
        const TableArray<Fan> fans = add_to_table(tiling.fans(block.views));
        add_block(std::move(block), fans);
      }
    }
    streams_ = static_cast<int>(std::min<Index>(options.streams, std::ssize(blocks_)));
    block_elements_ = std::ranges::max(blocks_, {}, &Block::lines).lines * rays();
  }

  [[nodiscard]] Needs needs(Index batch) const override {
    const Chunks chunks = chunks_of(batch);
    return {streams_, static_cast<std::size_t>(sums_offset(chunks, streams_))};
  }

  void enqueue(Dispatcher& dispatcher, const Operands& operands) const override {
    const Chunks chunks = chunks_of(operands.input.shape[0]);
    const auto volume = [&](Index index, int buffer) {
      return chunks.at(index, operands.workspace + buffer * chunks.bytes(voxels()));
    };
    PackArguments slices{};
    slices.source = stack_.volume(operands.input).permuted(2, 1, 3);
    slices.lines = stack_.size[1];
    slices.elements = stack_.size[0];
    slices.subrows = slices.subcols = 1;
    run_stages(
        dispatcher, streams_, chunks.count(),
        [&](Index index, int buffer) { chunks.pack(dispatcher, 0, volume(index, buffer), slices); },
        [&](Index index, int buffer, int stream) {
          float* const sums = chunks.at(index, operands.workspace + sums_offset(chunks, stream)).data;
          for (Index block = stream; block < std::ssize(blocks_); block += streams_) {
            project(dispatcher, stream, operands, chunks, blocks_[block], volume(index, buffer), sums);
            unpack(dispatcher, stream, operands, chunks, blocks_[block], volume(index, buffer).slices, sums);
          }
        });
  }

 private:
  struct Block {
    TableArray<Item> items;
    TableArray<RowMap> maps;
    TableArray<Fan> fans;
    std::vector<typename AngleBlock<Item>::Launch> launches;
    int lines = 0;
    Extremes ray_at_slice_0;  // over its views, with the rays counted down a column
    Extremes rays_per_slice;
  };

  [[nodiscard]] static Kernel<SharingForwardArguments<Item>> kernel(SharingVariant variant) {
    if constexpr (std::is_same_v<Item, Bundle>) {
      if (variant.product == Product::warpgroup) return warpgroup_forward_kernel();
    }
    return sharing_forward_kernel<Item>(variant);
  }

  [[nodiscard]] Index rays() const { return Index{stack_.cols} * stack_.subcols; }
  [[nodiscard]] Index block_rays() const { return options_.piece_bytes / 2 / kWideElementBytes; }
  [[nodiscard]] Index voxels() const { return Index{stack_.size[0]} * stack_.size[1]; }

  // Not from the angle blocks, which follow the number of streams: a row on the edge of a chunk is summed in two parts.
  [[nodiscard]] Chunks chunks_of(Index batch) const {
    const Index elements = voxels() + std::min(std::ssize(stack_.views) * rays(), kDefaultStreams * block_rays());
    return {stack_, batch, product_, options_, elements, options_.piece_bytes, 1};
  }

  // The workspace holds the packed volumes, and then the sums of each stream.
  [[nodiscard]] Index sums_offset(const Chunks& chunks, int stream) const {
    return stage_buffers(streams_, chunks.count()) * chunks.bytes(voxels()) + stream * chunks.bytes(block_elements_);
  }

  void add_block(AngleBlock<Item> tiling, TableArray<Fan> fans) {
    Block& block = blocks_.emplace_back();
    std::vector<RowMap> maps;
    for (const int view : tiling.views) {
      const RowMap& map = maps.emplace_back(row_map(stack_, view));
      block.ray_at_slice_0.include(-map.origin / map.spacing);
      block.rays_per_slice.include(1 / map.spacing);
    }
    block.items = add_to_table(tiling.items);
    block.maps = add_to_table(maps);
    block.fans = fans;
    block.launches = std::move(tiling.launches);
    block.lines = static_cast<int>(maps.size());
  }

  void project(Dispatcher& dispatcher, int stream, const Operands& operands, const Chunks& chunks, const Block& block,
               const PackedChunk& volume, float* sums) const {
    dispatcher.zero(stream, sums, block.lines * rays() * volume.groups * chunks.variant().stage.slices * 4);
    for (int index = 0; index < std::ssize(block.launches); ++index) {
      const auto [items, runs] = block.launches[index];
      dispatcher.launch(stream, kernel(chunks.variant()),
                        chunks.projection_shape(Index{items.size()} * runs * volume.groups),
                        {.volume = volume.data,
                         .projections = sums,
                         .items = block.items.in(operands) + items.begin,
                         .item_count = items.size(),
                         .runs = runs,
                         .band_index = index,
                         .fans = block.fans.in(operands),
                         .size = {stack_.size[0], stack_.size[1]},
                         .lines = block.lines,
                         .elements = static_cast<int>(rays())});
    }
  }

  // Rows, counted through the batch, among which are all that the chunk writes or adds to.
  [[nodiscard]] std::pair<Index, Index> rows_of(const Block& block, const SliceChunk& chunk) const {
    const Index member = chunk.first / chunk.per_member;
    const Index last_member = (chunk.first + chunk.count - 1) / chunk.per_member;
    const Index first = chunk.first - member * chunk.per_member;
    const Index start = member * stack_.rows;
    if (last_member > member) return {start, (last_member + 1) * stack_.rows};
    // The first and the last slice also answer for the rows beyond them.
    constexpr double kFar = 1e100;
    Extremes ray;
    for (const double slice :
         {first == 0 ? -kFar : static_cast<double>(first - 1),
          first + chunk.count == chunk.per_member ? kFar : static_cast<double>(first + chunk.count)}) {
      for (const double per_slice : {block.rays_per_slice.low, block.rays_per_slice.high}) {
        ray.include(block.ray_at_slice_0.low + slice * per_slice);
        ray.include(block.ray_at_slice_0.high + slice * per_slice);
      }
    }
    const auto row = [&](double index) {
      return start + static_cast<Index>(std::clamp<double>(index, 0, stack_.rows));
    };
    return {row(std::floor(ray.low / stack_.subrows)), row(std::ceil(ray.high / stack_.subrows) + 1)};
  }

  void unpack(Dispatcher& dispatcher, int stream, const Operands& operands, const Chunks& chunks, const Block& block,
              const SliceChunk& chunk, const float* sums) const {
    const auto [first_row, end_row] = rows_of(block, chunk);
    if (first_row == end_row) return;
    const Index blocks =
        Index{ceil_div(stack_.cols, kRepackSide)} * block.lines * ceil_div<Index>(end_row - first_row, kRepackSide);
    dispatcher.launch(stream, unpack_slices_kernel(), launch_shape(blocks, kRepackThreads, kRepackSharedBytes),
                      {.packed = sums,
                       .maps = block.maps.in(operands),
                       .target = stack_.projections(operands.output),
                       .chunk = chunk,
                       .first_row = first_row,
                       .end_row = end_row,
                       .group_slices = chunks.variant().stage.slices,
                       .lines = block.lines,
                       .subrows = stack_.subrows,
                       .subcols = stack_.subcols,
                       .accumulate = operands.accumulate});
  }

  SliceStack stack_;
  Product product_;
  PlanOptions options_;
  std::vector<Block> blocks_;
  int streams_ = 1;
  Index block_elements_ = 0;
};

}  // namespace

std::unique_ptr<Plan> make_sharing_forward_plan(SliceStack stack, Product product, const PlanOptions& options) {
  if (!stack.fans.empty()) return std::make_unique<SharingForwardPlan<Sweep>>(std::move(stack), product, options);
  return std::make_unique<SharingForwardPlan<Bundle>>(std::move(stack), product, options);
}

}  // namespace raysum::detail::gpu
