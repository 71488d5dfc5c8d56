#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <string_view>

#include "cuda/runtime/gpu.hpp"
#include "cuda/runtime/owners.hpp"
#include "cuda/runtime/transforms.hpp"
#include "cuda/support/plan.hpp"

namespace raysum::detail::gpu {

/// The streams and events of one back end, made as they are needed.
///
/// Stream 0 is the hub. Everything enters and leaves through it, and the others only work between a fork from it and
/// a join to it. So the hub's order is the order of all calls, and of their use of memory.
///
/// `hub` and `synchronize` may be called at any time; the rest by one thread at a time.
class StreamGroup final : public Dispatcher {
 public:
  /// A `borrowed` stream is the only one, and it is neither waited for nor destroyed.
  StreamGroup(Api& api, Transforms& transforms, bool synchronize_launches, cudaStream_t borrowed);
  ~StreamGroup() override { close(); }

  [[nodiscard]] cudaStream_t hub() const { return streams_[0].get(); }

  /// Orders later work on `then` after the work now in `first`.
  void order(cudaStream_t first, cudaStream_t then);

  /// Runs a plan between a fork and a join. After a failure, none of it is still in flight.
  void run(const Plan& plan, int streams, const Operands& operands);

  /// Waits for every stream, even after one has failed: their work still uses the caller's memory.
  Status synchronize() noexcept;

  /// Synchronizes, then destroys everything.
  Status close() noexcept;

  void zero(int stream, void* data, std::size_t bytes) override;
  void transform(int stream, const Transform& transform) override;
  void record(int stream, int event) override;
  void wait(int stream, int event) override;

 private:
  static constexpr int kLink =
      kMaxEvents;  // a wait binds to the latest record, so one event serves every fork and join

  void launch_untyped(int stream, const KernelInfo& kernel, LaunchShape shape, const void* arguments) override;
  [[nodiscard]] Status launch_on(cudaStream_t stream, const KernelInfo& kernel, LaunchShape shape,
                                 const void* arguments) const noexcept;
  void record_on(cudaStream_t stream, int event);
  void wait_on(cudaStream_t stream, int event);
  void grow(int streams);

  Api& api_;
  Transforms& transforms_;
  bool synchronize_launches_;
  bool is_borrowed_;
  std::array<OwnedStream, kMaxStreams> streams_;
  std::atomic<int> stream_count_ = 0;
  std::array<Event, kMaxEvents + 1> events_;
};

/// The value of an environment variable, or "".
std::string_view environment(const char* name);

StreamGroup make_streams(Gpu& gpu, cudaStream_t borrowed = nullptr);

[[nodiscard]] bool is_capturing(Api& api, const char* name, cudaStream_t stream);

/// Refuses a stream that is being captured into a graph, and leaves the capture valid.
void refuse_capture(Api& api, const char* name, cudaStream_t stream);

}  // namespace raysum::detail::gpu
