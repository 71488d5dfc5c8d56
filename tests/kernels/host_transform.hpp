// Stands in for cuFFT: the sums of the definition, in cuFFT's layout.
#pragma once

#include "cuda/support/transform.hpp"

namespace raysum::testing {

inline constexpr std::size_t kHostWorkBytes = 1000;

/// Overwrites the work area and, on the way to real numbers, the input, as cuFFT may.
void transform_on_host(const detail::gpu::Transform& transform);

}  // namespace raysum::testing
