set(cpu_sources
  cpu/backend.cpp
  cpu/bricks.cpp
  cpu/fan_kernel.cpp
  cpu/filter.cpp
  cpu/general_rays.cpp
  cpu/general_voxels.cpp
  cpu/instruction_set.cpp
  cpu/landings.cpp
  cpu/line_sums.cpp
  cpu/machine.cpp
  cpu/row_norms.cpp
  cpu/sheets.cpp
  cpu/slice_groups.cpp
  cpu/spreading.cpp
  cpu/stack_back.cpp
  cpu/stack_forward.cpp
  cpu/upright_kernel.cpp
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
  solvers/continuation.cpp
  solvers/detector_line.cpp
  solvers/fbp.cpp
  solvers/fbp_setup.cpp
  solvers/filter_taps.cpp
  solvers/orbit.cpp
  solvers/problem.cpp
  solvers/redundancy.cpp
  solvers/solve.cpp
  solvers/spectral_norm.cpp
  solvers/subsets.cpp
  solvers/tv.cpp
  solvers/view_weights.cpp
  splitting/conveyor.cpp
  splitting/cut.cpp
  splitting/exchange.cpp
  splitting/layers.cpp
  splitting/mapping.cpp
  splitting/pausing.cpp
  splitting/reach.cpp
  splitting/site.cpp
  splitting/team.cpp
  support/fourier.cpp
  support/host_memory.cpp
  support/last_error.cpp
  support/scratch.cpp)
target_link_libraries(raysum_core PUBLIC raysum_settings)

if(NOT RAYSUM_HAS_CUDA)
  target_sources(raysum_core PRIVATE backend/no_cuda.cpp)
endif()
