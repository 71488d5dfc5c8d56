#pragma once

#include <vector>

#include "src/distributed/team.hpp"

namespace raysum::detail {

/// Mappings on arrays that a team shares, of which each rank has its part in the memory of a job.
///
/// A rank projects its slab, and only ever that. Where the slab reaches the rows of another rank, the two trade those.
class Exchange {
 public:
  /// For batches of at most `members`.
  Exchange(const Team& team, Job& job, Index members) : team_(team), job_(job), members_(members) {}

  /// Collective. `local` runs the pieces. The result refers to this object.
  [[nodiscard]] Apply prepare(const Mapping& whole, const Prepare& local);

  /// The mapping from this rank's slab to its own rows, or back.
  static Mapping own_piece(const Team& team, const Mapping& whole);

  /// That one, and those that the rank runs for the rows of others. Any of them may need the most memory.
  static std::vector<Mapping> pieces(const Team& team, const Mapping& whole, Index members);

  /// The most that it allocates in the job, for this mapping and subsets of its views.
  static Index most_elements(const Team& team, const Mapping& whole, Index members);

  /// The slice of a volume that follows this rank's slab, or with `side` -1 precedes it. Valid until the next call.
  [[nodiscard]] Halo halo(const Input& slab, int side);

 private:
  struct Route;

  /// With nothing prepared.
  static Route route_of(const Team& team, const Mapping& whole, Index members);

  void forward(const Route& route, const Input& volume, const Output& projections);
  void back(const Route& route, const Input& projections, const Output& volume);

  /// Sends the first `sent` elements of `room`, and puts there those that come.
  void trade(float* room, Index sent, int to, Index received, int from);

  const Team& team_;
  Job& job_;
  Index members_;
  float* rows_ = nullptr;
  Index rows_size_ = 0;
  float* slice_ = nullptr;
  std::vector<float> outbox_, inbox_;
};

}  // namespace raysum::detail
