// The solvers' element-wise steps, as the plans see them.
#pragma once

#include "cuda/support/kernel.hpp"
#include "src/backend/steps.hpp"

namespace raysum::detail::gpu {

inline constexpr int kStepWarps = 8;
inline constexpr int kStepMembers = 64;  ///< In a launch.
inline constexpr unsigned kStepSharedBytes = 32 * kStepWarps * sizeof(Sums);

template <class Step>
struct StepArguments {
  Step step;
  Factors factors[kStepMembers];
  Index first_member;
  int blocks;  ///< For each member.
  Sums* sums;  ///< [member][block]
};

/// In the order of `VectorStep`.
std::vector<KernelInfo> all_step_kernels();

}  // namespace raysum::detail::gpu
