add_library(raysum_cuda_kernels OBJECT
  all_kernels.cpp
  cone_back.cu
  fan_back.cu
  fan_forward.cu
  general_forward.cu
  parallel_back.cu
  pixel.cu
  row_filter.cu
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
