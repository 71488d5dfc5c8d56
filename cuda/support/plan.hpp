// Plans say which kernels run on which stream. They are pure: making one touches no device.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string_view>

#include "cuda/support/kernel.hpp"
#include "cuda/support/transform.hpp"
#include "src/backend/backend.hpp"

namespace raysum::detail::gpu {

inline constexpr int kDefaultStreams = 4;
inline constexpr int kMaxStreams = 8;
inline constexpr int kMaxEvents = 2 * kMaxStreams + 2;

/// The streams and events of one call, by number. A failure throws `Error`.
class Dispatcher {
 public:
  virtual ~Dispatcher() = default;

  template <class Arguments>
  void launch(int stream, const Kernel<Arguments>& kernel, LaunchShape shape, const Arguments& arguments) {
    launch_untyped(stream, kernel, shape, &arguments);
  }

  virtual void zero(int stream, void* data, std::size_t bytes) = 0;
  virtual void transform(int stream, const Transform& transform) = 0;
  virtual void record(int stream, int event) = 0;
  virtual void wait(int stream, int event) = 0;

 protected:
  virtual void launch_untyped(int stream, const KernelInfo& kernel, LaunchShape shape, const void* arguments) = 0;
};

struct Operands {
  Input input;
  Output output;
  bool accumulate = false;
  const std::byte* table = nullptr;  ///< `Plan::table` on the device, aligned to 256 bytes.
  std::byte* workspace = nullptr;    ///< `Needs::workspace_bytes` of any content, aligned likewise.
  std::byte* work_area = nullptr;    ///< For one of `Needs::transforms` at a time.
};

struct Needs {
  int streams = 1;
  std::size_t workspace_bytes = 0;
  TransformShape transforms{};
};

class Plan {
 public:
  virtual ~Plan() = default;

  /// What the kernels need to know of the geometry.
  [[nodiscard]] virtual std::span<const std::byte> table() const = 0;

  [[nodiscard]] virtual Needs needs(Index batch) const = 0;

  /// Issues the work on streams 0 to `Needs::streams - 1`. The caller forks them before and joins them after.
  virtual void enqueue(Dispatcher& dispatcher, const Operands& operands) const = 0;
};

/// Kernels with warpgroup instructions load on this compute capability alone.
inline constexpr int kWarpgroupCapability = 90;

struct DeviceLimits {
  int shared_bytes = 0;       ///< The most that a block may have.
  bool tensor_cores = false;  ///< Whether it has the half-precision products of compute capability 8.0.
  bool warpgroups = false;    ///< Whether it has `kWarpgroupCapability`.
};

/// A small call is bound by its launches, so it takes one stream and the kernels that need the fewest.
enum class Load { large, small, tiny };

struct PlanOptions {
  DeviceLimits device;
  Precision precision = Precision::fast;
  int streams = kDefaultStreams;  ///< At most; from 1 to `kMaxStreams`.
  std::string_view forced{};      ///< One of a family's `switches`, or empty. Holds where geometry and device allow it.
  Load load = Load::large;
  bool batched = false;  ///< See `is_batched`.

  /// The size that packed pieces of the arrays aim for. A workspace holds about four of them.
  Index piece_bytes = Index{256} << 20;
};

/// Writes a table on stream 0 through kernel arguments: unlike a copy from pageable memory, that never blocks, and
/// unlike pinned memory it needs no allocation that could wait for the device. `to` is aligned to 256 bytes.
void write_table(Dispatcher& dispatcher, std::span<const std::byte> table, std::byte* to);

}  // namespace raysum::detail::gpu
