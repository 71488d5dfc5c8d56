#pragma once

#include <functional>

#include "raysum/types.hpp"
#include "src/cpu/instruction_set.hpp"
#include "src/support/interruption.hpp"

namespace raysum::detail::cpu {

/// What a call may use of the processor.
///
/// Threads are started and joined within `for_each`. No pool outlives it, so a forked child process can project too.
struct Machine {
  InstructionSet instructions = InstructionSet::portable;
  int threads = 1;  ///< The most to use; 0 is every core that the process may run on.
  Interruption* interruption = nullptr;

  /// Throws if the call has been interrupted. `for_each` calls it between tasks, and a task that can run for more than
  /// a fraction of a second must call it too.
  void checkpoint() const {
    if (interruption != nullptr) interruption->check();
  }

  [[nodiscard]] int most_threads() const;

  /// The threads that are worth starting for this much work, counted in elements copied or terms summed.
  [[nodiscard]] int threads_for(double work) const;

  /// Runs `task(0)` to `task(count - 1)` in any order, and throws what the first failing one threw.
  void for_each(Index count, double work, const std::function<void(Index)>& task) const;
};

}  // namespace raysum::detail::cpu
