// The natural grid of a scan, from its vectors alone.
//
// The axis is the line that keeps its place on the detector while the views turn. Each detector is brought to that
// line, at the scale that it has there. The grid holds the cylinder that these detectors sweep out; for a scan without
// such an axis, the ball.
#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <optional>
#include <vector>

#include "raysum/grid.hpp"
#include "src/geometry/checks.hpp"
#include "src/geometry/view.hpp"
#include "src/support/notation.hpp"

namespace raysum {

using namespace detail;

namespace {

constexpr std::array<Vec3, 3> kGridAxes = {{{0, 0, 1}, {0, 1, 0}, {1, 0, 0}}};  // in array order

constexpr double kNegligible = 1e-12;      // as a variance of unit vectors
constexpr double kMaxWobble = 0.05;        // likewise: an axis may wander by about 13 degrees in the views
constexpr double kMaxAlongAxis = 0.99;     // the cosine between the rays and an axis
constexpr double kBetterThanOrigin = 100;  // in variance, for an axis to be taken to miss the origin

// A sum of covariance matrices of unit vectors.
class Spread {
 public:
  // Also takes the mean out of `vectors`.
  void add(std::vector<Vec3>& vectors) {
    const auto count = static_cast<double>(vectors.size());
    Vec3 mean;
    for (const Vec3 vector : vectors) mean = mean + vector / count;
    for (Vec3& vector : vectors) {
      vector = vector - mean;
      x_ = x_ + vector.x / count * vector;
      y_ = y_ + vector.y / count * vector;
      z_ = z_ + vector.z / count * vector;
    }
  }

  [[nodiscard]] Vec3 times(Vec3 vector) const { return {dot(x_, vector), dot(y_, vector), dot(z_, vector)}; }
  [[nodiscard]] double along(Vec3 direction) const { return dot(direction, times(direction)); }

  // The inverse of `times`, damped so that it exists.
  [[nodiscard]] Vec3 damped_inverse(Vec3 vector) const {
    const double damping = 1e-6 * (x_.x + y_.y + z_.z) + kNegligible;
    const Vec3 a = x_ + Vec3{damping, 0, 0};
    const Vec3 b = y_ + Vec3{0, damping, 0};
    const Vec3 c = z_ + Vec3{0, 0, damping};
    return (vector.x * cross(b, c) + vector.y * cross(c, a) + vector.z * cross(a, b)) / dot(a, cross(b, c));
  }

