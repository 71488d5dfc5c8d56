// The processes that share one projector. Each holds a slab of the volume, and a band of detector rows in all views.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "src/streaming/layers.hpp"

namespace raysum::detail {

/// The messages between ranks. Python implements it with MPI. All ranks make the same calls in the same order.
class Communicator {
 public:
  virtual ~Communicator() = default;

  [[nodiscard]] virtual int rank() const = 0;
  [[nodiscard]] virtual int size() const = 0;

  /// Sends and receives at once. An empty message is not sent, and not waited for.
  virtual void trade(std::span<const float> sent, int to, std::span<float> received, int from) = 0;

  /// Returns the values of all ranks, in the order of the ranks. Each must give equally many.
  virtual std::vector<double> gather(std::span<const double> values) = 0;
};

class RankGroup {
 public:
  /// `slices` has the thickness of each rank's slab, or is empty for nearly equal ones.
  RankGroup(const SharedGeometry& geometry, std::shared_ptr<Communicator> communicator, std::vector<Index> slices);

  [[nodiscard]] Communicator& communicator() const { return *communicator_; }
  [[nodiscard]] int rank() const { return rank_; }
  [[nodiscard]] int size() const { return static_cast<int>(slices_.size()); }
  [[nodiscard]] const Layers& layers() const { return layers_; }

  /// The region of a whole array that a rank holds.
  [[nodiscard]] Region voxels(int rank, const Extents& volume) const;
  [[nodiscard]] Region pixels(int rank, const Extents& projections) const;

  /// The sum and the logical or over all ranks. Every rank gets the same bits.
  [[nodiscard]] std::vector<Sums> sum(const std::vector<Sums>& sums) const;
  [[nodiscard]] bool any(bool condition) const;

  /// Refuses, on every rank, a call that is not the same on all. Ranks that went on would wait for each other for ever.
  void require_same(const char* what, std::initializer_list<double> values) const;

  /// The same check for the rays, the filter and the slabs, which differ if ranks use different projectors or subsets.
  void require_same(const Mapping& whole) const;

 private:
  std::shared_ptr<Communicator> communicator_;
  int rank_;
  Layers layers_;
  std::vector<Range> slices_;
  std::vector<Range> rows_;
};

}  // namespace raysum::detail
