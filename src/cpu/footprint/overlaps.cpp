// Registers run along z, and a few of them walk down the target's lines together. Each of those lines begins in the
// source line in which the one before it ended. So it reads only the line in which it ends, and blends the two.
// Where a step is over 1, some also hold a whole source line in between. A second walk adds those.
#include "src/cpu/footprint/overlaps.hpp"

#include <cmath>
#include <cstdint>
#include <cstring>

#include "src/cpu/common/fixed_point.hpp"
#include "src/cpu/footprint/line_readers.hpp"

namespace raysum::detail::cpu::footprints {
namespace {

constexpr int kWalkLines = 128;
static_assert(kLongestStep < kGapLines && kLanes * kLongestStep + kLanes < kGap);

// The weights along y for up to `kWalkLines` lines of the target. Source lines are counted from `source`.
struct Walk {
  const float* source;  // the line in which the first target line begins
  Index source_pitch;
  int lines;
  int skips;
  float weight;
  alignas(64) int ends[kWalkLines];  // the line in which each ends
  alignas(64) float begin_weights[kWalkLines];
  alignas(64) float end_weights[kWalkLines];
  int skipping[kWalkLines];  // those that hold a whole line
};

template <bool kSkipsLines>
void plan_walk(const Image& source, const Cover& cover, Range y, Walk& walk) {
  // Positions are in fixed point, so that neighbours agree on the line in which their common edge lies.
  constexpr int kBits = FixedPointSteps::kBits;
  constexpr double kOne = FixedPointSteps::kOne;
  const double start = cover.start[0] + y.begin * cover.step;
  const double first = std::floor(start);
  const auto step = static_cast<std::int64_t>(cover.step * kOne);
  // Just under a whole number, the difference rounds to 1.
  const auto first_end = static_cast<std::int64_t>(lesser((start - first) * kOne, kOne - 1)) + step;
  const auto width = static_cast<float>(cover.step);
  const auto weight = static_cast<float>(cover.weight);
  walk.source = source.line(static_cast<Index>(first));
  walk.source_pitch = source.pitch();
  const int lines = y.size();
  walk.lines = lines;
  walk.weight = weight;
  alignas(64) int skipped[kWalkLines];
  for (int block = 0; block < lines; block += kLanes) {
#pragma omp simd
    for (int lane = 0; lane < kLanes; ++lane) {
      const std::int64_t end = first_end + block * step + lane * step;
      const auto line = static_cast<int>(end >> kBits);
      const float in_last = lesser(FixedPointSteps::fraction(static_cast<std::uint32_t>(end)), width);
      const int whole = kSkipsLines ? (line - static_cast<int>((end - step) >> kBits)) >> 1 : 0;
      skipped[block + lane] = whole;
      walk.ends[block + lane] = line;
      walk.end_weights[block + lane] = weight * in_last;
      walk.begin_weights[block + lane] = weight * (width - in_last - static_cast<float>(whole));
    }
  }
  int skips = 0;
  for (int line = 0; kSkipsLines && line < lines; ++line) {
    walk.skipping[skips] = line;
    skips += skipped[line];
  }
  walk.skips = skips;
}

// Adds `kCount` registers to each line of the target. The first covers the source from `start` on.
template <class Reader, int kCount>
void add_walk(const Walk& walk, double start, double step, float* target, Index pitch) {
  using Floats = typename Reader::Floats;
  constexpr int kWidth = sizeof(Floats) / sizeof(float);
  const float* const source = walk.source;
  const Index source_pitch = walk.source_pitch;
  Reader readers[kCount];
  Floats before[kCount];
#pragma GCC unroll 8
  for (int k = 0; k < kCount; ++k) {
    readers[k].aim(start + k * kWidth * step, step);
    readers[k].read(source, before[k]);
  }
  float* to = target;
  for (int line = 0, lines = walk.lines; line < lines; ++line, to += pitch) {
    const float* const from = source + walk.ends[line] * source_pitch;
    const float begin_weight = walk.begin_weights[line];
    const float end_weight = walk.end_weights[line];
#pragma GCC unroll 8
    for (int k = 0; k < kCount; ++k) {
      Floats sum;
      std::memcpy(&sum, to + k * kWidth, sizeof sum);
      sum += begin_weight * before[k];
      readers[k].read(from, before[k]);
      sum += end_weight * before[k];
      std::memcpy(to + k * kWidth, &sum, sizeof sum);
    }
  }
  if constexpr (Reader::kServesLongSteps) {
    const float weight = walk.weight;
    for (int skip = 0, skips = walk.skips; skip < skips; ++skip) {
      const int line = walk.skipping[skip];
      const float* const from = source + (walk.ends[line] - 1) * source_pitch;
      to = target + line * pitch;
#pragma GCC unroll 8
      for (int k = 0; k < kCount; ++k) {
        Floats sum;
        Floats whole;
        std::memcpy(&sum, to + k * kWidth, sizeof sum);
        readers[k].read(from, whole);
        sum += weight * whole;
        std::memcpy(to + k * kWidth, &sum, sizeof sum);
      }
    }
  }
}

// Calls `use` with `count` as a constant.
template <int kMost, class Use>
void with_count(int count, const Use& use) {
  if (count == kMost) return use(Width<kMost>{});
  if constexpr (kMost > 1) with_count<kMost - 1>(count, use);
}

// Every line of `target` overlaps the source, and so does every register along z.
template <class Reader>
void add_walks(const Image& source, const Cover& cover, const Target& target) {
  constexpr int kWidth = sizeof(typename Reader::Floats) / sizeof(float);
  for (int y = target.y.begin; y < target.y.end; y += kWalkLines) {
    Walk walk;
    plan_walk<Reader::kServesLongSteps>(source, cover, {y, lesser(y + kWalkLines, target.y.end)}, walk);
    for (int z = target.z.begin; z < target.z.end; z += Reader::kAtOnce * kWidth) {
      with_count<Reader::kAtOnce>(lesser(ceil_div(target.z.end - z, kWidth), Reader::kAtOnce), [&](auto count) {
        add_walk<Reader, count()>(walk, cover.start[1] + z * cover.step, cover.step,
                                  target.first + (y - target.y.begin) * target.pitch + (z - target.z.begin),
                                  target.pitch);
      });
    }
  }
}

// Takes the first reader that serves the step, or else the last.
template <class Reader, class... Slower>
void add_with(const Image& source, const Cover& cover, const Target& target) {
  if constexpr (sizeof...(Slower) > 0) {
    if (!Reader::serves(cover.step)) return add_with<Slower...>(source, cover, target);
  }
  add_walks<Reader>(source, cover, target);
}

template <int kWidth>
void add_with_fastest(const Image& source, const Cover& cover, const Target& target) {
  using Single = PickingReader<kWidth, Window::single>;
  using Shifted = PickingReader<kWidth, Window::shifted>;
  static_assert(4 * kLongestStep - 3 <= 3 && 8 * kLongestStep - 7 <= 5, "The last readers must serve every step.");
  if constexpr (kWidth == 4) add_with<ShiftingReader<4, 3>, ShiftingReader<4, 4>>(source, cover, target);
  if constexpr (kWidth == 8)
    add_with<Single, Shifted, ShiftingReader<8, 4>, ShiftingReader<8, 6>>(source, cover, target);
  if constexpr (kWidth == 16) add_with<Single, Shifted, PickingReader<16, Window::pair>>(source, cover, target);
}

// Those of `targets` that overlap the source along y (k = 0) or z (k = 1).
Range overlapping(const Image& source, const Cover& cover, int k, Range targets) {
  const double per_step = 1 / cover.step;
  const auto bounded = [&](double i) { return static_cast<int>(clamped<double>(i, targets.begin, targets.end)); };
  return {bounded(std::floor(-cover.start[k] * per_step)),
          bounded(std::ceil((source.size[k] - cover.start[k]) * per_step))};
}

}  // namespace

bool add_overlaps(InstructionSet instructions, const Image& source, const Cover& cover, const Target& target) {
  bool overlaps = false;
  vectorised(instructions, [&](auto width) {
    const Range y = overlapping(source, cover, 0, target.y);
    Range z = overlapping(source, cover, 1, target.z);
    if (y.size() == 0 || z.size() == 0) return;
    overlaps = true;
    z.begin &= -width();
    float* const first = target.first + (y.begin - target.y.begin) * target.pitch + (z.begin - target.z.begin);
    add_with_fastest<width()>(source, cover, {first, target.pitch, y, z});
  });
  return overlaps;
}

}  // namespace raysum::detail::cpu::footprints
