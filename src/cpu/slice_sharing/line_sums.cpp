#include "src/cpu/slice_sharing/line_sums.hpp"

#include <cmath>
#include <utility>
#include <vector>

#include "src/geometry/rays.hpp"

namespace raysum::detail::cpu {
namespace {

using LaneCounts = std::integer_sequence<int, 1, 4, 16, 32, kMaxLanes>;

// What a patch reads of this many lines stays in the L1 cache, and what a tile reads in the L2 cache.
constexpr int kLinesPerPass = 8;

struct Patch {
  alignas(64) PerOutput<double> a;
  PerOutput<double> b;
  Point middle;  // of the box around the points
  Point radius;
  PatchSums sums;
};

// Outputs beyond the tile repeat its last ones.
std::vector<Patch> patches_of(std::span<const Point> points, const Tile& tile) {
  std::vector<Patch> patches;
  for (int col = 0; col < tile.cols(); col += kPatchSide) {
    for (int row = 0; row < tile.rows(); row += kPatchSide) {
      Patch& patch = patches.emplace_back();
      for (int output = 0; output < kPatchSize; ++output) {
        const Index i = std::min(row + output / kPatchSide, tile.rows() - 1);
        const Point point = points[i * tile.cols() + std::min(col + output % kPatchSide, tile.cols() - 1)];
        patch.a[output] = point.a;
        patch.b[output] = point.b;
      }
      const auto a = std::ranges::minmax(patch.a);
      const auto b = std::ranges::minmax(patch.b);
      patch.middle = {(a.max + a.min) / 2, (b.max + b.min) / 2};
      patch.radius = {(a.max - a.min) / 2, (b.max - b.min) / 2};
      patch.sums = tile.patch(row, col);
    }
  }
  return patches;
}

bool misses(const Line& line, const Patch& patch) {
  const double middle = line.position(patch.middle.a, patch.middle.b);
  const double radius = std::abs(line.per_a) * patch.radius.a + std::abs(line.per_b) * patch.radius.b + line.reach;
  return middle + radius < 0 || middle - radius > line.size;
}

// Where the outputs of a patch meet a line.
struct alignas(64) Meeting {
  PerOutput<int> first;       // the first sample within reach
  PerOutput<float> distance;  // to that sample, in units of the reach
  const Line* line;
};

void meet(const Line& given, const Patch& patch, Meeting& meeting) {
  const Line line = given;
  const double per_sample = 1 / line.reach;
#pragma omp simd
  for (int output = 0; output < kPatchSize; ++output) {
    const double position = line.position(patch.a[output], patch.b[output]);
    const int first = first_sample(position, line.reach, line.size);
    meeting.first[output] = first;
    meeting.distance[output] = static_cast<float>((first - position) * per_sample);
  }
  meeting.line = &given;
}

template <class Taps>
void add_taps(const Meeting& meeting, Taps& taps) {
  const Line line = *meeting.line;
  const auto per_sample = static_cast<float>(1 / line.reach);
  const int count = most_samples(line.reach, line.size);
  for (int next = 0; next < count; ++next) {
    const float further = static_cast<float>(next) * per_sample;
    const PackedOffset start = line.start + next * line.stride;
    taps.add(
        [&](int output) {
          return if_below(meeting.first[output], line.size - next, hat(meeting.distance[output] + further));
        },
        [&](int output) { return start + meeting.first[output] * line.stride; });
  }
}

// Meetings and taps have a loop each, since the processor overlaps the iterations of short loops better.
template <int kWidth, int kLanes>
void sum_patch(const float* packed, std::span<const Line> lines, const Patch& patch) {
  std::array<Meeting, kLinesPerPass> meetings;
  std::size_t count = 0;
  for (const Line& line : lines) {
    if (!misses(line, patch)) meet(line, patch, meetings[count++]);
  }
  TapList<kWidth, kLanes, PackedOffset> taps(packed, patch.sums);
  for (const Meeting& meeting : std::span(meetings).first(count)) add_taps(meeting, taps);
  taps.flush();
}

template <int kLanes>
void sum_patches(InstructionSet instructions, const float* packed, std::span<const Line> lines,
                 std::span<const Patch> patches) {
  vectorised(instructions, [&](auto width) {
    const Blocks passes{std::ssize(lines), kLinesPerPass};
    for (Index pass = 0; pass < passes.count(); ++pass) {
      const std::span<const Line> some = lines.subspan(passes.first(pass), passes.size_of(pass));
      for (const Patch& patch : patches) sum_patch<width(), kLanes>(packed, some, patch);
    }
  });
}

template <int... kLanes>
constexpr auto listed(std::integer_sequence<int, kLanes...> /*counts*/) {
  return std::array{std::pair{kLanes, &sum_patches<kLanes>}...};
}

constexpr auto kKernels = listed(LaneCounts{});

}  // namespace

int lanes_for(Index slices, Index most, InstructionSet instructions) {
  // The sums of one output must leave some of the 16 portable registers free.
  if (instructions == InstructionSet::portable) most = std::min<Index>(most, kMaxLanes / 2);
  int chosen = 1;
  for (const auto& [lanes, kernel] : kKernels) {
    if (chosen < slices && lanes <= most) chosen = lanes;
  }
  return chosen;
}

void sum_lines(InstructionSet instructions, const float* packed, std::span<const Line> lines,
               std::span<const Point> points, Tile& tile) {
  for (const auto& [lanes, kernel] : kKernels) {
    if (lanes == tile.lanes()) kernel(instructions, packed, lines, patches_of(points, tile));
  }
}

}  // namespace raysum::detail::cpu