 private:
  Vec3 x_, y_, z_;
};

// The direction that changes least as the views see it. A grid axis wins if it is nearly as steady.
std::optional<Vec3> axis_direction(const std::vector<View>& views) {
  std::array<std::vector<Vec3>, 3> frames;
  for (const View& view : views) {
    frames[0].push_back(view.middle_ray());
    frames[1].push_back(unit(view.u));
    frames[2].push_back(unit(view.v));
  }
  Spread spread;
  for (std::vector<Vec3>& vectors : frames) spread.add(vectors);
  Vec3 steadiest{0.3, 0.5, 0.8};
  for (int step = 0; step < 64; ++step) steadiest = unit(spread.damped_inverse(steadiest));

  std::array<Vec3, 3> by_v = kGridAxes;
  std::ranges::stable_sort(by_v, {}, [&](Vec3 axis) { return -std::abs(dot(axis, views.front().v)); });
  for (const Vec3 axis : {by_v[0], by_v[1], by_v[2], steadiest}) {
    const auto looks_along = [&](const View& view) { return std::abs(dot(view.middle_ray(), axis)) > kMaxAlongAxis; };
    const double limit = std::min(2 * spread.along(steadiest) + kNegligible, kMaxWobble);
    if (spread.along(axis) <= limit && std::ranges::none_of(views, looks_along)) return axis;
  }
  return std::nullopt;
}

// The point that keeps its distance from the middle rays, whatever that is: the detector may be offset. It is measured
// along `cross(guide, ray)` for each guide. The origin wins unless it is much worse, or noise would move the grid.
template <class... Guides>
Vec3 steady_point(const std::vector<View>& views, const Guides&... guides) {
  const auto count = static_cast<double>(views.size());
  Spread spread;
  Vec3 pull;
  double variance = 0;  // of the origin's distances
  double scale = 0;
  const auto measure = [&](const auto& guide) {
    std::vector<Vec3> sides;
    std::vector<double> distances;
    double mean = 0;
    for (const View& view : views) {
      sides.push_back(unit(cross(guide(view), view.middle_ray())));
      mean += distances.emplace_back(dot(sides.back(), view.center)) / count;
      scale = std::max({scale, length(view.center), length(view.u)});
    }
    spread.add(sides);
    for (std::size_t view = 0; view < views.size(); ++view) {
      pull = pull + (distances[view] - mean) / count * sides[view];
      variance += std::pow(distances[view] - mean, 2) / count;
    }
  };
  (measure(guides), ...);
  if (std::sqrt(variance) <= kNegligible * scale) return {};
  Vec3 point;
  for (int step = 0; step < 16; ++step) point = point + spread.damped_inverse(pull - spread.times(point));
  return kBetterThanOrigin * (variance - dot(pull, point)) < variance ? point : Vec3{};
}

// A detector, moved along the rays until it holds a point.
struct Image {
  Vec3 ray;            // through the point
  Vec3 u, v;           // the pixels there
  double column, row;  // of the point, from the detector's centre
};

Image image_at(View view, Index index, Vec3 point, bool flat) {
  const Vec3 facing = view.facing();
  const Vec3 ray = view.cone ? point - view.beam : view.beam;
  const Vec3 start = (view.cone ? view.beam : point) - view.center;
  const auto in_pixels = [&](Vec3 vector, Vec3 step, Vec3 other) {
    const Vec3 dual = cross(facing, unit(other));
    return dot(vector, dual) / dot(step, dual);
  };

  // The ray meets the detector at `start + reach ray`. For a cone beam, `reach` is the magnification.
  double reach = -dot(start, facing) / dot(ray, facing);
  double column = in_pixels(start + reach * ray, view.u, view.v);
  if (view.radius != 0) {
    const auto on_unit_circle = [&](Vec3 vector) {
      return Vec3{in_pixels(vector, unit(view.u), view.v), -dot(vector, facing), 0} / view.radius;
    };
    const Vec3 from = on_unit_circle(start) + Vec3{0, 1, 0};
    const Vec3 along = on_unit_circle(ray);
    const double nearest = -dot(from, along) / dot(along, along);
    reach = nearest + std::sqrt(nearest * nearest + (1 - dot(from, from)) / dot(along, along));
    const Vec3 hit = from + reach * along;
    column = std::atan2(hit.x, hit.y) * view.radius / length(view.u);
  }
  const double depth = dot(ray, facing) / dot(start, facing);
  if (view.cone && !(-depth > kNegligible && reach > 0)) {
    refuse("The source of view ", shown_index(index), " does not face the middle of the scan, ",
           vector_text(point, flat), ", so a pixel has no size there and scan has no natural grid.");
  }
  const double row = in_pixels(start + reach * ray, view.v, view.u);
  const double magnification = view.cone ? reach : 1;
  view.slide(column, 0);
  return {unit(ray), view.u / magnification, view.v / magnification, column, row};
}

// What the grid has to hold, in array order, and with which voxels.
struct Box {
  Vec3 center;
  std::array<double, 3> sides, voxel;
};

double median(std::vector<double> values) {
  const auto middle = values.begin() + (std::ssize(values) - 1) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

Box around_axis(const std::vector<View>& views, double rows, double cols, Vec3 axis, bool flat) {
  Vec3 base = steady_point(views, [&](const View& /*view*/) { return axis; });
  base = base - dot(base, axis) * axis;
  double radius = 0;
  double low = std::numeric_limits<double>::infinity();
  double high = -low;
  std::vector<double> widths;
  std::vector<double> heights;
  for (Index index = 0; index < std::ssize(views); ++index) {
    const View& view = views[index];
    const Vec3 upwards = cross(view.middle_ray(), cross(axis, view.middle_ray()));
    const double level = dot(view.center - base, upwards) / dot(axis, upwards);  // where the middle ray passes
    const Image image = image_at(view, index, base + level * axis, flat);
    const Vec3 side = unit(cross(axis, image.ray));
    const Vec3 up = cross(image.ray, side);
    for (const double column : {-0.5 * cols, 0.5 * cols}) {
      for (const double row : {-0.5 * rows, 0.5 * rows}) {
        const Vec3 corner = (column - image.column) * image.u + (row - image.row) * image.v;
        const double height = level + dot(corner, up) / dot(axis, up);
        radius = std::max(radius, std::abs(dot(corner, side)));
        low = std::min(low, height);
        high = std::max(high, height);
      }
    }
    const bool upright = std::abs(dot(unit(image.u), side)) >= std::abs(dot(unit(image.v), side));
    widths.push_back(length(upright ? image.u : image.v));
    heights.push_back(length(upright ? image.v : image.u));
  }
  const double width = median(widths);
  const double height = median(heights);
  const bool aligned = std::ranges::count(kGridAxes, axis) > 0;
  Box box{base + 0.5 * (low + high) * axis, {}, {}};
  for (int i = 0; i < 3; ++i) {
    box.sides.at(i) =
        2 * radius * length(cross(axis, kGridAxes.at(i))) + (high - low) * std::abs(dot(axis, kGridAxes.at(i)));
    box.voxel.at(i) = axis == kGridAxes.at(i) ? height : width;
  }
  if (!aligned) box.voxel.fill(std::min(width, height));
  return box;
}

Box around_point(const std::vector<View>& views, double rows, double cols) {
  const Vec3 center = steady_point(
      views, [](const View& view) { return view.u; }, [](const View& view) { return view.v; });
  double side = 0;
  std::vector<double> pixels;
  for (Index index = 0; index < std::ssize(views); ++index) {
    const Image image = image_at(views[index], index, center, /*flat=*/false);
    side = std::max({side, (cols + 2 * std::abs(image.column)) * length(image.u),
                     (rows + 2 * std::abs(image.row)) * length(image.v)});
    pixels.push_back(std::min(length(image.u), length(image.v)));
  }
  const double pixel = median(pixels);
  return {center, {side, side, side}, {pixel, pixel, pixel}};
}

// The nearest number of at most six digits on the scale of `unit`, if only rounding lies between the two.
double tidy(double value, double unit, double tolerance) {
  const double places = 5 - std::floor(std::log10(unit));
  const double power = std::pow(10., std::abs(places));
  const double round = places > 0 ? std::round(value * power) / power : std::round(value / power) * power;
  return std::abs(round - value) <= tolerance * unit ? round + 0. : value;
}

}  // namespace

Grid Grid::covering(const Scan& scan) {
  std::vector<View> views;
  views.reserve(scan.views());
  for (Index index = 0; index < scan.views(); ++index) views.push_back(view_of(scan, index));
  const bool flat = scan.ndim() == 2;
  const double rows = flat ? 1 : static_cast<double>(scan.detector().front());
  const auto cols = static_cast<double>(scan.detector().back());
  const std::optional<Vec3> axis = flat ? kGridAxes[0] : axis_direction(views);
  const Box box = axis ? around_axis(views, rows, cols, *axis, flat) : around_point(views, rows, cols);

  Shape shape;
  std::vector<double> voxel;
  for (int i = flat ? 1 : 0; i < 3; ++i) {
    const double voxels = std::ceil(box.sides.at(i) / box.voxel.at(i) - 1e-3);  // forgives vectors in float32
    if (!(voxels <= static_cast<double>(kMaxLength))) {
      refuse_argument("scan", "spans ", voxels, " of its pixels, but a grid has at most 2^30 voxels along an axis.");
    }
    shape.push_back(std::max(static_cast<Index>(voxels), Index{1}));
    voxel.push_back(tidy(box.voxel.at(i), box.voxel.at(i), 1e-14));
  }
  const auto place = [&](double value) { return tidy(value, voxel.back(), 1e-11); };
  return Grid(shape, voxel, {place(box.center.x), place(box.center.y), flat ? 0 : place(box.center.z)});
}

}  // namespace raysum
