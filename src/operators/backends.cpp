#include "src/operators/backends.hpp"

#include <tuple>
#include <utility>

#include "raysum/error.hpp"

namespace raysum::detail {

Backends::Backends(const ProjectorOptions& options) : options_(options), cpu_(own(make_cpu_backend(options))) {
  for (const Device device : options.devices) {
    if (device == Device::cpu()) {
      listed_.push_back(cpu_);
    } else {
      const bool is_repeat = cuda_.contains(device.index());
      listed_.push_back(is_repeat ? own(make_cuda_backend(options, device.index())) : for_gpu(device.index()).front());
    }
  }
  if (options.device.kind() == Device::Kind::cuda) for_host_arrays();
}

Backend* Backends::own(std::unique_ptr<Backend> backend) { return owned_.emplace_back(std::move(backend)).get(); }

std::span<Backend* const> Backends::for_host_arrays() {
  if (!listed_.empty()) return listed_;
  const Device device = options_.device;
  if (device.kind() == Device::Kind::cpu || why_no_gpu_ != nullptr) return {&cpu_, 1};
  try {
    return for_gpu(device.index() >= 0 ? device.index() : current_cuda_device());
  } catch (const Error& error) {
    // Any other failure may pass, and the CPU would hide it behind a hundredfold wait.
    if (device.kind() == Device::Kind::cuda || error.kind() != ErrorKind::device_unavailable) throw;
    auto reason = std::make_unique<const std::string>(error.what());
    const std::string* none = nullptr;
    if (why_no_gpu_.compare_exchange_strong(none, reason.get())) std::ignore = reason.release();
    return {&cpu_, 1};
  }
}

std::span<Backend* const> Backends::for_gpu(int index) {
  const std::scoped_lock lock(mutex_);
  auto found = cuda_.find(index);
  if (found == cuda_.end()) found = cuda_.emplace(index, own(make_cuda_backend(options_, index))).first;
  return {&found->second, 1};
}

std::string Backends::describe(const Geometry& geometry) {
  std::string all;
  for (const Backend* backend : for_host_arrays()) all += (all.empty() ? "" : "; ") + backend->describe(geometry);
  const std::string* reason = why_no_gpu_.load();
  return all + (reason != nullptr ? ". No GPU is used: " + *reason : "");
}

std::vector<Backend*> Backends::made_for_gpus() {
  const std::scoped_lock lock(mutex_);
  std::vector<Backend*> made;
  for (std::size_t k = 1; k < owned_.size(); ++k) made.push_back(owned_[k].get());
  return made;
}

}  // namespace raysum::detail
