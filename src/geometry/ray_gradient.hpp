// How <A x, g> changes as one ray moves, once for the host and the device. All in voxel coordinates.
#pragma once

#include <cstdint>

#include "src/geometry/cone_rays.hpp"
#include "src/geometry/rays.hpp"

namespace raysum::detail {

/// Sums over the rays (i, j) of a view, from which `view_gradient` makes the gradients for its vectors.
/// With P and D the gradients of a ray's term for its position and for its direction:
///
///   term        parallel beam                    cone beam
///   kMove       P                                P
///   kTurn       P, each plane p's part times p   D
///   kPerCol     j P                              (across - middle_across) D
///   kPerRow     i P                              i D
///   kPerDepth                                    (depth - 1) D
///   kScalar     the term itself                  the derivative for log(DetectorRow::turn), at a fixed radius
struct ViewSums {
  static constexpr int kMove = 0, kTurn = 3, kPerCol = 6, kPerRow = 9, kPerDepth = 12;  // (x, y, z) each
  static constexpr int kScalar = 15;
  static constexpr int kTerms = 16;

  double term[kTerms];
};

/// The zeros around each plane of a `PaddedBand`: a ray that just touches the grid has a slope on its outer side too.
inline constexpr int kBandBorder = 2;

/// Some planes of a volume, packed as [member][plane][line][element].
struct PaddedBand {
  const float* data;
  int members;
  Range planes;
  int plane_axis, element_axis;
  int all_planes, lines, elements;  ///< Of the grid.

  [[nodiscard]] RAYSUM_HD int line_axis() const { return 3 - plane_axis - element_axis; }
  [[nodiscard]] RAYSUM_HD int pitch() const { return elements + 2 * kBandBorder; }
  [[nodiscard]] RAYSUM_HD Index plane_size() const { return Index{lines + 2 * kBandBorder} * pitch(); }
};

/// A coordinate of a ray, which is `origin + p slope` in plane p.
struct Course {
  double origin, slope;

  /// A ray that stays within `tolerance` of voxel centres all through the grid is put on them.
  RAYSUM_HD Course(const Ray& ray, int axis, int planes, double tolerance)
      : origin(component(ray.origin, axis)), slope(component(ray.slope, axis)) {
    const double first = origin - std::rint(origin);
    const double last = first + (planes - 1) * (slope - std::rint(slope));
    if (std::fabs(first) > tolerance || std::fabs(last) > tolerance) return;
    origin = std::rint(origin);
    slope = std::rint(slope);
  }

  /// Where the value or a slope may not be 0. The margin keeps every read within the border.
  [[nodiscard]] RAYSUM_HD Range near(int size, Range planes) const {
    return planes.size() == 0 ? Range{} : steps_between(origin, slope, -1.5, size + 0.5, planes);
  }
};

/// Follows a course in fixed point, with 32 fractional bits.
class Stepper {
 public:
  /// After more steps, the drift could exceed `kNear`.
  static constexpr int kMaxSteps = 32;

  RAYSUM_HD Stepper(const Course& course, int plane)
      : bits_(static_cast<Index>((course.origin + plane * course.slope) * 0x1p32) + kNear),
        step_(static_cast<Index>(course.slope * 0x1p32)) {}

  RAYSUM_HD void advance() { bits_ += step_; }

  [[nodiscard]] RAYSUM_HD int voxel() const { return static_cast<int>(bits_ >> 32); }
  [[nodiscard]] RAYSUM_HD float fraction() const { return static_cast<float>(static_cast<int>(low() >> 8)) * 0x1p-24F; }
  [[nodiscard]] RAYSUM_HD bool is_on_centre() const { return low() <= 2 * kNear; }

 private:
  static constexpr std::uint32_t kNear = 64;  // 1.5e-8 voxels

  [[nodiscard]] RAYSUM_HD std::uint32_t low() const { return static_cast<std::uint32_t>(bits_); }

