add_library(raysum_cuda_backend OBJECT
  ../runtime/cudart_api.cpp
  ../runtime/cufft_api.cpp
  ../runtime/gpu.cpp
  ../runtime/process_runtime.cpp
  ../runtime/runtime.cpp
  ../runtime/staging.cpp
  ../runtime/status.cpp
  ../runtime/transforms.cpp
  cuda_backend.cpp
  devices.cpp
  executor.cpp
  host_copy.cpp
  pitched.cpp
  side_copies.cpp
  stream_group.cpp)
target_link_libraries(raysum_cuda_backend PUBLIC raysum_settings CUDA::cudart_static ${CMAKE_DL_LIBS})

# cuFFT is looked for there too, after the loader's own folders.
set_source_files_properties(../runtime/cufft_api.cpp PROPERTIES
  COMPILE_DEFINITIONS RAYSUM_TOOLKIT_LIBRARIES="${CUDAToolkit_LIBRARY_DIR}")
