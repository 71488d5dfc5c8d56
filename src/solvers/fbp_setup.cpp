#include "src/solvers/fbp_setup.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <numbers>
#include <numeric>
#include <optional>
#include <utility>

#include "src/geometry/checks.hpp"
#include "src/geometry/view.hpp"
#include "src/solvers/filter_taps.hpp"
#include "src/solvers/redundancy.hpp"
#include "src/solvers/rising.hpp"
#include "src/support/message.hpp"

namespace raysum::detail {
namespace {

// A widened detector is at most this many times as wide as the measured one, and bends through at most this angle.
constexpr double kMaxWidening = 3;
constexpr double kMaxBend = 170 * kDegree;

// Up to these, a uniform body comes back within about 1%.
constexpr double kHarmlessRoll = 3 * kDegree;
constexpr double kHarmlessRollOfHalf = 0.3 * kDegree;  // in a half acquisition
constexpr double kHarmlessEccentricity = 0.05;

// The pixels that filtered lines reach beyond the first measured one and beyond the last. The outer pixel of each side
// counts in part, so that the result is continuous in these.
class Widening {
 public:
  Widening() = default;

  Widening(const std::vector<DetectorLine>& lines, const Redundancy& redundancy) {
    const auto pixels = static_cast<double>(lines.front().pixels());
    double room = (kMaxWidening - 1) * pixels;
    for (const DetectorLine& line : lines) {
      if (line.turn() > 0) room = std::clamp(kMaxBend / line.turn() - pixels - 3, 0., room);
    }
    for (const DetectorLine& line : lines) {
      const double sign = (line.offset(0.5) - line.offset(-0.5)) * redundancy.long_side() > 0 ? -1 : 1;
      const auto falls_short = [&](double extra) {
        return (line.offset(sign * (line.end() + extra)) - redundancy.reach()) * redundancy.long_side() > 0;
      };
      double& low = pixels_[sign < 0 ? 0 : 1];
      if (!falls_short(low + kResolution)) continue;
      for (double high = room; high - low > kResolution;) {
        const double middle = std::midpoint(low, high);
        (falls_short(middle) ? low : high) = middle;
      }
    }
    pixels_[1] = std::min(pixels_[1], room - pixels_[0]);
  }

  [[nodiscard]] Index whole(int side) const { return static_cast<Index>(std::ceil(pixels_.at(side))); }
  [[nodiscard]] bool any() const { return whole(0) + whole(1) > 0; }

  // Of the outer pixel.
  [[nodiscard]] double share(int side) const { return 1 + pixels_.at(side) - std::ceil(pixels_.at(side)); }

 private:
  static constexpr double kResolution = 1e-4;

