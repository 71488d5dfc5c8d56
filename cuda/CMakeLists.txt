# Three parts, so that tests can replace the kernels by emulated ones and the runtime by a fake.
add_subdirectory(kernels)   # raysum_cuda_kernels and raysum_cuda_warpgroup
add_subdirectory(dispatch)  # raysum_cuda_dispatch
add_subdirectory(backend)   # raysum_cuda_backend, with runtime/
