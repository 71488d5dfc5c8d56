# Sets RAYSUM_HAS_CUDA, and enables the language if it is true.
set(oldest_cuda 12.2)  # for Hopper's sparse products; kernel arguments over 4 KiB need 12.1

# A search that finds nothing usable stays out of the cache, so that the next run sees a newly installed toolkit.
function(raysum_has_usable_cuda result)
  set(${result} OFF PARENT_SCOPE)
  set(chosen "${CMAKE_CUDA_COMPILER}")
  if(NOT chosen)
    unset(CMAKE_CUDA_COMPILER CACHE)
  endif()
  include(CheckLanguage)
  check_language(CUDA)

  find_program(raysum_nvcc NAMES ${CMAKE_CUDA_COMPILER} $ENV{CUDACXX} nvcc NO_CACHE NO_CMAKE_SYSTEM_PATH)
  if(raysum_nvcc)
    execute_process(COMMAND ${raysum_nvcc} --version OUTPUT_VARIABLE banner ERROR_QUIET)
  endif()
  if("${banner}" MATCHES "release ([0-9.]+)" AND CMAKE_MATCH_1 VERSION_LESS oldest_cuda)
    message(WARNING "Raysum needs CUDA ${oldest_cuda} or later to use a GPU, but ${raysum_nvcc} is ${CMAKE_MATCH_1}.")
  elseif(CMAKE_CUDA_COMPILER)
    set(${result} ON PARENT_SCOPE)
    return()
  elseif(raysum_nvcc)
    message(WARNING "Raysum cannot use a GPU, since ${raysum_nvcc} fails to compile. -DRAYSUM_CUDA=ON shows why.")
  endif()
  if(NOT chosen)
    unset(CMAKE_CUDA_COMPILER CACHE)
  endif()
endfunction()

set(RAYSUM_HAS_CUDA OFF)
if(RAYSUM_CUDA STREQUAL "AUTO")
  raysum_has_usable_cuda(RAYSUM_HAS_CUDA)
elseif(RAYSUM_CUDA)
  set(RAYSUM_HAS_CUDA ON)
endif()

if(NOT RAYSUM_HAS_CUDA)
  message(STATUS "Raysum: no CUDA compiler is in use, so this build has the CPU back end alone")
  return()
endif()

# Machine code for 8.0 also runs on 8.6 and 8.9. Later cards compile the PTX.
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  set(CMAKE_CUDA_ARCHITECTURES 75-real 80-real 90 CACHE STRING "CUDA architectures")
endif()
set(CMAKE_CUDA_RUNTIME_LIBRARY Static)
enable_language(CUDA)
if(CMAKE_VERSION VERSION_LESS 3.25.2)  # which does not know that nvcc has C++20
  add_compile_options($<$<COMPILE_LANGUAGE:CUDA>:-std=c++20>)
endif()
find_package(CUDAToolkit ${oldest_cuda} REQUIRED)
message(STATUS "Raysum: CUDA ${CUDAToolkit_VERSION} back end for ${CMAKE_CUDA_ARCHITECTURES}")
