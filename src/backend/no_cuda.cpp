// Stands in for cuda/ in a build without a CUDA compiler.
#include "raysum/error.hpp"
#include "src/backend/backend.hpp"
#include "src/backend/pass_queue.hpp"

namespace raysum {
namespace {

[[noreturn]] void unavailable() {
  throw Error(ErrorKind::device_unavailable,
              "This build of Raysum has no CUDA back end. Build it again with the CUDA Toolkit's nvcc on PATH.");
}

}  // namespace

std::vector<GpuInfo> gpus() { return {}; }

void release_cached_memory() {}

namespace detail {

std::unique_ptr<Backend> make_cuda_backend(const ProjectorOptions& /*options*/, int /*device*/) { unavailable(); }

std::unique_ptr<PassQueue> make_cuda_pass_queue(const PrepareOptions& /*options*/, int /*device*/,
                                                const Stream* /*stream*/) {
  unavailable();
}

int current_cuda_device() { unavailable(); }

int cuda_device_of(const char* /*name*/, const Input& /*array*/) { unavailable(); }

}  // namespace detail
}  // namespace raysum
