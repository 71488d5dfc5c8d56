// The seam's part for cuFFT. Each function is one call of cuFFT in the current context, and returns its result.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>

#include "cuda/support/transform.hpp"

namespace raysum::detail::gpu {

using FftHandle = int;

/// Any other value of `cufftResult` may occur too.
enum class FftResult : int { success = 0, out_of_memory = 2 };

class FftApi {
 public:
  virtual ~FftApi() = default;

  virtual FftResult create(FftHandle* plan) = 0;

  /// Before `make_plan`: the plan then has no work area until one is set.
  virtual FftResult disable_allocation(FftHandle plan) = 0;

  /// This and `destroy` are slow, and may wait for the whole device.
  virtual FftResult make_plan(FftHandle plan, TransformShape shape, Direction direction, std::size_t* work_bytes) = 0;
  virtual FftResult destroy(FftHandle plan) = 0;

  virtual FftResult set_stream(FftHandle plan, cudaStream_t stream) = 0;
  virtual FftResult set_work_area(FftHandle plan, void* work_area) = 0;
  virtual FftResult execute(FftHandle plan, Direction direction, float* real, float* complex) = 0;
};

}  // namespace raysum::detail::gpu
