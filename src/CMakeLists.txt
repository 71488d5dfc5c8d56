set(cpu_sources
  cpu/backend.cpp
  cpu/bricks.cpp
  cpu/upright/fan_kernel.cpp
  cpu/filter.cpp
  cpu/general/rays.cpp
  cpu/general/voxels.cpp
  cpu/instruction_set.cpp
  cpu/landings.cpp
  cpu/slice_sharing/line_sums.cpp
  cpu/machine.cpp
  cpu/direct/row_norms.cpp
  cpu/upright/sheets.cpp
  cpu/slice_sharing/slice_groups.cpp
  cpu/direct/spreading.cpp
  cpu/slice_sharing/back.cpp
  cpu/slice_sharing/forward.cpp
  cpu/upright/upright_kernel.cpp
  cpu/vector_step.cpp
  cpu/view_sums.cpp)

# The kernels' loops vectorise only if the compiler may compute both sides of a choice.
# The simd pragmas need no OpenMP runtime.
set(cpu_options -fopenmp-simd -fno-trapping-math -fno-math-errno -ffp-contract=fast)
set_source_files_properties(${cpu_sources} PROPERTIES COMPILE_OPTIONS "${cpu_options}")

# Everything that needs no CUDA.
add_library(raysum_core OBJECT
  ${cpu_sources}
  geometry/beams.cpp
  geometry/checks.cpp
  geometry/covering.cpp
  geometry/crop.cpp
  geometry/degrees.cpp
  geometry/geometry.cpp
  geometry/grid.cpp
  geometry/matrix.cpp
  geometry/ray_axes.cpp
  geometry/scan.cpp
  geometry/scan_operations.cpp
  geometry/shadow.cpp
  geometry/slice_stack.cpp
  geometry/supersampling.cpp
  geometry/view_gradient.cpp
  operators/arguments.cpp
  operators/array_checks.cpp
  operators/backends.cpp
  operators/batch_array.cpp
  operators/geometry_gradient.cpp
  operators/linear_operator.cpp
  operators/operator.cpp
  operators/placement.cpp
  operators/projector.cpp
  operators/workbench.cpp
  solvers/cgls.cpp
  fbp/continuation.cpp
  fbp/detector_line.cpp
  fbp/fbp.cpp
  fbp/setup.cpp
  fbp/filter_taps.cpp
  fbp/orbit.cpp
  solvers/problem.cpp
  fbp/redundancy.cpp
  solvers/solve.cpp
  solvers/spectral_norm.cpp
  solvers/subsets.cpp
  solvers/tv.cpp
  fbp/view_weights.cpp
  streaming/conveyor.cpp
  streaming/cut.cpp
  distributed/exchange.cpp
  streaming/layers.cpp
  streaming/mapping.cpp
  streaming/pausing.cpp
  streaming/reach.cpp
  streaming/site.cpp
  distributed/team.cpp
  support/fourier.cpp
  support/host_memory.cpp
  support/last_error.cpp
  support/scratch.cpp)
target_link_libraries(raysum_core PUBLIC raysum_settings)

if(NOT RAYSUM_HAS_CUDA)
  target_sources(raysum_core PRIVATE backend/no_cuda.cpp)
endif()
