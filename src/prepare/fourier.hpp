// Fourier transforms along j as a list of passes, so that the CPU and a GPU run the same code.
#pragma once

#include <vector>

#include "src/backend/pass_queue.hpp"

namespace raysum::detail {

/// The least length from `least` on that a `FourierAxis` can have.
Index fourier_length(Index least);

class FourierPlan {
 public:
  /// Its tables lie in the memory of `queue`.
  FourierPlan(PassQueue& queue, FourierAxis axis);

  [[nodiscard]] FourierAxis axis() const { return axis_; }

  void forward(PassQueue& queue, const ComplexArray& values) const;

  /// Leaves out the factor 1 / length.
  void inverse(PassQueue& queue, const ComplexArray& values) const;

 private:
  FourierAxis axis_;
  std::vector<Source> roots_;  ///< Of each stage, as (2, blocks, radix).
};

}  // namespace raysum::detail
