add_library(raysum_cuda_dispatch OBJECT
  band_plan.cpp
  budget.cpp
  choice.cpp
  fan_tiling.cpp
  filter_plan.cpp
  general_back_plan.cpp
  pixel_plan.cpp
  shadow_room.cpp
  short_filter_plan.cpp
  stack_back_plan.cpp
  stack_chunks.cpp
  stack_forward_plan.cpp
  stack_tiling.cpp
  step_plan.cpp
  upright_back_plan.cpp
  view_sum_plan.cpp
  write_table.cpp)
target_link_libraries(raysum_cuda_dispatch PUBLIC raysum_settings)
