add_library(raysum_cuda_kernels OBJECT
  all_kernels.cpp
  cone_back.cu
  fan_back.cu
  fan_forward.cu
  fan_image_back.cu
  general_forward.cu
  parallel_back.cu
  pixel.cu
  row_filter.cu
  shadow_back.cu
  short_rows.cu
  stack_back.cu
  stack_forward.cu
  stack_repack.cu
  table.cu
  upright_back.cu
  upright_forward.cu
  vector_step.cu
  view_sums.cu)
target_link_libraries(raysum_cuda_kernels PUBLIC raysum_settings CUDA::cudart_static)

# Their instructions exist in sm_90a alone, whatever the other kernels are built for.
add_library(raysum_cuda_warpgroup OBJECT warpgroup.cu)
set_target_properties(raysum_cuda_warpgroup PROPERTIES CUDA_ARCHITECTURES OFF)
target_compile_options(raysum_cuda_warpgroup PRIVATE -gencode=arch=compute_90a,code=sm_90a)
target_link_libraries(raysum_cuda_warpgroup PUBLIC raysum_settings)
