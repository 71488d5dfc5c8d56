// The conservative resampling along one line, and its transpose, for one thread.
#pragma once

#include "cuda/support/device_math.cuh"

namespace raysum::detail::gpu::footprints {

constexpr int kEdgesAtOnce = 4;  // whose loads are in flight together

/// For an edge at `fraction` of its cell: the shares before the edge of that cell and of its two neighbours, where 1 is
/// taken from the first.
struct Shares {
  float previous, own, next;

  __device__ explicit Shares(float fraction) {
    const float bulge = 0.5F * fraction * (1 - fraction);
    next = -bulge * fraction;
    previous = bulge + next;
    own = fraction - previous - next;
  }
};

/// A position, counted from the cell `whole`.
struct Edge {
  int whole;
  float rest;

  [[nodiscard]] __device__ float after(const Edge& other) const {
    return fmaxf(static_cast<float>(whole - other.whole) + (rest - other.rest), 1e-6F);
  }
};

__device__ __forceinline__ Edge edge_at(double position) {
  constexpr double kFar = 1e9;
  const double bounded = clamped(position, -kFar, kFar);
  return {static_cast<int>(floor(bounded)), static_cast<float>(bounded - floor(bounded))};
}

/// Calls `use(i, mean)` for the `count` pixels that lie between `edge_of(i)` and `edge_of(i + 1)`, which rise with i.
/// The cells from 0 to `size` are `load(cell)`, and the others 0.
template <class Load, class EdgeOf, class Use>
__device__ __forceinline__ void take_means(int size, Load load, int count, EdgeOf edge_of, Use use) {
  const auto value = [&](int cell) {
    return static_cast<unsigned>(cell) < static_cast<unsigned>(size) ? load(cell) : 0.F;
  };
  struct Stop {
    Edge edge;
    int cell;
    float previous, own, next, part;
  };
  const auto stop_at = [&](int i) {
    const Edge edge = edge_of(i);
    const Floor at = split(edge.rest);
    const int cell = edge.whole + at.whole;
    const Shares shares(at.fraction);
    Stop stop{edge, cell, value(cell - 1), value(cell), value(cell + 1), 0};
    stop.part = shares.previous * stop.previous + shares.own * stop.own + shares.next * stop.next;
    return stop;
  };
  Stop before = stop_at(0);
  RAYSUM_NO_UNROLL
  for (int first = 0; first < count; first += kEdgesAtOnce) {
    Stop stops[kEdgesAtOnce];
#pragma unroll
    for (int i = 0; i < kEdgesAtOnce; ++i) stops[i] = stop_at(lesser(first + i + 1, count));
#pragma unroll
    for (int i = 0; i < kEdgesAtOnce; ++i) {
      const Stop& after = stops[i];
      const int cells = after.cell - before.cell;
      float sum = after.part - before.part;
      if (cells > 0) sum += before.own;
      if (cells > 1) sum += before.next;
      if (cells > 2) sum += after.previous;
      if (cells > 3) {
        RAYSUM_NO_UNROLL
        for (int cell = greater(before.cell + 2, 0); cell < lesser(after.cell - 1, size); ++cell) sum += load(cell);
      }
      if (first + i < count) use(first + i, sum * reciprocal(after.edge.after(before.edge)));
      before = after;
    }
  }
}

/// The transpose of `take_means`. It calls `store(value)` for each cell from 0 to `size`, in that order.
template <class Store>
class Spreader {
 public:
  __device__ Spreader(int size, Store store) : size_(size), store_(store) {}

  /// Whether later pixels can reach no cell.
  [[nodiscard]] __device__ bool is_past() const { return at_.whole > size_; }

  /// Pixel i of `count` is `weigh(i, load(i))`, and lies between `edge_of(i)` and `edge_of(i + 1)`. They begin where
  /// the last ones ended, if any.
  template <class EdgeOf, class Load, class Weigh>
  __device__ __forceinline__ void add(int count, EdgeOf edge_of, Load load, Weigh weigh) {
    float ahead[kEdgesAtOnce];
#pragma unroll
    for (int i = 0; i < kEdgesAtOnce; ++i) ahead[i] = load(lesser(i, count - 1));
    Edge before = edge_of(0);
    move_to(before);
    RAYSUM_NO_UNROLL
    for (int first = 0; first < count && !is_past(); first += kEdgesAtOnce) {
      float values[kEdgesAtOnce];
#pragma unroll
      for (int i = 0; i < kEdgesAtOnce; ++i) {
        const float value = weigh(first + i, ahead[i]);
        values[i] = first + i < count ? value : 0.F;
        ahead[i] = load(lesser(first + kEdgesAtOnce + i, count - 1));
      }
#pragma unroll
      for (int i = 0; i < kEdgesAtOnce; ++i) {
        const Edge after = edge_of(lesser(first + i + 1, count));
        change_density(values[i] * reciprocal(after.after(before)));
        move_to(after);
        before = after;
      }
    }
  }

  __device__ __forceinline__ void finish() {
    change_density(0);
    move_to({size_ + 1, 0});
  }

 private:
  __device__ __forceinline__ void change_density(float to) {
    const Shares shares(at_.fraction);
    previous_ += shares.previous * (density_ - to);
    own_ += shares.own * (density_ - to);
    next_ += shares.next * (density_ - to);
    density_ = to;
  }

  __device__ __forceinline__ void move_to(Edge edge) {
    const Floor to = split(edge.rest);
    RAYSUM_NO_UNROLL
    for (const int end = lesser(edge.whole + to.whole, size_ + 1); at_.whole < end; ++at_.whole) {
      if (at_.whole > 0) store_(previous_);
      previous_ = own_ + density_;
      own_ = next_;
      next_ = 0;
    }
    at_.fraction = to.fraction;
  }

  int size_;
  Store store_;
  Floor at_{-2, 0};  // the last edge; one that lies further from the cells reaches none of them either
  float previous_ = 0, own_ = 0, next_ = 0;  // the sums of the cells around it
  float density_ = 0;
};

}  // namespace raysum::detail::gpu::footprints
