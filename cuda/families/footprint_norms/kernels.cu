// A thread owns a pixel, in every member of the batch; a block owns a run of pixels in C order.
#include "cuda/families/footprint_norms/kernels.hpp"

#include "cuda/support/device_math.cuh"
#include "src/geometry/pixel_footprint.hpp"

namespace raysum::detail::gpu {
namespace {

// Asking for only two blocks on a multiprocessor leaves a thread enough registers not to spill.
__global__ __launch_bounds__(kFootprintNormThreads,
                             2) void footprint_row_norms(const __grid_constant__ FootprintNormArguments args) {
  const Output& target = args.target;
  const Index per_view = target.shape[2] * target.shape[3];
  const Index index = Index{blockIdx.x} * kFootprintNormThreads + thread_index();
  if (index >= target.shape[1] * per_view) return;
  const Index view = index / per_view;
  const auto row = static_cast<int>(index % per_view / target.shape[3]);
  const auto col = static_cast<int>(index % target.shape[3]);

  const Range slabs = args.detectors_of_view[view];
  double sum = 0;
  for (int slab = slabs.begin; slab < slabs.end; ++slab) {
    const PixelFootprint pixel(args.detectors[slab], args.size, row, col);
    sum += pixel.squared_norm(pixel.planes());
  }
  for (Index member = 0; member < target.shape[0]; ++member)
    store(target(member, view, row, col), static_cast<float>(sum), args.accumulate);
}

}  // namespace

Kernel<FootprintNormArguments> footprint_norms_kernel() {
  return make_kernel<FootprintNormArguments, footprint_row_norms>("footprint_row_norms");
}

}  // namespace raysum::detail::gpu
