#include "src/streaming/tiled_call.hpp"

#include <future>
#include <utility>

namespace raysum::detail {
namespace {

// A tile of the output and one piece of the input that adds to it. A tile that nothing reaches has one empty piece.
struct TilePiece {
  Region tile, piece;
  PiecePosition position;
  Index tile_index;
};

// The pieces of one device's tiles, in the order in which they are projected.
class PieceSequence {
 public:
  PieceSequence(const TiledCall& call, Index first_tile) : call_(call), next_tile_(first_tile) {}

  std::optional<TilePiece> next() {
    if (done_ == pieces_.size()) {
      if (next_tile_ >= call_.planner.tiles(call_.plan)) return std::nullopt;
      tile_ = call_.planner.tile(call_.plan, next_tile_);
      next_tile_ += call_.setup.devices;
      pieces_ = call_.planner.pieces(call_.plan, tile_);
      if (pieces_.empty()) pieces_.emplace_back();
      done_ = 0;
    }
    ++done_;
    return TilePiece{.tile = tile_,
                     .piece = pieces_[done_ - 1],
                     .position = {.is_first = done_ == 1, .is_last = done_ == pieces_.size()},
                     .tile_index = next_tile_ - call_.setup.devices};
  }

 private:
  const TiledCall& call_;
  Index next_tile_;
  Region tile_;
  std::vector<Region> pieces_;
  std::size_t done_ = 0;
};

// Device memory for a tile or a piece, and the copy that is under way there, for which the destructor waits.
// An array that is used where it lies needs no memory here.
struct Buffer {
  float* data = nullptr;
  std::future<void> copy{};
};

class TileRunner {
 public:
  TileRunner(WorkQueue& queue, const TiledCall& call, Interruption& interruption)
      : queue_(queue),
        call_(call),
        interruption_(interruption),
        filtered_(queue.allocate(call.planner.filtered_size(call.plan))) {
    for (const int k : {0, 1}) {
      if (call.setup.stages_input) pieces_[k].data = queue.allocate(call.plan.capacity);
      if (call.setup.stages_output) tiles_[k].data = queue.allocate(size_of(call.plan.tile));
    }
  }

  void run(Index first_tile) {
    PieceSequence sequence(call_, first_tile);
    std::optional<TilePiece> upcoming = sequence.next();
    start_upload(upcoming, pieces_[0]);
    for (const int k : {0, 1})
      start(tiles_[k], {}, upload_of_tile(first_tile + Index{k} * call_.setup.devices, tiles_[k]));
    for (Index piece = 0, tile = 0; upcoming; ++piece) {
      const TilePiece current = *std::exchange(upcoming, sequence.next());
      await(pieces_[piece % 2]);
      start_upload(upcoming, pieces_[1 - piece % 2]);  // before the projection, or it would wait for that too
      project(current, pieces_[piece % 2], tiles_[tile % 2]);
      if (current.position.is_last) ++tile;
    }
    for (Buffer& tile : tiles_) await(tile);
  }

 private:
  using Copy = std::function<void()>;

  // Starts up to two copies, one after the other, in a new thread. Without a thread they run when they are awaited.
  void start(Buffer& buffer, Copy first, Copy then = {}) {
    if (!first && !then) return;
    buffer.copy = std::async(std::launch::async | std::launch::deferred,
                             [this, first = std::move(first), then = std::move(then)] {
                               // A failure is recorded at once, so that it precedes any that it causes.
                               interruption_.attempt([&] {
                                 if (first) first();
                                 if (then) then();
                               });
                             });
  }

  void await(Buffer& buffer) {
    interruption_.await(buffer.copy);
    interruption_.check();
  }

  // The upload of the values that a tile is added to, if there are any.
  Copy upload_of_tile(Index index, const Buffer& buffer) {
    if (!call_.accumulate || buffer.data == nullptr || index >= call_.planner.tiles(call_.plan)) return {};
    return queue_.upload_later(call_.planner.tile(call_.plan, index).of(call_.output).read_only(), buffer.data);
  }

  void start_upload(const std::optional<TilePiece>& current, Buffer& buffer) {
    if (current && buffer.data != nullptr && current->piece.size() > 0)
      start(buffer, queue_.upload_later(current->piece.of(call_.input), buffer.data));
  }

  void project(const TilePiece& current, const Buffer& piece, Buffer& tile) {
    const Output destination = current.tile.of(call_.output);
    const Output output = tile.data != nullptr ? current.tile.packed_at(tile.data) : destination;
    await(tile);
    if (current.piece.size() > 0) {
      const Mapping& whole = call_.mapping;
      Input input;
      if (whole.has_input())
        input =
            piece.data != nullptr ? current.piece.packed_at<const float>(piece.data) : current.piece.of(call_.input);
      apply_mapping(
          queue_, whole.is_back() ? whole.piece(current.tile, current.piece) : whole.piece(current.piece, current.tile),
          input, output, call_.accumulate, filtered_, current.position);
    } else if (!call_.accumulate) {
      queue_.run(Combine{output, {}}, {});
    }
    if (!current.position.is_last || tile.data == nullptr) return;
    Copy download = queue_.download_later(tile.data, destination);
    start(tile, std::move(download), upload_of_tile(current.tile_index + Index{2} * call_.setup.devices, tile));
  }

  WorkQueue& queue_;
  const TiledCall& call_;
  Interruption& interruption_;
  float* filtered_;
  Buffer pieces_[2];
  Buffer tiles_[2];
};

}  // namespace

void run_tiles(WorkQueue& queue, const TiledCall& call, Index first_tile, Interruption& interruption) {
  TileRunner runner(queue, call, interruption);
  // A failure is recorded before the runner's destructor waits for the copies, which may fail too.
  interruption.attempt([&] { runner.run(first_tile); });
  interruption.check();
}

}  // namespace raysum::detail
