#include "src/streaming/conveyor.hpp"

#include <future>
#include <utility>

namespace raysum::detail {
namespace {

// A piece and its tile. A tile that nothing reaches has one empty piece.
struct Visit {
  Region tile, piece;
  Turn turn;
  Index tile_index;
};

class Visits {
 public:
  Visits(const Consignment& work, Index first_tile) : work_(work), next_tile_(first_tile) {}

  std::optional<Visit> next() {
    if (done_ == pieces_.size()) {
      if (next_tile_ >= work_.cutter.tiles(work_.cut)) return std::nullopt;
      tile_ = work_.cutter.tile(work_.cut, next_tile_);
      next_tile_ += work_.equipment.devices;
      pieces_ = work_.cutter.pieces(work_.cut, tile_);
      if (pieces_.empty()) pieces_.emplace_back();
      done_ = 0;
    }
    ++done_;
    return Visit{
        tile_, pieces_[done_ - 1], {done_ == 1, done_ == pieces_.size()}, next_tile_ - work_.equipment.devices};
  }

 private:
  const Consignment& work_;
  Index next_tile_;
  Region tile_;
  std::vector<Region> pieces_;
  std::size_t done_ = 0;
};

// Null for an array that is used where it lies. Dropping it waits for the copy.
struct Slot {
  float* data = nullptr;
  std::future<void> copy{};
};

class Conveyor {
 public:
  Conveyor(Job& job, const Consignment& work, Interruption& interruption)
      : job_(job),
        work_(work),
        interruption_(interruption),
        filtered_(job.allocate(work.cutter.filtered_size(work.cut))) {
    for (const int k : {0, 1}) {
      if (work.equipment.stages_input) pieces_[k].data = job.allocate(work.cut.capacity);
      if (work.equipment.stages_output) tiles_[k].data = job.allocate(size_of(work.cut.tile));
    }
  }

  void run(Index first_tile) {
    Visits visits(work_, first_tile);
    std::optional<Visit> coming = visits.next();
    start_upload(coming, pieces_[0]);
    for (const int k : {0, 1})
      start(tiles_[k], {}, loading(first_tile + Index{k} * work_.equipment.devices, tiles_[k]));
    for (Index piece = 0, tile = 0; coming; ++piece) {
      const Visit visit = *std::exchange(coming, visits.next());
      await(pieces_[piece % 2]);
      start_upload(coming, pieces_[1 - piece % 2]);  // before the projection, or it would wait for that too
      project(visit, pieces_[piece % 2], tiles_[tile % 2]);
      if (visit.turn.is_last) ++tile;
    }
    for (Slot& tile : tiles_) await(tile);
  }

 private:
  using Copy = std::function<void()>;

  // One after the other; either may be empty. If no thread can be started, they run when they are waited for.
  void start(Slot& slot, Copy first, Copy then = {}) {
    if (!first && !then) return;
    slot.copy = std::async(std::launch::async | std::launch::deferred,
                           [this, first = std::move(first), then = std::move(then)] {
                             interruption_.attempt([&] {  // at once, or a failure that follows from it could come first
                               if (first) first();
                               if (then) then();
                             });
                           });
  }

  void await(Slot& slot) {
    interruption_.await(slot.copy);
    interruption_.check();
  }

  // The upload of the values that a tile is added to, if there are any.
  Copy loading(Index index, const Slot& slot) {
    if (!work_.accumulate || slot.data == nullptr || index >= work_.cutter.tiles(work_.cut)) return {};
    return job_.upload_later(work_.cutter.tile(work_.cut, index).of(work_.output).read_only(), slot.data);
  }

  void start_upload(const std::optional<Visit>& visit, Slot& slot) {
    if (visit && slot.data != nullptr && visit->piece.size() > 0)
      start(slot, job_.upload_later(visit->piece.of(work_.input), slot.data));
  }

  void project(const Visit& visit, const Slot& piece, Slot& tile) {
    const Output home = visit.tile.of(work_.output);
    const Output output = tile.data != nullptr ? visit.tile.packed_at(tile.data) : home;
    await(tile);
    if (visit.piece.size() > 0) {
      const Mapping& whole = work_.mapping;
      Input input;
      if (whole.has_input())
        input = piece.data != nullptr ? visit.piece.packed_at<const float>(piece.data) : visit.piece.of(work_.input);
      apply_mapping(job_, whole.is_back() ? whole.piece(visit.tile, visit.piece) : whole.piece(visit.piece, visit.tile),
                    input, output, work_.accumulate, filtered_, visit.turn);
    } else if (!work_.accumulate) {
      job_.run(Combine{output, {}}, {});
    }
    if (!visit.turn.is_last || tile.data == nullptr) return;
    Copy download = job_.download_later(tile.data, home);
    start(tile, std::move(download), loading(visit.tile_index + Index{2} * work_.equipment.devices, tile));
  }

  Job& job_;
  const Consignment& work_;
  Interruption& interruption_;
  float* filtered_;
  Slot pieces_[2];
  Slot tiles_[2];
};

}  // namespace

void convey(Job& job, const Consignment& work, Index first_tile, Interruption& interruption) {
  Conveyor conveyor(job, work, interruption);
  interruption.attempt([&] { conveyor.run(first_tile); });  // before the wait for the copies, which may fail too
  interruption.check();
}

}  // namespace raysum::detail
