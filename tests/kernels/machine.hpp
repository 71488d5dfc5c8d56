// Where the kernel tests run: on the emulator in one executable, on a GPU in the other.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>

#include "cuda/support/plan.hpp"

namespace raysum::testing {

/// Empty where there is no GPU.
std::optional<detail::gpu::DeviceLimits> machine_limits();

/// Runs everything in the order of the calls.
std::unique_ptr<detail::gpu::Dispatcher> make_dispatcher();

/// Readies the transforms of a shape, and returns the bytes of their work area.
std::size_t prepare_transforms(detail::gpu::TransformShape shape);

/// Memory of exactly that size, so that a sanitizer sees a step outside it. It holds NaNs or counts as unwritten.
std::shared_ptr<std::byte> allocate(std::size_t bytes);

/// In either direction, after all earlier work.
void copy_bytes(void* to, const void* from, std::size_t bytes);

}  // namespace raysum::testing
