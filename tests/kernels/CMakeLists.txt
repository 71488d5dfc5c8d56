# Stands in for raysum_cuda_kernels and raysum_cuda_warpgroup.
file(GLOB_RECURSE includes RELATIVE ${PROJECT_SOURCE_DIR} CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/cuda/*.cu)
list(TRANSFORM includes REPLACE ".+" "#include \"\\0\"  // NOLINT(bugprone-suspicious-include)\n")
list(JOIN includes "" includes)
file(CONFIGURE OUTPUT kernel_sources.inc CONTENT "${includes}")
add_library(raysum_emulated_kernels STATIC emulated_kernels.cpp emulated_halves.cpp emulator.cpp host_transform.cpp)
target_include_directories(raysum_emulated_kernels BEFORE PRIVATE emulated ${CMAKE_CURRENT_BINARY_DIR})
target_compile_options(raysum_emulated_kernels PRIVATE -O2 -fno-strict-aliasing -fcf-protection=none -Wno-unknown-pragmas)
target_link_libraries(raysum_emulated_kernels PUBLIC raysum_settings)
if(CMAKE_CXX_FLAGS MATCHES "-fsanitize=thread" AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # The sanitizer's copy of the call stack cannot follow a jump between fibers. It still sees every access.
  target_compile_options(raysum_emulated_kernels PRIVATE --param=tsan-instrument-func-entry-exit=0)
endif()

# One set of tests, linked for the emulator and for the GPU.
add_library(raysum_kernel_cases OBJECT
  kernel_fixture.cpp cone_test.cpp fan_test.cpp filter_test.cpp footprint_norms_test.cpp footprint_test.cpp
  gradient_test.cpp parallel_test.cpp random_test.cpp step_test.cpp)
target_link_libraries(raysum_kernel_cases PUBLIC raysum_settings GTest::gtest_main)

add_executable(raysum_kernel_tests emulated_machine.cpp)
target_link_libraries(raysum_kernel_tests PRIVATE
  raysum_kernel_cases raysum_cuda_plans raysum_emulated_kernels raysum_oracle raysum_static)
gtest_discover_tests(raysum_kernel_tests TEST_PREFIX emulated. NO_PRETTY_VALUES DISCOVERY_MODE PRE_TEST)

add_executable(raysum_kernel_gpu_tests gpu_machine.cpp)
target_link_libraries(raysum_kernel_gpu_tests PRIVATE raysum_kernel_cases raysum_oracle raysum_static)
add_test(NAME gpu.kernels COMMAND raysum_kernel_gpu_tests)
set_tests_properties(gpu.kernels PROPERTIES LABELS gpu SKIP_REGULAR_EXPRESSION "no GPU\n.*PASSED  . 0 tests.\n.  SKIPPED")

# A benchmark that runs plans as these tests do.
add_executable(footprint_steps ${PROJECT_SOURCE_DIR}/benchmarks/footprint_steps.cpp)
target_link_libraries(footprint_steps PRIVATE raysum_static)
