// The passes of the preparing steps, as a GPU runs them.
#pragma once

#include <vector>

#include "cuda/support/plan.hpp"
#include "src/backend/pass_queue.hpp"

namespace raysum::detail::gpu {

inline constexpr int kPassThreads = 128;

template <class One>
struct PassArguments {
  One pass;
  Extent extent;
};

/// In the order of `Pass`.
std::vector<KernelInfo> all_pass_kernels();

/// On stream 0.
void launch_pass(Dispatcher& dispatcher, Extent extent, const Pass& pass);

}  // namespace raysum::detail::gpu
