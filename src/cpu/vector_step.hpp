#pragma once

#include "src/backend/backend.hpp"
#include "src/cpu/machine.hpp"

namespace raysum::detail::cpu {

/// Runs a solver's element-wise step: see `WorkQueue::run`. The sums keep their order whatever the number of threads.
std::vector<Sums> run_step(const Machine& machine, const VectorStep& step, std::span<const Factors> factors);

}  // namespace raysum::detail::cpu
