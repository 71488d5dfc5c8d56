#include "cuda/backend/side_copies.hpp"

#include <memory>
#include <utility>

#include "cuda/backend/host_copy.hpp"

namespace raysum::detail::gpu {

std::function<void()> SideCopies::upload(const Input& host, float* device) {
  return after_hub(up_, [=, this](cudaStream_t stream) { copy_to_device(gpu_, stream, threads_, host, device); });
}

std::function<void()> SideCopies::download(const float* device, const Output& host) {
  return after_hub(down_, [=, this](cudaStream_t stream) { copy_to_host(gpu_, stream, threads_, device, host); });
}

// The copy's thread waits for the hub. A wait in its stream would hold up the rest of an earlier copy.
std::function<void()> SideCopies::after_hub(OwnedStream& stream, std::function<void(cudaStream_t)> copy) {
  const DeviceGuard guard = gpu_.enter();
  if (!stream) stream = make_stream(gpu_.api());
  const auto ready = std::make_shared<Event>(make_event(gpu_.api()));
  check({gpu_.api().record(ready->get(), hub_), "record an event"});
  return [this, ready, handle = stream.get(), copy = std::move(copy)] {
    const DeviceGuard guard_of_thread = gpu_.enter();
    Status status{gpu_.api().synchronize_event(ready->get()), "complete a stream's work"};
    status.keep_first(ready->reset());
    check(status);
    copy(handle);
  };
}

Status SideCopies::close() noexcept {
  if (!up_ && !down_) return {};
  const DeviceGuard guard = gpu_.enter();
  Status first;
  for (const OwnedStream* const stream : {&up_, &down_}) {
    if (*stream) first.keep_first({gpu_.api().synchronize_stream(stream->get()), "complete a stream's work"});
  }
  first.keep_first(up_.reset());
  first.keep_first(down_.reset());
  return first;
}

}  // namespace raysum::detail::gpu
