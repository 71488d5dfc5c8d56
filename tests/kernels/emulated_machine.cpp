#include <cstring>
#include <new>

#include "tests/kernels/emulator.hpp"
#include "tests/kernels/host_transform.hpp"
#include "tests/kernels/machine.hpp"

namespace raysum::testing {

using namespace detail::gpu;

namespace {

class EmulatedDispatcher final : public Dispatcher {
  void zero(int /*stream*/, void* data, std::size_t bytes) override { std::memset(data, 0, bytes); }
  void transform(int /*stream*/, const Transform& transform) override { transform_on_host(transform); }
  void record(int /*stream*/, int /*event*/) override {}
  void wait(int /*stream*/, int /*event*/) override {}
  void launch_untyped(int /*stream*/, const KernelInfo& kernel, LaunchShape shape, const void* arguments) override {
    run_emulated(kernel, shape, arguments);
  }
};

}  // namespace

std::optional<DeviceLimits> machine_limits() { return DeviceLimits{227 << 10, true, true}; }

std::unique_ptr<Dispatcher> make_dispatcher() { return std::make_unique<EmulatedDispatcher>(); }

std::size_t prepare_transforms(TransformShape /*shape*/) { return kHostWorkBytes; }

std::shared_ptr<std::byte> allocate(std::size_t bytes) {
  constexpr std::align_val_t kAlignment{256};
  auto* const data = static_cast<std::byte*>(::operator new(bytes, kAlignment));
  std::memset(data, 0xFF, bytes);
  return {data, [](std::byte* memory) { ::operator delete(memory, kAlignment); }};
}

void copy_bytes(void* to, const void* from, std::size_t bytes) { std::memcpy(to, from, bytes); }

}  // namespace raysum::testing
