# The stream contract. These tests define `gpu::runtime()` themselves, to put a fake or a spy behind the seam.
set(own_runtime process_runtime)
set(backend_objects $<FILTER:$<TARGET_OBJECTS:raysum_cuda_backend>,EXCLUDE,${own_runtime}>)
set_source_files_properties(problem.cpp timeline.cpp PROPERTIES COMPILE_OPTIONS -O1)

add_library(raysum_contract_tests OBJECT contract_test.cpp prepare_test.cpp problem.cpp)
target_link_libraries(raysum_contract_tests PUBLIC raysum_oracle CUDA::cudart_static GTest::gtest)

# Without a GPU

add_executable(raysum_runtime_tests
  fake_cuda.cpp fake_cufft.cpp filter_test.cpp gradient_test.cpp prepare_failure_test.cpp process_test.cpp
  solver_test.cpp streaming_test.cpp subset_test.cpp timeline.cpp trace_test.cpp ${backend_objects})
target_link_libraries(raysum_runtime_tests PRIVATE
  raysum_contract_tests raysum_core raysum_cuda_plans raysum_emulated_kernels GTest::gtest_main)
gtest_discover_tests(raysum_runtime_tests TEST_PREFIX runtime. DISCOVERY_MODE PRE_TEST PROPERTIES TIMEOUT 300)

list(TRANSFORM raysum_parts REPLACE ".+" "$<TARGET_OBJECTS:\\0>" OUTPUT_VARIABLE library_objects)
add_test(NAME runtime.forbidden_calls
  COMMAND ${CMAKE_COMMAND} -DNM=${CMAKE_NM} "-DOBJECTS=${library_objects}"
          -P ${CMAKE_CURRENT_SOURCE_DIR}/forbidden_calls.cmake)

include(CheckCXXSourceRuns)
block()
  set(CMAKE_REQUIRED_FLAGS -fsanitize=thread)
  check_cxx_source_runs("int main() {}" RAYSUM_THREAD_SANITIZER_RUNS)
endblock()
if(RAYSUM_THREAD_SANITIZER_RUNS)
  # The back end is compiled again, instrumented, and as one unit to save time.
  get_target_property(backend_sources raysum_cuda_backend SOURCES)
  list(FILTER backend_sources EXCLUDE REGEX "${own_runtime}|cudart_api|cufft_api")
  add_library(raysum_instrumented OBJECT
    fake_cuda.cpp fake_cufft.cpp problem.cpp timeline.cpp ../kernels/host_transform.cpp ${backend_sources}
    ${PROJECT_SOURCE_DIR}/src/streaming/tiled_call.cpp ${PROJECT_SOURCE_DIR}/src/streaming/execution_target.cpp)
  set_target_properties(raysum_instrumented PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0 EXPORT_COMPILE_COMMANDS OFF)
  target_compile_options(raysum_instrumented PUBLIC -fsanitize=thread -g1)
  target_link_libraries(raysum_instrumented PUBLIC raysum_oracle CUDA::cudart_static -fsanitize=thread)

  add_executable(raysum_thread_tests
    threads_main.cpp "$<FILTER:$<TARGET_OBJECTS:raysum_core>,EXCLUDE,streaming/(tiled_call|execution_target)>")
  target_link_libraries(raysum_thread_tests PRIVATE
    raysum_instrumented raysum_cuda_plans raysum_cuda_kernels raysum_cuda_warpgroup)
  add_test(NAME runtime.thread_sanitizer COMMAND raysum_thread_tests)
else()
  message(STATUS "Raysum: ThreadSanitizer does not run here, so its test is left out")
endif()

# The shared library, beside the program's own CUDA runtime

add_executable(raysum_library_tests library_test.cpp)
target_link_libraries(raysum_library_tests PRIVATE
  raysum raysum_settings $<IF:$<TARGET_EXISTS:CUDA::cudart>,CUDA::cudart,CUDA::cudart_static> GTest::gtest ${CMAKE_DL_LIBS})
add_test(NAME runtime.no_gpu COMMAND raysum_library_tests --gtest_filter=NoGpu.*)

# On a GPU. Each process starts a context, so a CTest test runs many cases.

add_executable(raysum_runtime_gpu_tests gpu_rig.cu gpu_test.cpp)
target_link_libraries(raysum_runtime_gpu_tests PRIVATE raysum_contract_tests raysum_static)
find_path(RAYSUM_CUPTI_INCLUDE cupti.h
  HINTS ${CUDAToolkit_INCLUDE_DIRS} ${CUDAToolkit_LIBRARY_ROOT}/extras/CUPTI/include)
if(RAYSUM_CUPTI_INCLUDE AND TARGET CUDA::cupti)
  target_include_directories(raysum_runtime_gpu_tests SYSTEM PRIVATE ${RAYSUM_CUPTI_INCLUDE})
  target_compile_definitions(raysum_runtime_gpu_tests PRIVATE RAYSUM_HAS_CUPTI)
  target_link_libraries(raysum_runtime_gpu_tests PRIVATE CUDA::cupti)
endif()

add_test(NAME runtime.gpu.contract COMMAND raysum_runtime_gpu_tests --gtest_filter=-Exclusive*)
add_test(NAME runtime.gpu.exclusive COMMAND raysum_runtime_gpu_tests --gtest_filter=Exclusive*)
add_test(NAME runtime.gpu.default_queues COMMAND raysum_runtime_gpu_tests --gtest_filter=*CrowdedQueue*)
add_test(NAME runtime.gpu.process COMMAND raysum_library_tests --gtest_filter=Process.*)
set(alone runtime.gpu.exclusive runtime.gpu.default_queues runtime.gpu.process)
set_tests_properties(runtime.gpu.contract ${alone} PROPERTIES LABELS gpu SKIP_RETURN_CODE 77 TIMEOUT 180)
set_tests_properties(${alone} PROPERTIES LABELS "gpu;exclusive" RUN_SERIAL ON)
set_tests_properties(runtime.gpu.default_queues PROPERTIES ENVIRONMENT CUDA_DEVICE_MAX_CONNECTIONS=8)
