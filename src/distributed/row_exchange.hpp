#pragma once

#include <vector>

#include "src/distributed/rank_group.hpp"

namespace raysum::detail {

/// Runs projections on distributed arrays, of which each rank has its part in the memory of a queue.
///
/// A rank only ever projects its own slab. Where that reaches the detector rows of another rank, a forward projection
/// sends its share of those rows to their owner, and a back projection receives them from their owner.
class RowExchange {
 public:
  /// It serves batches of at most `members`.
  RowExchange(const RankGroup& ranks, WorkQueue& queue, Index members)
      : ranks_(ranks), queue_(queue), members_(members) {}

  /// All ranks must call this. `local` prepares the pieces that this rank runs. This object must outlive the result.
  [[nodiscard]] Apply prepare(const Mapping& whole, const Prepare& local);

  /// The mapping from this rank's slab to its own rows, or back.
  static Mapping own_piece(const RankGroup& ranks, const Mapping& whole);

  /// All mappings that this rank runs: its own piece, and those for the rows of other ranks.
  static std::vector<Mapping> pieces(const RankGroup& ranks, const Mapping& whole, Index members);

  /// The most elements that it allocates in the queue, for this mapping and subsets of its views.
  static Index most_elements(const RankGroup& ranks, const Mapping& whole, Index members);

  /// The slice of a volume that follows this rank's slab, or with `side` -1 precedes it. Valid until the next call.
  [[nodiscard]] Halo halo(const Input& slab, int side);

 private:
  struct Route;

  /// Which rows this rank sends and receives. The projections of the rounds are not yet prepared.
  static Route route_of(const RankGroup& ranks, const Mapping& whole, Index members);

  void forward(const Route& route, const Input& volume, const Output& projections);
  void back(const Route& route, const Input& projections, const Output& volume);

  /// Sends the first `sent` elements of `buffer`, and overwrites it with the `received` ones.
  void trade(float* buffer, Index sent, int to, Index received, int from);

  const RankGroup& ranks_;
  WorkQueue& queue_;
  Index members_;
  float* rows_ = nullptr;
  Index rows_size_ = 0;
  float* slice_ = nullptr;
  std::vector<float> outbox_, inbox_;
};

}  // namespace raysum::detail
