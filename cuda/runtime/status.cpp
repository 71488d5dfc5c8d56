#include "cuda/runtime/status.hpp"

#include "src/support/message.hpp"

namespace raysum::detail::gpu {
namespace {

struct Diagnosis {
  ErrorKind kind;
  const char* advice = "";
};

Diagnosis diagnose(cudaError_t code) {
  switch (code) {
    case cudaErrorMemoryAllocation:
      return {ErrorKind::out_of_memory};
    case cudaErrorAssert:
    case cudaErrorECCUncorrectable:
    case cudaErrorHardwareStackError:
    case cudaErrorIllegalAddress:
    case cudaErrorIllegalInstruction:
    case cudaErrorInvalidAddressSpace:
    case cudaErrorInvalidPc:
    case cudaErrorLaunchFailure:
    case cudaErrorLaunchTimeout:
    case cudaErrorMisalignedAddress:
      return {ErrorKind::restart_required,
              " A kernel of this process has faulted, and CUDA cannot recover: restart the process."};
    case cudaErrorInitializationError:
      return {ErrorKind::device_unavailable,
              " If this process was forked from one that had used CUDA, spawn it instead."};
    case cudaErrorInvalidDeviceFunction:
    case cudaErrorNoKernelImageForDevice:
      return {ErrorKind::device_unavailable, " Build Raysum again with this GPU in CMAKE_CUDA_ARCHITECTURES."};
    case cudaErrorUnsupportedPtxVersion:
      return {ErrorKind::device_unavailable,
              " The NVIDIA driver is too old to compile the kernels for this GPU. Update it, or build Raysum again "
              "with this GPU in CMAKE_CUDA_ARCHITECTURES."};
    case cudaErrorCallRequiresNewerDriver:
      return {ErrorKind::device_unavailable, " The NVIDIA driver is too old. Update it."};
    case cudaErrorDevicesUnavailable:
    case cudaErrorNotSupported:
      return {ErrorKind::device_unavailable};
    case cudaErrorInvalidResourceHandle:
      return {ErrorKind::device_failure, " Does the stream belong to the device that holds the arrays?"};
    default:
      return {ErrorKind::device_failure};
  }
}

}  // namespace

void raise(const Status& status) {
  const Diagnosis diagnosis = diagnose(status.code);
  throw Error(diagnosis.kind,
              text("CUDA failed to ", status.action, status.subject, ": ", cudaGetErrorString(status.code), " (",
                   cudaGetErrorName(status.code), ").", diagnosis.advice));
}

}  // namespace raysum::detail::gpu
