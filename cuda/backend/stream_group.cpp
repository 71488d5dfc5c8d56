#include "cuda/backend/stream_group.hpp"

#include <cstdlib>

#include "src/support/message.hpp"

namespace raysum::detail::gpu {

StreamGroup::StreamGroup(Api& api, Transforms& transforms, bool synchronize_launches, cudaStream_t borrowed)
    : api_(api),
      transforms_(transforms),
      synchronize_launches_(synchronize_launches),
      is_borrowed_(borrowed != nullptr) {
  if (is_borrowed_) streams_[0] = OwnedStream(borrowed, {nullptr});
  grow(1);
}

void StreamGroup::grow(int streams) {
  if (is_borrowed_) return;
  for (; stream_count_ < streams; ++stream_count_) streams_.at(stream_count_) = make_stream(api_);
}

void StreamGroup::order(cudaStream_t first, cudaStream_t then) {
  record_on(first, kLink);
  wait_on(then, kLink);
}

void StreamGroup::run(const Plan& plan, int streams, const Operands& operands) {
  grow(streams);
  try {
    if (streams > 1) record(0, kLink);
    for (int stream = 1; stream < streams; ++stream) wait(stream, kLink);
    plan.enqueue(*this, operands);
    for (int stream = 1; stream < streams; ++stream) order(streams_[stream].get(), hub());
  } catch (...) {
    synchronize();  // in place of the join
    throw;
  }
}

Status StreamGroup::synchronize() noexcept {
  Status first;
  for (int stream = 0; stream < stream_count_; ++stream) {
    first.keep_first({api_.synchronize_stream(streams_[stream].get()), "complete a stream's work"});
  }
  return first;
}

Status StreamGroup::close() noexcept {
  Status first = synchronize();
  stream_count_ = 0;
  for (Event& event : events_) first.keep_first(event.reset());
  for (OwnedStream& stream : streams_) first.keep_first(stream.reset());
  return first;
}

void StreamGroup::zero(int stream, void* data, std::size_t bytes) {
  if (bytes > 0) check({api_.zero(data, bytes, streams_.at(stream).get()), "clear device memory"});
}

void StreamGroup::transform(int stream, const Transform& transform) {
  cudaStream_t handle = streams_.at(stream).get();
  transforms_.run(transform, handle);
  if (synchronize_launches_) check({api_.synchronize_stream(handle), "run a transform"});
}

void StreamGroup::record(int stream, int event) { record_on(streams_.at(stream).get(), event); }

void StreamGroup::wait(int stream, int event) { wait_on(streams_.at(stream).get(), event); }

void StreamGroup::record_on(cudaStream_t stream, int event) {
  Event& slot = events_.at(event);
  if (!slot) slot = make_event(api_);
  check({api_.record(slot.get(), stream), "record an event"});
}

// As in CUDA, an event that was never recorded holds nothing back.
void StreamGroup::wait_on(cudaStream_t stream, int event) {
  if (const Event& slot = events_.at(event)) check({api_.wait(stream, slot.get()), "wait for an event"});
}

void StreamGroup::launch_untyped(int stream, const KernelInfo& kernel, LaunchShape shape, const void* arguments) {
  if (shape.blocks > 0) check(launch_on(streams_.at(stream).get(), kernel, shape, arguments));
}

// The one launcher. A refused launch shows only here: synchronizing its stream would succeed.
Status StreamGroup::launch_on(cudaStream_t stream, const KernelInfo& kernel, LaunchShape shape,
                              const void* arguments) const noexcept {
  Status status{api_.launch(kernel, shape, arguments, stream), "launch the kernel ", kernel.name};
  if (synchronize_launches_) status.keep_first({api_.synchronize_stream(stream), "run the kernel ", kernel.name});
  return status;
}

std::string_view environment(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): nothing here sets any
  return value != nullptr ? value : "";
}

StreamGroup make_streams(Gpu& gpu, cudaStream_t borrowed) {
  const DeviceGuard guard = gpu.enter();
  const bool synchronize_launches = environment("RAYSUM_SYNC_LAUNCHES") == "1" &&
                                    (borrowed == nullptr || !is_capturing(gpu.api(), "stream", borrowed));
  return {gpu.api(), gpu.transforms(), synchronize_launches, borrowed};
}

bool is_capturing(Api& api, const char* name, cudaStream_t stream) {
  bool capturing = false;
  check({api.is_capturing(stream, &capturing), "query ", name});
  return capturing;
}

void refuse_capture(Api& api, const char* name, cudaStream_t stream) {
  if (is_capturing(api, name, stream))
    refuse_argument(name, "is being captured into a CUDA graph, but this call waits. A Projector can be captured.");
}

}  // namespace raysum::detail::gpu
