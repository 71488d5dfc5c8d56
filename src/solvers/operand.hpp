// The inputs of a solver that are a number or an array, and the check of their values.
#pragma once

#include <optional>
#include <string>

#include "raysum/solvers.hpp"
#include "src/operators/batch_array.hpp"

namespace raysum::detail {

struct Operand {
  const char* name;
  Space space;
  NumberOrArray given;
  std::optional<BatchArray<const float>> array{};  ///< It is empty if a number was given.
  bool is_on_gpu = false;
  Field field{};  ///< The values in the memory of the solver's queue.
};

/// Refuses the first value that is not from `low` to `high`, and names its position. Values where `gate` is 0 pass.
/// `rule` ends the message, after "but must be".
void require_between(WorkQueue& queue, const Operand& operand, const Field& low, const Field& high,
                     const std::string& rule, const Field& gate = 1);

}  // namespace raysum::detail
