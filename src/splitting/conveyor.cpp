#include "src/splitting/conveyor.hpp"

#include <future>
#include <utility>

namespace raysum::detail {
namespace {

// A piece and its tile. A tile that nothing reaches has one empty piece.
struct Visit {
  Region tile, piece;
  Turn turn;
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
    return Visit{tile_, pieces_[done_ - 1], {done_ == 1, done_ == pieces_.size()}};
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

  // If no thread can be started, the copy runs when it is waited for.
  void start(std::function<void()> work) {
    copy = std::async(std::launch::async | std::launch::deferred, std::move(work));
  }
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

  void run(Visits visits) {
    std::optional<Visit> coming = visits.next();
    start_upload(coming, pieces_[0]);
    for (Index piece = 0, tile = 0; coming; ++piece) {
      interruption_.check();
      const Visit visit = *std::exchange(coming, visits.next());
      interruption_.await(pieces_[piece % 2].copy);
      start_upload(coming, pieces_[1 - piece % 2]);  // before the projection, or it would wait for that too
      project(visit, pieces_[piece % 2], tiles_[tile % 2]);
      if (visit.turn.is_last) ++tile;
    }
    for (Slot& tile : tiles_) interruption_.await(tile.copy);
  }

 private:
  void start_upload(const std::optional<Visit>& visit, Slot& slot) {
    if (visit && slot.data != nullptr && visit->piece.size() > 0)
      slot.start(job_.upload_later(visit->piece.of(work_.input), slot.data));
  }

  void project(const Visit& visit, const Slot& piece, Slot& tile) {
    const Output home = visit.tile.of(work_.output);
    const Output output = tile.data != nullptr ? visit.tile.packed_at(tile.data) : home;
    interruption_.await(tile.copy);
    if (visit.turn.is_first && work_.accumulate && tile.data != nullptr) job_.upload(home.read_only(), tile.data);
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
    if (visit.turn.is_last && tile.data != nullptr) tile.start(job_.download_later(tile.data, home));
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
  Conveyor(job, work, interruption).run({work, first_tile});
}

}  // namespace raysum::detail
