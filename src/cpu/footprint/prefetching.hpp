// A core waits for only a dozen cache lines at a time, so a burst of prefetches stalls it as the loads would. The
// kernels therefore ask for a cache line or two in each turn of an inner loop.
#pragma once

#include <cstdint>

#include "src/cpu/footprint/image.hpp"

namespace raysum::detail::cpu::footprints {

/// Evenly spaced cache lines, to be brought into the second-level cache.
class PrefetchRun {
 public:
  /// `spacing` is in floats.
  PrefetchRun(const void* first, Index spacing)
      : address_(reinterpret_cast<std::uintptr_t>(first)), spacing_(spacing * sizeof(float)) {}

  void prefetch_next() {
    __builtin_prefetch(reinterpret_cast<const void*>(address_), 0, 2);
    address_ += spacing_;
  }

 private:
  std::uintptr_t address_, spacing_;  // not a pointer, since a run may go past the end of its array
};

/// Hands out the cache lines of a rectangle, in one image or in several, as runs along y.
class Prefetcher {
 public:
  Prefetcher() = default;

  /// The caller takes about `run_length` cache lines of each run.
  Prefetcher(const Image& image, Range y, Range z, int run_length, int images = 1, Index image_pitch = 0)
      : first_(image.line(y.begin)),
        pitch_(image.pitch()),
        image_pitch_(image_pitch),
        lines_(y.size()),
        run_length_(run_length),
        images_(images),
        along_{z.begin & -kLanes, z.end},
        z_(along_.begin) {}

  [[nodiscard]] bool is_done() const { return images_ == 0; }

  /// Once it is done, its runs ask for nothing new.
  PrefetchRun next_run() {
    if (is_done()) return {this, 0};
    const PrefetchRun run(first_ + y_ * pitch_ + z_, pitch_);
    z_ += kLanes;
    if (z_ < along_.end) return run;
    z_ = along_.begin;
    y_ += run_length_;
    if (y_ < lines_) return run;
    y_ = 0;
    if (--images_ > 0) first_ += image_pitch_;
    return run;
  }

 private:
  const float* first_ = nullptr;  // the rectangle's first line in the image at hand
  Index pitch_ = 0, image_pitch_ = 0;
  int lines_ = 0, run_length_ = 0;
  int images_ = 0;  // those that are left
  Range along_;
  int y_ = 0, z_ = 0;  // where the next run begins
};

}  // namespace raysum::detail::cpu::footprints
