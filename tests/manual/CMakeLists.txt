# A user's project, against an installed Raysum. EXAMPLES is the folder to which .ci/check_install writes those of docs/.
cmake_minimum_required(VERSION 3.25)
project(app LANGUAGES CXX)

add_executable(app main.cpp)
target_include_directories(app PRIVATE ${EXAMPLES})
include(${EXAMPLES}/building.1.cmake)
if(RAYSUM_HAS_CUDA)
  find_package(CUDAToolkit REQUIRED)
  target_link_libraries(app PRIVATE CUDA::cudart_static)
endif()

file(READ main.cpp source)
file(GLOB examples RELATIVE ${EXAMPLES} ${EXAMPLES}/*.cpp)
foreach(example IN LISTS examples)
  if(NOT source MATCHES "#include \"${example}\"")
    message(FATAL_ERROR "main.cpp lacks the example ${example}")
  endif()
endforeach()
