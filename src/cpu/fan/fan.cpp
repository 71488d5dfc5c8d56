// The fan family: 2D fan beams. Every weight is computed once and applied to a line of up to 32 lanes, one for each
// member of the batch. common/sheets.hpp explains the pillars and the strip.
#include <algorithm>
#include <cstring>
#include <optional>

#include "src/cpu/common/sheets.hpp"
#include "src/cpu/common/simd.hpp"
#include "src/cpu/families.hpp"
#include "src/geometry/ray_axes.hpp"

namespace raysum::detail::cpu {
namespace {

constexpr int kBrickSide = 64;
static_assert(kBrickSide <= kMaxLandings);

// The values of one voxel or one ray in all members, held in registers.
template <int kWidth, int kLanes>
class Lanes {
 public:
  Lanes() = default;
  explicit Lanes(const float* line) {
    each([&](Vector& own, int lane) { std::memcpy(&own, line + lane, sizeof own); });
  }

  void scale(float factor) {
    each([&](Vector& own, int /*lane*/) { own *= factor; });
  }

  void add(float weight, const float* line) {
    each([&](Vector& own, int lane) {
      Vector other;
      std::memcpy(&other, line + lane, sizeof other);
      own += weight * other;
    });
  }

  void add_to(float weight, float* line) {
    each([&](const Vector& own, int lane) {
      Vector other;
      std::memcpy(&other, line + lane, sizeof other);
      other += weight * own;
      std::memcpy(line + lane, &other, sizeof other);
    });
  }

 private:
  static constexpr int kFloats = std::min(kWidth, kLanes);
  using Vector = typename Register<kFloats>::Type;

  template <class Visit>
  void each(Visit visit) {
#pragma GCC unroll 8
    for (int i = 0; i < kLanes / kFloats; ++i) visit(vectors_[i], i * kFloats);
  }

  Vector vectors_[kLanes / kFloats] = {};
};

template <class Line>
void trace(const ConeRays& view, bool forward, const Pillars& pillars, const Strip& strip) {
  for (int col = strip.window.cols.begin; col < strip.window.cols.end; ++col) {
    const Ray ray = ray_at(view, 0, col);
    const auto weight = static_cast<float>(ray.weight);
    if (forward) {
      Line lefts;  // two sums, to halve the wait for each addition
      Line rights;
      for_each_crossing(ray, pillars, [&](int /*plane*/, const float* left, const float* right, float fraction) {
        lefts.add(1 - fraction, left);
        rights.add(fraction, right);
      });
      lefts.add_to(weight, strip.column(col));
      rights.add_to(weight, strip.column(col));
    } else {
      Line values(strip.column(col));
      values.scale(weight);
      for_each_crossing(ray, pillars, [&](int /*plane*/, float* left, float* right, float fraction) {
        values.add_to(1 - fraction, left);
        values.add_to(fraction, right);
      });
    }
  }
}

template <class Line>
void interpolate(const LandingCalculator& calculator, const Pillars& pillars, const Strip& strip) {
  for_each_landing(
      calculator, pillars, strip,
      [](float* pillar, const float* left, const float* right, float fraction, double /*row*/, double weight) {
        Line value;
        value.add(1 - fraction, left);
        value.add(fraction, right);
        value.add_to(static_cast<float>(weight), pillar);
      });
}

template <int kLanes>
void kernel(InstructionSet instructions, const Geometry& geometry, Operation operation, const Pillars& pillars,
            const Strip& strip) {
  vectorised(instructions, [&](auto width) {
    using Line = Lanes<width(), kLanes>;
    if (operation == Operation::interpolating) {
      interpolate<Line>(LandingCalculator(instructions, geometry, strip.view, {{0, 1}, strip.window.cols}), pillars,
                        strip);
    } else {
      trace<Line>(geometry.cone[strip.view], operation == Operation::forward, pillars, strip);
    }
  });
}

// A line holds one float for each lane, whatever the number of members, and has no zeros at its ends.
template <int kLanes>
constexpr SheetKernel kKernel{.pitch = [](Index /*members*/) { return Index{kLanes}; }, .project = kernel<kLanes>};

// The narrowest kernel that holds `members`, or else the widest.
SheetKernel kernel_for(Index members) {
  if (members <= 1) return kKernel<1>;
  return members <= 8 ? kKernel<8> : kKernel<32>;
}

Plan plan(const Geometry& geometry, Operation operation) {
  if (!is_projection(operation) || !geometry.planar || geometry.cone.empty()) return {};
  const std::optional<int> up = upright_axis(geometry);
  if (!up) return {};
  return [&geometry, up = *up, operation](const Machine& machine, const Input& input, const Output& output) {
    const Index batch = input.shape[0];
    const auto lanes = static_cast<int>(kernel_for(batch).pitch(batch));
    project_sheets(machine, geometry, up, operation, {{kBrickSide, kBrickSide, 1}, lanes}, kernel_for, input, output);
  };
}

}  // namespace

const Family kFan{.name = "fan", .plan = plan};

}  // namespace raysum::detail::cpu
