# Everything that needs no CUDA. A new source file anywhere under src/ is found by itself.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
if(RAYSUM_HAS_CUDA)
  list(REMOVE_ITEM sources ${CMAKE_CURRENT_SOURCE_DIR}/backend/no_cuda.cpp)
endif()
add_library(raysum_core OBJECT ${sources})
target_link_libraries(raysum_core PUBLIC raysum_settings)

# The CPU kernels' loops vectorise only if the compiler may compute both sides of a choice.
# The simd pragmas need no OpenMP runtime.
file(GLOB_RECURSE cpu_sources CONFIGURE_DEPENDS cpu/*.cpp)
set(cpu_options -fopenmp-simd -fno-trapping-math -fno-math-errno -ffp-contract=fast)
set_source_files_properties(${cpu_sources} PROPERTIES COMPILE_OPTIONS "${cpu_options}")
