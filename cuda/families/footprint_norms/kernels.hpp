// The kernel for the row norms of the footprint model.
#pragma once

#include "cuda/support/kernel.hpp"
#include "src/geometry/virtual_detector.hpp"
#include "src/support/strided.hpp"

namespace raysum::detail::gpu {

inline constexpr int kFootprintNormThreads = 128;

struct FootprintNormArguments {
  Output target;
  const VirtualDetector* detectors;  ///< Of every view.
  const Range* detectors_of_view;    ///< For each view, its part of `detectors`.
  int size[3];
  bool accumulate;
};

Kernel<FootprintNormArguments> footprint_norms_kernel();

}  // namespace raysum::detail::gpu
