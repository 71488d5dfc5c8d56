// Where the arrays of one solver run lie, and how its steps and projections are carried out there.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "src/distributed/row_exchange.hpp"
#include "src/operators/device_choice.hpp"
#include "src/operators/operator.hpp"
#include "src/support/scratch.hpp"

namespace raysum::detail {

/// One number for each member of the batch. As the factor of a step, a single number may stand for all members.
using Scalars = std::vector<double>;

/// The two sums of a step, over all ranks. The step's comment in steps.hpp says what they are.
struct StepSums {
  Scalars first, second;
};

/// The most arrays that a solver holds for each member of the batch, counting the result but not the data.
struct ArrayCounts {
  int volumes, projections;
};

/// Hides from a solver where it runs, so that each solver is written once.
///
/// The arrays lie on a GPU if they all fit there. Otherwise they lie on the host or in files, the host's threads run
/// the element-wise steps, and projections are streamed through the devices. With several ranks, each array is this
/// rank's part of the whole.
class SolverWorkspace {
 public:
  struct Request {
    Index members = 1;
    ArrayCounts arrays{};
    Index uploaded_elements = 0;  ///< The size of the copies that a GPU would need of the caller's arrays.
    Stream stream = nullptr;
    std::function<void()> poll{};
    std::string scratch{};
    bool interpolates = false;
  };

  SolverWorkspace(const Operator& a, const DeviceChoice& choice, Request request);

  [[nodiscard]] WorkQueue& queue() const { return *queue_; }
  [[nodiscard]] bool is_on_gpu() const { return is_on_gpu_; }
  [[nodiscard]] Operation back_projection() const {
    return request_.interpolates ? Operation::interpolating : Operation::adjoint;
  }

  /// Uninitialised memory for `count` elements, which lives as long as this object.
  [[nodiscard]] float* allocate(Index count);

  /// Runs an element-wise step with its factors, in the order of its comment in steps.hpp. One that is left out is 0.
  StepSums run(const VectorStep& step, const Scalars& first = {}, const Scalars& second = {},
               const Scalars& third = {});

  /// Runs a step likewise, and returns only the first of its sums.
  Scalars sum(const VectorStep& step, const Scalars& factor = {}) { return run(step, factor).first; }

  /// Whether a condition holds on at least one rank. All ranks must ask.
  [[nodiscard]] bool on_any_rank(bool condition) const;

  /// Whether every rank can easily afford this many elements beyond the arrays that were requested.
  [[nodiscard]] bool can_spare(Index count) const;

  /// The axis along which the volume is split among the ranks, or 0 if there is only one rank.
  [[nodiscard]] int split_axis() const {
    return ranks_ != nullptr && ranks_->size() > 1 ? ranks_->layers().volume_axis : 0;
  }

  /// A neighbouring rank's slice, as from `RowExchange::halo`. A process that works alone gets none.
  [[nodiscard]] Halo halo(const Input& volume, int side);

  /// Makes a projection ready for the arrays of this workspace, which must outlive the result.
  [[nodiscard]] Apply prepare(const Mapping& mapping);

 private:
  /// Returns false if the arrays do not fit the GPU, or if streaming them through several GPUs is quicker.
  bool begin_on_gpu(const Operator& a, const DeviceChoice& choice, Index array_bytes);
  void begin_on_host(const Operator& a, Index array_bytes);

  Request request_;
  const RankGroup* ranks_;
  ExecutionTarget target_;
  Mapping own_forward_, own_back_;  // between this rank's slab and its own rows
  bool is_on_gpu_ = false;
  Index spare_bytes_ = kNoLimit;
  Index least_gpu_bytes_ = kNoLimit;  // for keeping all arrays on the GPU
  std::vector<ScratchArray> files_;   // the first has room for all arrays that were requested
  std::span<float> unused_;           // the rest of the first file
  std::unique_ptr<WorkQueue> queue_;
  std::optional<RowExchange> row_exchange_;
};

}  // namespace raysum::detail
