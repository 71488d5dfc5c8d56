#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "src/distributed/exchange.hpp"
#include "src/operators/operator.hpp"
#include "src/operators/placement.hpp"
#include "src/support/scratch.hpp"

namespace raysum::detail {

/// The most arrays that a method holds for each member of the batch.
struct Holdings {
  int volumes, projections;
};

/// Where a solver keeps its arrays and how they are projected, so that it need not know.
///
/// They lie on a GPU if they all fit there. Else they lie on the host or in files, its threads do the element-wise
/// steps, and projections pass through the devices in pieces. In a team they are this rank's parts.
class Workbench {
 public:
  struct Order {
    Index members = 1;
    Holdings holdings{};
    Index brought = 0;  ///< The elements of the caller's arrays that a GPU would need copies of.
    Stream stream = nullptr;
    std::function<void()> poll{};
    std::string scratch{};
    bool interpolates = false;
  };

  Workbench(const Operator& a, const Placement& placement, Order order);

  [[nodiscard]] Job& job() const { return *job_; }
  [[nodiscard]] bool is_on_gpu() const { return is_on_gpu_; }
  [[nodiscard]] Operation back_projection() const {
    return order_.interpolates ? Operation::interpolating : Operation::adjoint;
  }
  [[nodiscard]] float* allocate(Index count);

  /// As `Job::run`, with the sums of all ranks.
  std::vector<Sums> run(const VectorStep& step, const std::vector<Factors>& factors);

  /// Whether it holds on any rank.
  [[nodiscard]] bool anywhere(bool holds) const;

  /// Whether every rank can well afford this many elements beyond the holdings.
  [[nodiscard]] bool can_spare(Index count) const;

  /// The axis of a volume along which the ranks follow each other, or 0 for a rank that is alone.
  [[nodiscard]] int shared_axis() const {
    return team_ != nullptr && team_->size() > 1 ? team_->layers().volume_axis : 0;
  }

  /// As `Exchange::halo`, and none without a team.
  [[nodiscard]] Halo halo(const Input& volume, int side);

  /// The result refers to this object.
  [[nodiscard]] Apply prepare(const Mapping& mapping);

 private:
  /// False if the arrays are better kept on the host.
  bool begin_on_gpu(const Operator& a, const Placement& placement, Index array_bytes);
  void begin_on_host(const Operator& a, Index array_bytes);

  Order order_;
  const Team* team_;
  Site site_;
  Mapping own_[2];  // forward and back, within this rank
  bool is_on_gpu_ = false;
  Index spare_bytes_ = kNoLimit;
  Index least_on_gpu_ = kNoLimit;
  std::vector<ScratchArray> files_;  // the first has room for the holdings
  std::span<float> unused_;          // of that
  std::unique_ptr<Job> job_;
  std::optional<Exchange> exchange_;
};

}  // namespace raysum::detail
