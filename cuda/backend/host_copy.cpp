// An array is cut into chunks of one pinned buffer each. A lane is a host thread with two buffers that takes every
// n-th chunk, and works on one buffer while the device copies the other.
#include "cuda/backend/host_copy.hpp"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include <algorithm>
#include <cstdint>
#include <future>
#include <optional>
#include <thread>
#include <utility>
#include <vector>

#include "src/support/interruption.hpp"

namespace raysum::detail::gpu {
namespace {

constexpr Index kMaxLanes = 8;
constexpr Index kLeastChunksPerLane = 2;
constexpr Index kLeastUncachedRun = 256;

// Calls `move(first element, offset, length)` for each run within a row of elements `begin` to `begin + count`.
template <class T, class Move>
void for_each_run(Strided<T> array, Index begin, Index count, Move move) {
  auto& shape = array.shape;
  if (array.stride[2] == shape[3] * array.stride[3]) shape[3] *= std::exchange(shape[2], 1);  // rows that follow on
  Index row = begin / shape[3];
  Index column = begin % shape[3];
  for (Index offset = 0; offset < count; ++row, column = 0) {
    const Index plane = row / shape[2];
    const Index length = std::min(shape[3] - column, count - offset);
    move(&array(plane / shape[1], plane % shape[1], row % shape[2], column), offset, length);
    offset += length;
  }
}

void copy_run(const float* from, Index from_stride, float* to, Index to_stride, Index length) {
  if (from_stride == 1 && to_stride == 1) {
    std::copy_n(from, length, to);
  } else {
    for (Index i = 0; i < length; ++i) to[i * to_stride] = from[i * from_stride];
  }
}

// For a large result. Stores that bypass the cache need not read what they replace, which doubles their rate.
void copy_past_cache(const float* from, float* to, Index length) {
  Index done = 0;
#ifdef __SSE2__
  for (; done < length && reinterpret_cast<std::uintptr_t>(to + done) % 16 != 0; ++done) to[done] = from[done];
  for (; done + 4 <= length; done += 4) _mm_stream_ps(to + done, _mm_loadu_ps(from + done));
#endif
  std::copy(from + done, from + length, to + done);
}

void end_copies_past_cache() {
#ifdef __SSE2__
  _mm_sfence();
#endif
}

class Lane {
 public:
  Lane(Gpu& gpu, cudaStream_t stream, Index size, Index lane, Index lanes)
      : gpu_(gpu), stream_(stream), size_(size), first_(lane * capacity(gpu)), step_(lanes * capacity(gpu)) {}

  // The buffers go back to the free list after this, and a failure may have left a copy in flight.
  ~Lane() {
    if (!ended_) gpu_.api().synchronize_stream(stream_);
  }

  static Index capacity(Gpu& gpu) { return static_cast<Index>(gpu.staging().buffer_bytes() / sizeof(float)); }

  void upload(const Input& host, float* device) {
    for (Index turn = 0; turn < turns(); ++turn) {
      float* const staged = buffer(turn).data();
      if (turn >= 2) await(turn - 2);
      for_each_run(host, begin(turn), count(turn), [&](const float* run, Index offset, Index length) {
        copy_run(run, host.stride[3], staged + offset, 1, length);
      });
      enqueue(turn, device + begin(turn), staged);
    }
    await(turns() - 1);
    ended_ = true;
  }

  void download(const float* device, const Output& host) {
    enqueue(0, buffer(0).data(), device + begin(0));
    for (Index turn = 0; turn < turns(); ++turn) {
      if (turn + 1 < turns()) enqueue(turn + 1, buffer(turn + 1).data(), device + begin(turn + 1));
      await(turn);
      const float* const staged = buffer(turn).data();
      for_each_run(host, begin(turn), count(turn), [&](float* run, Index offset, Index length) {
        if (turns() > 1 && host.stride[3] == 1 && length >= kLeastUncachedRun)
          return copy_past_cache(staged + offset, run, length);
        copy_run(staged + offset, 1, run, host.stride[3], length);
      });
      end_copies_past_cache();
    }
    ended_ = true;
  }

 private:
  [[nodiscard]] Index turns() const { return ceil_div(size_ - first_, step_); }
  [[nodiscard]] Index begin(Index turn) const { return first_ + turn * step_; }
  [[nodiscard]] Index count(Index turn) const { return std::min(capacity(gpu_), size_ - begin(turn)); }

  Staging::Loan& buffer(Index turn) {
    std::optional<Staging::Loan>& loan = buffers_[turn % 2];
    return loan ? *loan : loan.emplace(gpu_.staging());
  }

  void enqueue(Index turn, float* to, const float* from) {
    check({gpu_.api().copy(to, from, count(turn) * sizeof(float), stream_), "copy between host and device"});
    check({gpu_.api().record(buffer(turn).copied(), stream_), "record an event"});
  }

  void await(Index turn) { check({gpu_.api().synchronize_event(buffer(turn).copied()), "complete a copy"}); }

  Gpu& gpu_;
  cudaStream_t stream_;
  Index size_, first_, step_;  // in elements
  std::optional<Staging::Loan> buffers_[2];
  bool ended_ = false;
};

template <class Work>
void in_lanes(Gpu& gpu, cudaStream_t stream, int threads, Index size, Work work) {
  if (size == 0) return;
  const DeviceGuard guard = gpu.enter();
  Index lanes = std::clamp<Index>(size / (kLeastChunksPerLane * Lane::capacity(gpu)), 1, kMaxLanes);
  if (lanes > 1) {
    lanes = std::min<Index>(lanes, threads > 0 ? threads : std::max(std::thread::hardware_concurrency(), 1U));
    // Waiting spins, so let one thread wait for the kernels rather than all.
    check({gpu.api().synchronize_stream(stream), "complete a stream's work"});
  }
  Interruption first_failure({});
  const auto run = [&](Index index) {
    const DeviceGuard guard_of_thread = gpu.enter();
    Lane lane(gpu, stream, size, index, lanes);
    first_failure.attempt([&] { work(lane); });
  };
  // A future waits for its thread when it is dropped, and runs in `get` if no thread could be started.
  std::vector<std::future<void>> others;
  for (Index index = 1; index < lanes; ++index) {
    others.push_back(std::async(std::launch::async | std::launch::deferred, run, index));
  }
  run(0);
  for (std::future<void>& other : others) other.get();
  first_failure.check();
}

}  // namespace

void copy_to_device(Gpu& gpu, cudaStream_t stream, int threads, const Input& host, float* device) {
  in_lanes(gpu, stream, threads, host.size(), [&](Lane& lane) { lane.upload(host, device); });
}

void copy_to_host(Gpu& gpu, cudaStream_t stream, int threads, const float* device, const Output& host) {
  in_lanes(gpu, stream, threads, host.size(), [&](Lane& lane) { lane.download(device, host); });
}

}  // namespace raysum::detail::gpu
