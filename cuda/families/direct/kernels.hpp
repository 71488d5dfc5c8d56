// The kernels in which a thread owns a pixel and reads the caller's arrays as they are.
#pragma once

#include "cuda/support/kernel.hpp"
#include "src/geometry/geometry.hpp"
#include "src/support/strided.hpp"

namespace raysum::detail::gpu {

inline constexpr int kDirectThreads = 128;

/// The members of a batch that share a thread.
RAYSUM_HD constexpr Index direct_members(Operation operation, Index batch) {
  if (operation == Operation::squared_row_norms) return batch;
  return operation == Operation::spreading ? 8 : 1;
}

template <class View>
struct DirectArguments {
  Input volume;
  Output target;
  const View* rays;                 ///< Of every view.
  const Perspective* perspectives;  ///< Of every view. Only spreading has them.
  Range views;
  int size[3];
  int subrows, subcols;
  bool accumulate;
};

/// For the forward projection, its squared row norms, or spreading.
template <class View>
Kernel<DirectArguments<View>> direct_kernel(Operation operation);

}  // namespace raysum::detail::gpu