  std::array<double, 2> pixels_{};
};

Scan widened(const Scan& scan, bool lines_are_columns, const Widening& widening) {
  Shape detector = scan.detector();
  (lines_are_columns ? detector.front() : detector.back()) += widening.whole(0) + widening.whole(1);
  const double shift = 0.5 * static_cast<double>(widening.whole(1) - widening.whole(0));
  std::vector<Vec3> center;
  std::vector<Vec3> u;
  for (Index index = 0; index < scan.views(); ++index) {
    View view = view_of(scan, index);
    view.slide(lines_are_columns ? 0 : shift, lines_are_columns ? shift : 0);
    center.push_back(view.center);
    u.push_back(view.u);
  }
  return scan.beam() == Beam::cone ? cone_vectors(detector, {scan.source(), center, u, scan.v(), scan.radius()})
                                   : parallel_vectors(detector, {scan.ray(), center, u, scan.v()});
}

SharedGeometry filtered_geometry(const Operator& a, const Orbit& orbit, const Widening& widening) {
  if (!widening.any() && !(orbit.cone && a.geometry().planar)) return a.shared_geometry();
  return std::make_shared<const Geometry>(with_squared_magnification(
      lower(a.grid(), widened(a.scan(), orbit.lines_are_columns, widening), 1, a.geometry().subvoxels)));
}

RowLayout row_layout(const Orbit& orbit, const DetectorLine& line, const Widening& widening,
                     const FbpOptions& options) {
  const Index padding = options.padding;
  const Index lead = std::max(widening.whole(0), padding);
  const Index length = lead + line.pixels() + std::max(widening.whole(1), padding);
  if (length > kMaxLength / (options.kernel.empty() ? 2 : 4)) {
    refuse("With padding of ", padding, ", fbp would filter rows of ", length, " pixels, but takes at most 2^",
           options.kernel.empty() ? 29 : 28, ".");
  }
  const auto range = [&](Index before, Index after) {
    return Range{static_cast<int>(lead - before), static_cast<int>(lead + line.pixels() + after)};
  };
  return {.length = static_cast<int>(length),
          .rows = static_cast<int>(line.lines()),
          .measured = range(0, 0),
          .filtered = range(widening.whole(0), widening.whole(1)),
          .padding = static_cast<int>(padding),
          .cone = orbit.cone,
          .transposed = orbit.lines_are_columns};
}

// Adds `value(0)` to `value(count - 1)` to a table. A constant takes one entry, and a repeat of `previous` none.
template <class Value>
Profile add_profile(std::vector<float>& table, const Profile* previous, Index count, Value value) {
  const Index first = std::ssize(table);
  for (Index i = 0; i < count; ++i) table.push_back(static_cast<float>(value(i)));
  if (std::adjacent_find(table.begin() + first, table.end(), std::not_equal_to()) == table.end())
    table.resize(first + 1);
  const Profile added{first, std::ssize(table) - first - 1};
  if (previous == nullptr || previous->last != added.last ||
      !std::equal(table.begin() + first, table.end(), table.begin() + previous->first))
    return added;
  table.resize(first);
  return *previous;
}

// The factors are those of `DetectorLine`, less the one that the back projection brings, and times `unit`.
void add_views(RowFilter& filter, const std::vector<DetectorLine>& lines, const std::optional<Redundancy>& redundancy,
               const Widening& widening, const Geometry& geometry, double unit) {
  const RowLayout& layout = filter.layout;
  filter.views.reserve(lines.size());
  for (Index view = 0; view < std::ssize(lines); ++view) {
    const DetectorLine& line = lines[view];
    const ViewFactors* const previous = view > 0 ? &filter.views.back() : nullptr;
    const double scale = unit / geometry.visit([&](const auto& views) { return views[view].interpolating_weight; });
    const auto before = [&](Index pixel) {
      const double position = static_cast<double>(pixel) - line.end();
      const double angle = redundancy ? redundancy->weight(view, line.offset(position))
                                      : std::numbers::pi / static_cast<double>(lines.size());
      return scale * angle * line.before(position);
    };
    const auto after = [&](Index pixel) {
      return line.after(static_cast<double>(pixel - widening.whole(0)) - line.end()) *
             (pixel == 0 ? widening.share(0) : 1) * (pixel + 1 == layout.filtered.size() ? widening.share(1) : 1);
    };
    const bool even = !layout.cone && before(0) == before(line.pixels() - 1);  // as parallel weights are monotonic
    const bool as_previous = previous != nullptr && line.turn() == 0;
    filter.views.push_back({.before = add_profile(filter.profiles, previous ? &previous->before : nullptr,
                                                  even ? 1 : line.pixels(), before),
                            .after = as_previous ? previous->after
                                                 : add_profile(filter.profiles, previous ? &previous->after : nullptr,
                                                               layout.filtered.size(), after),
                            .shear = static_cast<float>(line.shear()),
                            .surface = line.surface()});
  }
}

// Back ends take symmetric taps. So the filtered columns move to beyond all measured ones, where only one side of the
// taps meets them, and that side holds the whole kernel. Returns by how many columns.
int use_kernel(RowFilter& filter, const std::vector<std::vector<double>>& kernel) {
  RowLayout& layout = filter.layout;
  const int shift = layout.length;
  layout.length += shift;
  layout.filtered = {layout.filtered.begin + shift, layout.filtered.end + shift};
  for (const std::vector<double>& given : kernel) {
    std::vector<double>& taps = filter.taps.emplace_back(layout.length);
    for (Index distance = 1; distance < layout.length; ++distance) {
      const Index index = std::ssize(given) / 2 + distance - shift;
      if (index >= 0 && index < std::ssize(given)) taps[distance] = given[index];
    }
  }
  return shift;
}

// The bend changes the taps by a few per cent, so that of a usual view serves all.
void bend_taps(RowFilter& filter, std::vector<DetectorLine> lines, int shift) {
  const auto usual = lines.begin() + std::ssize(lines) / 2;
  std::ranges::nth_element(lines, usual, {}, &DetectorLine::turn);
  if (usual->turn() == 0) return;
  for (int distance = 0; distance < filter.layout.length; ++distance) {
    const double factor = usual->tap_factor(std::min(std::abs(distance - shift), filter.layout.filtered.size() - 1));
    for (std::vector<double>& taps : filter.taps) taps[distance] *= factor;
  }
}

// From the axis to the farthest corner.
double radius_of(const Grid& grid, const Orbit& orbit) {
  const auto half = [&](int axis) {
    return axis < grid.ndim()
               ? 0.5 * static_cast<double>(grid.shape().rbegin()[axis]) * grid.voxel_size().rbegin()[axis]
               : 0;
  };
  double radius = 0;
  for (int corner = 0; corner < 8; ++corner) {
    const auto signed_half = [&](int axis) { return (corner >> axis) % 2 == 0 ? half(axis) : -half(axis); };
    const Vec3 point = grid.center() + Vec3{signed_half(0), signed_half(1), signed_half(2)};
    radius = std::max(radius, length(cross(point - orbit.center, orbit.axis)));
  }
  return radius;
}

}  // namespace

FbpSetup::FbpSetup(const Operator& a, FbpOptions checked) : options(std::move(checked)) {
  const Orbit orbit = orbit_of(a.scan(), a.grid().center());
  std::vector<DetectorLine> lines;
  lines.reserve(a.scan().views());
  for (Index view = 0; view < a.scan().views(); ++view) lines.emplace_back(a.scan(), orbit, view);

  std::optional<Redundancy> redundancy;
  Widening widening;
  if (options.weighting == Weighting::automatic) {
    widening = Widening(lines, redundancy.emplace(orbit, lines));
    report.warnings = redundancy->warnings(radius_of(a.grid(), orbit));
  }
  const char* const advice =
      ", so the result may be off by some per cent. The solvers (sirt, cgls, tv) follow any scan.";
  if (orbit.roll > (redundancy && redundancy->is_half_acquisition() ? kHarmlessRollOfHalf : kHarmlessRoll)) {
    report.warnings.push_back(text("The detector of this scan is rolled by up to ",
                                   std::round(10 * orbit.roll / kDegree) / 10, " degrees", advice));
  }
  if (orbit.eccentricity > kHarmlessEccentricity) {
    report.warnings.push_back(text("The sources of this scan leave their circle by up to ",
                                   std::round(100 * orbit.eccentricity), "% of its radius", advice));
  }

  RowFilter rows{
      .layout = row_layout(orbit, lines.front(), widening, options), .views = {}, .profiles = {}, .taps = {}};
  geometry = filtered_geometry(a, orbit, widening);

  // The taps carry one inverse length and the factors the other, so that both fit float32 in any unit.
  const double unit = a.grid().voxel_size().back();
  add_views(rows, lines, redundancy, widening, *geometry, unit);
  if (options.kernel.empty()) rows.taps = filter_taps(options, rows.layout.length);
  const int shift = options.kernel.empty() ? 0 : use_kernel(rows, options.kernel);
  for (std::vector<double>& taps : rows.taps) {
    for (double& tap : taps) tap /= unit;
  }
  bend_taps(rows, lines, shift);
  filter = std::make_shared<const RowFilter>(rows);
  rows.layout.adjoint = true;
  adjoint_filter = std::make_shared<const RowFilter>(std::move(rows));
}

}  // namespace raysum::detail
