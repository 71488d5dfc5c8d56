#include "cuda/kernels/general.hpp"
#include "cuda/kernels/pixel.hpp"
#include "cuda/kernels/row_filter.hpp"
#include "cuda/kernels/shadow.hpp"
#include "cuda/kernels/stack.hpp"
#include "cuda/kernels/table.hpp"
#include "cuda/kernels/upright_back.hpp"
#include "cuda/kernels/vector_step.hpp"
#include "cuda/kernels/view_sums.hpp"

namespace raysum::detail::gpu {

namespace {

template <class View>
void add_kernels_of_beam(std::vector<KernelInfo>& kernels) {
  kernels.insert(kernels.end(), {general_forward_kernel<View>(false), general_forward_kernel<View>(true),
                                 upright_forward_kernel<View>(), pack_columns_kernel<View>()});
  for (const Operation operation : {Operation::forward, Operation::squared_row_norms, Operation::spreading})
    kernels.push_back(pixel_kernel<View>(operation));
}

}  // namespace

std::vector<KernelInfo> all_kernels() {
  std::vector<KernelInfo> kernels{pack_band_kernel(), table_kernel(), stack_unpack_kernel()};
  kernels.insert(kernels.end(),
                 {load_rows_kernel(), scale_spectra_kernel(), convolve_rows_kernel(), store_rows_kernel()});
  for (const int length : kShortRowLengths) kernels.push_back(short_rows_kernel(length));
  add_kernels_of_beam<ParallelRays>(kernels);
  add_kernels_of_beam<ConeRays>(kernels);
  for (const bool interpolating : {false, true}) {
    kernels.push_back(cone_back_kernel(interpolating));
    kernels.push_back(shadow_back_kernel(interpolating));
    kernels.push_back(fan_image_back_kernel(interpolating));
    kernels.push_back(upright_back_kernel(interpolating));
  }
  for (const ParallelVariant variant :
       {ParallelVariant::usual, ParallelVariant::tiny, ParallelVariant::one_row, ParallelVariant::in_double})
    kernels.push_back(parallel_back_kernel(variant));
  for (const int slices : {kWideGroup, kNarrowGroup}) kernels.push_back(stack_pack_kernel(slices));
  for (const StageSize stage : kStageSizes) {
    for (const Product product : {Product::warp, Product::float32}) {
      const StackVariant variant{product, stage};
      kernels.insert(kernels.end(),
                     {stack_forward_kernel<Bundle>(variant), stack_forward_kernel<Sweep>(variant),
                      stack_back_kernel(variant), fan_back_kernel(variant, false), fan_back_kernel(variant, true)});
    }
  }
  kernels.insert(kernels.end(), {band_sum_kernel<ParallelRays>(), band_sum_kernel<ConeRays>(), view_total_kernel()});
  for (const KernelInfo& kernel : all_step_kernels()) kernels.push_back(kernel);
  return kernels;
}

}  // namespace raysum::detail::gpu
