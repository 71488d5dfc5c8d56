// The loop that both slice-sharing projections run. Each step stages a window of one packed line in shared memory and
// adds it to the block's tiles. Copies run `kStages - 1` stages ahead of the sums.
#pragma once

#include <cstddef>
#include <type_traits>

#include "cuda/families/slice_sharing/kernels.hpp"
#include "cuda/support/device_math.cuh"

namespace raysum::detail::gpu {

inline constexpr int kMaxWindow = 64;

/// What to stage for a step. Every element that a tile reads is written, so no NaN lingers from an earlier step.
struct Window {
  Index offset;  ///< Of element 0 from the source, in elements. It may lie outside.
  int stride;    ///< In elements.
  int count;     ///< At least the inputs of one tile.
  Range inside;  ///< The other elements are zeros.
};

/// The window of `count` elements from `first` on, of a line of `length` that starts at `line_offset`.
__device__ __forceinline__ Window window_of(Index line_offset, int stride, int length, double first, int count) {
  const int start = static_cast<int>(clamped(first, -double{kMaxWindow}, static_cast<double>(length)));
  return {line_offset + Index{start} * stride, stride, count, intersection({-start, length - start}, {0, count})};
}

/// A window across one plane of a packed volume of `size`. It holds only zeros unless the plane is `real`.
__device__ __forceinline__ Window window_of_plane(const int (&size)[2], int axis, int plane, bool real, double first,
                                                  int count) {
  return window_of(Index{plane} * (axis == 0 ? 1 : size[0]), axis == 0 ? size[0] : 1, real ? size[1 - axis] : 0, first,
                   count);
}

/// `split` for a position in a window. The mask lets the compiler fold constants into the loads' offsets.
__device__ __forceinline__ Floor split_in_window(float position) {
  const Floor result = split(position);
  return {result.whole & (kMaxWindow - 1), result.fraction};
}

template <class Place>
struct alignas(16) Step {
  Place place;  ///< Where the block's outputs lie in the window.
  Window window;
};

/// The note of an element, counted from where `window` points.
template <class Tiles>
__device__ __forceinline__ float4 note_of(const float* window, int element) {
  return *reinterpret_cast<const float4*>(window - Tiles::window_offset() + element * Tiles::kPitch + Tiles::kSlices);
}

/// `describe(i)` gives `Step<Place>` number i, in double and by one thread; it is also asked, up to the end of the last
/// stage, for steps past `steps`, which must be empty. `add(own_part(place), window)` adds a step to the lane's
/// tiles. `note(place, element)`, if given, is a `float4` to keep with each staged element, for `note_of` to read.
template <class Place, class Tiles, class Describe, class Add, class Note = std::nullptr_t>
__device__ __forceinline__ void run_steps(Tiles& tiles, const float* source, int steps, Describe describe, Add add,
                                          Note note = {}) {
  constexpr int kWindow = Tiles::kWindow;
  static_assert(kWindow <= kMaxWindow);
  constexpr int kStepBatch =
      lesser<int>(Tiles::kRingBytes / 2 / sizeof(Step<Place>) / 32 * 32, 128);  // described at once
  constexpr int kStageSteps = Tiles::kSteps;
  constexpr int kWindowWords = kWindow * Tiles::kPitch;
  constexpr int kStageWords = kStageSteps * kWindowWords;
  constexpr int kCopiers = kSharingThreads / kStageSteps;  // threads that copy one window
  constexpr int kParts = Tiles::kSlices / 4;               // copies that make one element
  constexpr int kAtOnce = kCopiers / kParts;

  Step<Place>* const ring = shared_memory<Step<Place>>();
  float* const buffers = shared_memory<float>() + Tiles::kRingBytes / 4;
  const int end = ceil_div(steps, kStageSteps) * kStageSteps;
  const int my_step = thread_index() / kCopiers;
  const int my_element = thread_index() % kCopiers / kParts;
  const int my_word = thread_index() % kParts * 4;
  const auto slot = [&](int step) { return ring + static_cast<unsigned>(step) % (2 * kStepBatch); };

  const auto describe_batch = [&](int first) {
    const int step = first + thread_index();
    if (thread_index() < kStepBatch && step < end) *slot(step) = describe(step);
  };
  const auto window_in = [&](int first) { return slot(first + my_step)->window; };
  const auto copy_stage = [&](int first, const Window& window, int buffer) {
    if (first < end) {
      const float* from = source + (window.offset + Index{my_element} * window.stride) * Tiles::kSlices + my_word;
      const Index jump = Index{window.stride} * (kAtOnce * Tiles::kSlices);
      float* const to = buffers + buffer * kStageWords + my_step * kWindowWords + Tiles::staged(my_element, my_word);
      const int count = window.count - my_element;
      const int begin = window.inside.begin - my_element;
      const auto length = static_cast<unsigned>(window.inside.size());
#pragma unroll
      for (int k = 0; k < kWindow; k += kAtOnce, from += jump) {
        const bool zeros = static_cast<unsigned>(k - begin) >= length;
        if (k + kAtOnce <= 2 * Tiles::kSide || k < count) copy_async(to + k * Tiles::kPitch, from, zeros);
      }
      if constexpr (!std::is_null_pointer_v<Note>) {
        static_assert(kCopiers >= kWindow);
        const int element = thread_index() % kCopiers;
        float* const padding =
            buffers + buffer * kStageWords + my_step * kWindowWords + element * Tiles::kPitch + Tiles::kSlices;
        if (element < window.count) *reinterpret_cast<float4*>(padding) = note(slot(first + my_step)->place, element);
      }
    }
    commit_copies();
  };

  describe_batch(0);
  __syncthreads();
#pragma unroll
  for (int stage = 0; stage < kStages - 1; ++stage)
    copy_stage(stage * kStageSteps, window_in(stage * kStageSteps), stage);
  int buffer = 0;
#pragma unroll 1
  for (int first = 0; first < end; first += kStageSteps) {
    // Shared memory is busy, so what is in the ring is read well before its use.
    const Step<Place>* const stage = slot(first);
    const int ahead = first + (kStages - 1) * kStageSteps;
    const bool mine_counts = stage[my_step].window.inside.size() > 0;
    auto next = Tiles::own_part(stage->place);
    const Window window = window_in(ahead);
    await_copies<kStages - 2>();
    Tiles::publish();
    const bool any_counts = __syncthreads_or(mine_counts) != 0;
    if (first % kStepBatch == 0) describe_batch(first + kStepBatch);
    copy_stage(ahead, window, buffer + kStages - 1 - (buffer > Tiles::kBuffers - kStages ? Tiles::kBuffers : 0));
    if (any_counts) {
      const float* const windows = buffers + buffer * kStageWords + Tiles::window_offset();
#pragma unroll
      for (int k = 0; k < kStageSteps; ++k) {
        const auto place = next;
        if (k + 1 < kStageSteps) next = Tiles::own_part(stage[k + 1].place);
        add(place, windows + k * kWindowWords);
      }
    } else {
      tiles.finish();
    }
    buffer = buffer == Tiles::kBuffers - 1 ? 0 : buffer + 1;
  }
  tiles.finish();
}

}  // namespace raysum::detail::gpu
