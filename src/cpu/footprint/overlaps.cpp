// Registers run along z, and a few of them walk down the target's lines together. Each of those lines begins in the
// source line in which the one before it ended. So it reads only the line in which it ends, and blends the two.
// Where a step is under 1, some lie within one source line and read none. Where it is over 1, some also hold a whole
// source line in between.
#include "src/cpu/footprint/overlaps.hpp"

#include <cmath>
#include <cstdint>
#include <cstring>

#include "src/cpu/common/fixed_point.hpp"
#include "src/cpu/footprint/line_readers.hpp"
#include "src/cpu/footprint/load_once.hpp"

namespace raysum::detail::cpu::footprints {
namespace {

constexpr int kWalkLines = 128;
static_assert(kLongestStep < kGapLines && kLanes * kLongestStep + kLanes < kGap);

constexpr int kBits = FixedPointSteps::kBits;

// The weights along y for up to `kWalkLines` lines of the target.
struct Walk {
  const float* source;  // the line in which the first target line begins
  Index source_pitch;
  int lines;
  std::int64_t step;
  float whole_weight;                 // of a source line that lies within a target line
  float inner_weight;                 // of one that a target line lies within
  alignas(64) int edges[kWalkLines];  // between source lines, within each target line: 0, 1 or 2
  alignas(64) float begin_weights[kWalkLines];
  alignas(64) float end_weights[kWalkLines];
};

// Positions are in fixed point, so that neighbours agree on the line in which their common edge lies.
template <bool kReadsMeans>
void plan_walk(const Image& source, const Cover& cover, Range y, Walk& walk) {
  const std::int64_t start = to_fixed(cover.start[0] + y.begin * cover.step);
  walk.source = source.line(start >> kBits);
  walk.source_pitch = source.pitch();
  const int lines = y.size();
  walk.lines = lines;
  walk.step = to_fixed(cover.step);
  const double scale = kReadsMeans ? cover.weight * cover.step : cover.weight;
  const auto weight = static_cast<float>(scale);
  walk.whole_weight = weight;
  walk.inner_weight = static_cast<float>(scale * cover.step);
  const auto rest = static_cast<std::uint32_t>(walk.step);
  const auto whole = static_cast<int>(walk.step >> kBits);
  for (int block = 0; block < lines; block += kLanes) {
#pragma omp simd
    for (int lane = 0; lane < kLanes; ++lane) {
      const std::uint32_t begin = static_cast<std::uint32_t>(start) + block * rest + lane * rest;
      walk.edges[block + lane] = whole + (begin + rest < begin ? 1 : 0);
      walk.begin_weights[block + lane] = weight * (1 - FixedPointSteps::fraction(begin));
      walk.end_weights[block + lane] = weight * FixedPointSteps::fraction(begin + rest);
    }
  }
}

// Adds `kCount` registers to each line of the target. The first covers the source from `start` on.
template <class Reader, int kCount>
void add_walk(const Walk& walk, double start, float* target, Index pitch, PrefetchRun ahead) {
  using Floats = typename Reader::Floats;
  constexpr int kWidth = sizeof(Floats) / sizeof(float);
  const float* from = walk.source;
  const Index source_pitch = walk.source_pitch;
  const std::int64_t step = walk.step;
  Reader readers[kCount];
  Floats before[kCount];
  Floats window{};
  const std::int64_t first = to_fixed(start);
#pragma GCC unroll 8
  for (int k = 0; k < kCount; ++k) {
    readers[k].aim(first + k * kWidth * step, step);
    readers[k].read(from, k == 0, window, before[k]);
  }
  for (Index line = 0, lines = walk.lines; line < lines; ++line, target += pitch) {
    ahead.prefetch_next();
    if (Reader::kServesShortSteps && walk.edges[line] == 0) {
      const float weight = walk.inner_weight;
#pragma GCC unroll 8
      for (int k = 0; k < kCount; ++k) {
        Floats sum;
        load_once(target + k * kWidth, sum);
        sum += weight * before[k];
        std::memcpy(target + k * kWidth, &sum, sizeof sum);
      }
      continue;
    }
    Floats sums[kCount];
#pragma GCC unroll 8
    for (int k = 0; k < kCount; ++k) {
      std::memcpy(&sums[k], target + k * kWidth, sizeof(Floats));
      sums[k] += walk.begin_weights[line] * before[k];
    }
    const auto add_next_line = [&](float weight, bool is_last) {
      from += source_pitch;
#pragma GCC unroll 8
      for (int k = 0; k < kCount; ++k) {
        readers[k].read(from, k == 0, window, before[k]);
        sums[k] += weight * before[k];
        if (is_last) std::memcpy(target + k * kWidth, &sums[k], sizeof(Floats));
      }
    };
    if (Reader::kServesLongSteps && walk.edges[line] == 2) add_next_line(walk.whole_weight, false);
    add_next_line(walk.end_weights[line], true);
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
void add_walks(const Image& source, const Cover& cover, const Target& target, PrefetchRun ahead) {
  constexpr int kWidth = sizeof(typename Reader::Floats) / sizeof(float);
  for (int y = target.y.begin; y < target.y.end; y += kWalkLines) {
    Walk walk;
    plan_walk<Reader::kGivesMeans>(source, cover, {y, lesser(y + kWalkLines, target.y.end)}, walk);
    for (int z = target.z.begin; z < target.z.end; z += Reader::kAtOnce * kWidth) {
      with_count<Reader::kAtOnce>(lesser(ceil_div(target.z.end - z, kWidth), Reader::kAtOnce), [&](auto count) {
        add_walk<Reader, count()>(walk, cover.start[1] + z * cover.step,
                                  target.first + (y - target.y.begin) * target.pitch + (z - target.z.begin),
                                  target.pitch, ahead);
      });
    }
  }
}

// Takes the first reader that serves the step, or else the last.
template <class Reader, class... Slower>
void add_with(const Image& source, const Cover& cover, const Target& target, PrefetchRun ahead) {
  if constexpr (sizeof...(Slower) > 0) {
    if (!Reader::serves(cover.step)) return add_with<Slower...>(source, cover, target, ahead);
  }
  add_walks<Reader>(source, cover, target, ahead);
}

template <int kWidth>
void add_with_fastest(const Image& source, const Cover& cover, const Target& target, PrefetchRun ahead) {
  static_assert(4 * kLongestStep - 3 <= 3 && 8 * kLongestStep - 7 <= 5, "The last readers must serve every step.");
  if constexpr (kWidth == 4) add_with<ShiftingReader<4, 3>, ShiftingReader<4, 4>>(source, cover, target, ahead);
  if constexpr (kWidth == 8)
    add_with<PickingReader<1>, PickingReader<2>, ShiftingReader<8, 4>, ShiftingReader<8, 6>>(source, cover, target,
                                                                                             ahead);
  if constexpr (kWidth == 16) add_with<PairReader<false>, PairReader<true>>(source, cover, target, ahead);
}

// Those of `targets` that overlap the source along y (k = 0) or z (k = 1).
Range overlapping(const Image& source, const Cover& cover, int k, Range targets) {
  // Mostly all do, which needs no division.
  const double first_end = cover.start[k] + (targets.begin + 1) * cover.step;
  const double last_begin = cover.start[k] + (targets.end - 1) * cover.step;
  if (first_end > 0 && last_begin < source.size[k]) return targets;
  const double per_step = 1 / cover.step;
  const auto bounded = [&](double i) { return static_cast<int>(clamped<double>(i, targets.begin, targets.end)); };
  return {bounded(std::floor(-cover.start[k] * per_step)),
          bounded(std::ceil((source.size[k] - cover.start[k]) * per_step))};
}

}  // namespace

bool add_overlaps(InstructionSet instructions, const Image& source, const Cover& cover, const Target& target,
                  PrefetchRun ahead) {
  bool overlaps = false;
  vectorised(instructions, [&](auto width) {
    const Range y = overlapping(source, cover, 0, target.y);
    Range z = overlapping(source, cover, 1, target.z);
    if (y.size() == 0 || z.size() == 0) return;
    overlaps = true;
    z.begin &= -width();
    float* const first = target.first + (y.begin - target.y.begin) * target.pitch + (z.begin - target.z.begin);
    add_with_fastest<width()>(source, cover, {first, target.pitch, y, z}, ahead);
  });
  return overlaps;
}

}  // namespace raysum::detail::cpu::footprints
