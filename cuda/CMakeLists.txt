# A new source file anywhere under cuda/ is found by itself. The parts are separate libraries, so that tests can replace
# the kernels by emulated ones and the runtime by a fake.
file(GLOB_RECURSE kernels CONFIGURE_DEPENDS *.cu)
file(GLOB_RECURSE warpgroup_kernels CONFIGURE_DEPENDS *warpgroup.cu)
list(REMOVE_ITEM kernels ${warpgroup_kernels})
file(GLOB_RECURSE plans CONFIGURE_DEPENDS *.cpp)
file(GLOB backend CONFIGURE_DEPENDS runtime/*.cpp backend/*.cpp)
list(REMOVE_ITEM plans ${backend})

add_library(raysum_cuda_kernels OBJECT ${kernels})
target_link_libraries(raysum_cuda_kernels PUBLIC raysum_settings CUDA::cudart_static)

# Their instructions exist in sm_90a alone, whatever the other kernels are built for.
add_library(raysum_cuda_warpgroup OBJECT ${warpgroup_kernels})
set_target_properties(raysum_cuda_warpgroup PROPERTIES CUDA_ARCHITECTURES OFF)
target_compile_options(raysum_cuda_warpgroup PRIVATE -gencode=arch=compute_90a,code=sm_90a)
target_link_libraries(raysum_cuda_warpgroup PUBLIC raysum_settings)

add_library(raysum_cuda_plans OBJECT ${plans})
target_link_libraries(raysum_cuda_plans PUBLIC raysum_settings)

add_library(raysum_cuda_backend OBJECT ${backend})
target_link_libraries(raysum_cuda_backend PUBLIC raysum_settings CUDA::cudart_static ${CMAKE_DL_LIBS})

# cuFFT is looked for there too, after the loader's own folders.
set_source_files_properties(runtime/cufft_api.cpp PROPERTIES
  COMPILE_DEFINITIONS RAYSUM_TOOLKIT_LIBRARIES="${CUDAToolkit_LIBRARY_DIR}")