  Index bits_, step_;
};

struct Sample {
  float value, per_line, per_element;
};

/// Bilinear interpolation and its slopes. On a kink, a slope is the mean of those on either side.
RAYSUM_HD Sample sample_of(const float* plane, int pitch, const Stepper& line, const Stepper& element) {
  const float* const near = plane + (Index{line.voxel()} * pitch + element.voxel());
  const float* const far = near + pitch;
  float near_slope = near[1] - near[0];
  float far_slope = far[1] - far[0];
  const float on_near = near[0] + element.fraction() * near_slope;
  const float on_far = far[0] + element.fraction() * far_slope;
  float per_line = on_far - on_near;
  const float value = on_near + line.fraction() * per_line;
  if (line.is_on_centre()) {
    const float* const before = near - pitch;
    per_line = 0.5F * (on_far - (before[0] + element.fraction() * (before[1] - before[0])));
  }
  if (element.is_on_centre()) {
    near_slope = 0.5F * (near[1] - near[-1]);
    far_slope = 0.5F * (far[1] - far[-1]);
  }
  return {value, per_line, near_slope + line.fraction() * (far_slope - near_slope)};
}

/// Sums of the samples along a ray. A moment weighs each sample by the index of its plane.
struct RaySums {
  double value, per_line, per_element, line_moment, element_moment;
};

/// Adds `factor` times the samples of the planes `hit`, in short runs of float32.
/// Every ray counts from the band's first plane, so that the threads of a warp read one plane at a time.
RAYSUM_HD void add_samples(const PaddedBand& band, int member, const Course& lines, const Course& elements, Range hit,
                           double factor, RaySums& sums) {
  const int pitch = band.pitch();
  const Index plane_size = band.plane_size();
  const float* const corner = band.data + Index{kBandBorder} * pitch + kBandBorder;
  RAYSUM_NO_UNROLL
  for (int first = band.planes.begin; first < hit.end; first += Stepper::kMaxSteps) {
    const int end = lesser(first + Stepper::kMaxSteps, hit.end);
    if (end <= hit.begin) continue;
    Stepper line(lines, first);
    Stepper element(elements, first);
    const float* plane = corner + (Index{member} * band.planes.size() + (first - band.planes.begin)) * plane_size;
    Sample sum{};
    float line_tail = 0;  // sums of sums: they weigh plane p by end - p
    float element_tail = 0;
    for (int p = first; p < end; ++p, line.advance(), element.advance(), plane += plane_size) {
      if (p < hit.begin) continue;
      const Sample sample = sample_of(plane, pitch, line, element);
      sum.value += sample.value;
      sum.per_line += sample.per_line;
      sum.per_element += sample.per_element;
      line_tail += sum.per_line;
      element_tail += sum.per_element;
    }
    sums.value += factor * sum.value;
    sums.per_line += factor * sum.per_line;
    sums.per_element += factor * sum.per_element;
    sums.line_moment += factor * (static_cast<double>(end) * sum.per_line - line_tail);
    sums.element_moment += factor * (static_cast<double>(end) * sum.per_element - element_tail);
  }
}

/// A ray's part of <A x, g>; its gradient for the ray's position; and the same with plane p's part times p.
struct RayGradient {
  double value;
  double move[3], moment[3];
};

RAYSUM_HD void add_to_view(const ParallelRays& /*view*/, const Ray& /*ray*/, double i, double j, const RayGradient& own,
                           ViewSums& sums) {
  for (int axis = 0; axis < 3; ++axis) {
    sums.term[ViewSums::kMove + axis] += own.move[axis];
    sums.term[ViewSums::kTurn + axis] += own.moment[axis];
    sums.term[ViewSums::kPerCol + axis] += j * own.move[axis];
    sums.term[ViewSums::kPerRow + axis] += i * own.move[axis];
  }
  sums.term[ViewSums::kScalar] += own.value;
}

// With a the dominant axis, the ray meets plane p at source + direction (p - source_a) / direction_a.
// Its weight is the world length of direction / direction_a.
RAYSUM_HD void add_to_view(const ConeRays& view, const Ray& ray, double i, double j, const RayGradient& own,
                           ViewSums& sums) {
  const DetectorRow& row = view.row;
  const double across = row.across_of(j);
  const double depth = row.depth_of(j);
  const double per_plane = 1 / view.direction(across, depth, i, ray.axis);
  const double per_length = view.weight / ray.weight;
  const double arc = across - row.middle_across;
  // What `across` and `depth` gain with log(turn). The angle's sine is turn * arc.
  const double more_across = row.turn == 0 ? 0 : (j - row.middle) * (1 - (1 - depth) / row.radius) - arc;
  const double more_depth = -row.radius * row.turn * (j - row.middle) * row.turn * arc;
  for (int axis = 0; axis < 3; ++axis) {
    const double side = view.voxel[axis] * per_length;
    const double stretch = ray.slope[axis] * side * side - (axis == ray.axis ? 1 : 0);
    const double turn =
        (own.moment[axis] - component(view.source, ray.axis) * own.move[axis] + own.value * stretch) * per_plane;
    sums.term[ViewSums::kMove + axis] += own.move[axis];
    sums.term[ViewSums::kTurn + axis] += turn;
    sums.term[ViewSums::kPerCol + axis] += arc * turn;
    sums.term[ViewSums::kPerRow + axis] += i * turn;
    sums.term[ViewSums::kPerDepth + axis] += (depth - 1) * turn;
    sums.term[ViewSums::kScalar] += (more_across * view.u[axis] + more_depth * view.normal[axis]) * turn;
  }
}

/// Adds a band's part for ray (i, j), if the band's planes are those of its dominant axis.
/// The ray's pixel of g is `pixel[member * member_stride]`. `tolerance` is that of `Course`.
template <class View>
RAYSUM_HD void add_ray(const View& view, int i, int j, const PaddedBand& band, const float* pixel, Index member_stride,
                       double tolerance, ViewSums& sums) {
  const Ray ray = ray_at(view, i, j);
  if (ray.axis != band.plane_axis) return;
  const Course lines(ray, band.line_axis(), band.all_planes, tolerance);
  const Course elements(ray, band.element_axis, band.all_planes, tolerance);
  const Range hit = lines.near(band.lines, elements.near(band.elements, intersection(ray.planes, band.planes)));
  if (hit.size() == 0) return;
  RaySums along{};
  RAYSUM_NO_UNROLL
  for (int member = 0; member < band.members; ++member)
    add_samples(band, member, lines, elements, hit, ray.weight * pixel[member * member_stride], along);

  // A move along the dominant axis is one against the slope within the planes.
  const auto in_space = [&](int axis, double per_line, double per_element) {
    if (axis != ray.axis) return axis == band.element_axis ? per_element : per_line;
    return -component(ray.slope, band.line_axis()) * per_line - component(ray.slope, band.element_axis) * per_element;
  };
  RayGradient own{along.value, {}, {}};
  for (int axis = 0; axis < 3; ++axis) {
    own.move[axis] = in_space(axis, along.per_line, along.per_element);
    own.moment[axis] = in_space(axis, along.line_moment, along.element_moment);
  }
  add_to_view(view, ray, i, j, own, sums);
}

}  // namespace raysum::detail
