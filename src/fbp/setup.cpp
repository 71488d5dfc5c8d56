#include "src/fbp/setup.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <numbers>
#include <numeric>
#include <optional>
#include <utility>

#include "src/fbp/continuation.hpp"
#include "src/fbp/filter_taps.hpp"
#include "src/fbp/redundancy.hpp"
#include "src/fbp/rising.hpp"
#include "src/geometry/checks.hpp"
#include "src/geometry/view.hpp"
#include "src/streaming/reach.hpp"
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
  [[nodiscard]] double pixels(int side) const { return pixels_.at(side); }

  // Of the outer pixel.
  [[nodiscard]] double share(int side) const { return 1 + pixels_.at(side) - std::ceil(pixels_.at(side)); }

 private:
  static constexpr double kResolution = 1e-4;

  std::array<double, 2> pixels_{};
};

// With more pixels before the first row and after the last, and likewise for the columns.
Scan enlarged(const Scan& scan, std::array<Index, 2> rows, std::array<Index, 2> cols) {
  Shape detector = scan.detector();
  detector.front() += rows[0] + rows[1];
  detector.back() += cols[0] + cols[1];
  std::vector<Vec3> center;
  std::vector<Vec3> u;
  for (Index index = 0; index < scan.views(); ++index) {
    View view = view_of(scan, index);
    view.slide(0.5 * static_cast<double>(cols[1] - cols[0]), 0.5 * static_cast<double>(rows[1] - rows[0]));
    center.push_back(view.center);
    u.push_back(view.u);
  }
  return scan.beam() == Beam::cone ? cone_vectors(detector, {scan.source(), center, u, scan.v(), scan.radius()})
                                   : parallel_vectors(detector, {scan.ray(), center, u, scan.v()});
}

SharedGeometry filtered_geometry(const Operator& a, const Orbit& orbit, const Widening& widening,
                                 std::array<Index, 2> repeats) {
  const std::array wider{widening.whole(0), widening.whole(1)};
  if (wider[0] + wider[1] + repeats[0] + repeats[1] == 0 && !(orbit.cone && a.geometry().planar))
    return a.shared_geometry();
  const Scan scan = orbit.lines_are_columns ? enlarged(a.scan(), wider, repeats) : enlarged(a.scan(), repeats, wider);
  return std::make_shared<const Geometry>(with_squared_magnification(lower(a.grid(), scan, 1, a.geometry().subvoxels)));
}

// As many of the repeats that fill the field of view as the grid lands on.
std::array<Index, 2> needed_repeats(const Operator& a, const Orbit& orbit, const std::vector<DetectorLine>& lines,
                                    const Widening& widening) {
  const std::array<Index, 2> most = repeats_to_fill_field_of_view(lines);
  if (most[0] + most[1] == 0) return {};
  const Mapping tall{filtered_geometry(a, orbit, widening, most), Operation::interpolating};
  const Region landed = Reach(tall).pixels(Region::all(tall.projections(1)), Region::all(tall.volume(1)));
  if (landed.size() == 0) return {};
  const int axis = orbit.lines_are_columns ? 3 : 2;
  return {std::max<Index>(most[0] - landed.begin[axis], 0),
          std::max<Index>(landed.end[axis] - most[0] - lines.front().lines(), 0)};
}

struct Padding {
  Overhang overhang;
  std::array<double, 2> shares;  // of that, before the first pixel and after the last
};

// The opposite views of a half acquisition measure what lies beyond its short side. The weights fall to 0 there, which
// ends the padding too, but with the axis on the last pixel they have no room to.
std::optional<Padding> padding_of(const FbpOptions& options, const std::vector<DetectorLine>& lines,
                                  const std::optional<Redundancy>& redundancy, const Widening& widening) {
  if (options.padding == 0) return std::nullopt;
  const auto pixels = static_cast<double>(lines.front().pixels());
  const double room = redundancy ? rising(redundancy->shared_pixels(), 1, 2) : 1;
  const auto share = [&](int side) { return std::lerp(1., room, std::min(widening.pixels(side), 1.)); };
  return Padding{options.padding ? Overhang(pixels, static_cast<double>(*options.padding))
                                 : Overhang::usual(lines, pixels + widening.pixels(0) + widening.pixels(1)),
                 {share(0), share(1)}};
}

// Back ends take symmetric taps. So for a kernel the filtered columns move to beyond all measured ones, where only one
// side of the taps meets them, and that side holds the whole kernel.
RowLayout row_layout(const Orbit& orbit, const DetectorLine& line, const Widening& widening,
                     const FbpOptions& options) {
  const Index lead = widening.whole(0);
  const Index width = lead + line.pixels() + widening.whole(1);
  if (width > kMaxLength / (options.kernel.empty() ? 2 : 4)) {
    refuse("fbp would filter rows of ", width, " pixels, but takes at most 2^", options.kernel.empty() ? 29 : 28, ".");
  }
  const auto shift = static_cast<int>(options.kernel.empty() ? 0 : width);
  const int length = shift + static_cast<int>(width);
  return {.length = length,
          .rows = static_cast<int>(line.lines()),
          .measured = {static_cast<int>(lead), static_cast<int>(lead + line.pixels())},
          .filtered = {shift, length},
          .padded = options.padding != 0,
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

// The bend changes the taps by a few per cent, so that of a usual view serves all. By distance, up to `count - 1`.
std::vector<double> bend_factors(std::vector<DetectorLine> lines, int count) {
  const auto usual = lines.begin() + std::ssize(lines) / 2;
  std::ranges::nth_element(lines, usual, {}, &DetectorLine::turn);
  std::vector<double> factors(count, 1);
  for (int distance = 0; usual->turn() != 0 && distance < count; ++distance)
    factors[distance] = usual->tap_factor(distance);
  return factors;
}

// `tap(d)` is what a pixel adds to the one d columns further on.
Profile add_padding(RowFilter& filter, const Padding& padding, const std::function<double(Index)>& tap) {
  const auto& [overhang, shares] = padding;
  const Range measured = filter.layout.measured;
  const Index count = filter.layout.filtered.size();
  const std::vector<double> leading = overhang.filtered(tap, -measured.begin, count);
  const std::vector<double> trailing = overhang.filtered([&](Index d) { return tap(-d); }, measured.end - count, count);
  const Profile added{std::ssize(filter.profiles), 2 * count - 1};
  for (Index col = 0; col < count; ++col) {
    filter.profiles.push_back(static_cast<float>(shares[0] * leading[col]));
    filter.profiles.push_back(static_cast<float>(shares[1] * trailing[count - 1 - col]));
  }
  return added;
}

// The taps, over `unit`, and what they make of the padding.
void add_taps(RowFilter& filter, const FbpOptions& options, const std::vector<DetectorLine>& lines,
              const std::optional<Padding>& padding, double unit) {
  const RowLayout& layout = filter.layout;
  const Index width = layout.filtered.size();
  const bool is_kernel = !options.kernel.empty();
  const std::vector<double> bend = bend_factors(lines, layout.filtered.size());
  std::vector<Profile> paddings;
  for (const std::vector<double>& list :
       is_kernel ? options.kernel : filter_taps(options, width + (padding ? padding->overhang.end() + 1 : 0))) {
    const auto tap = [&](Index distance) {
      const Index index = is_kernel ? std::ssize(list) / 2 + distance : std::abs(distance);
      if (index < 0 || index >= std::ssize(list)) return 0.;
      return list[index] / unit * bend[std::min(std::abs(distance), width - 1)];
    };
    std::vector<double>& taps = filter.taps.emplace_back(layout.length);
    for (Index distance = is_kernel ? 1 : 0; distance < layout.length; ++distance)
      taps[distance] = tap(distance - layout.filtered.begin);
    if (padding) paddings.push_back(add_padding(filter, *padding, tap));
  }
  for (std::size_t view = 0; padding && view < filter.views.size(); ++view)
    filter.views[view].padding = paddings[view % paddings.size()];
}

// The cylinder around the axis that holds a grid. Heights count from the orbit's centre.
struct Cylinder {
  double radius = 0;
  double bottom = INFINITY;
  double top = -bottom;
};

Cylinder cylinder_around(const Grid& grid, const Orbit& orbit) {
  const auto half = [&](int axis) {
    return axis < grid.ndim()
               ? 0.5 * static_cast<double>(grid.shape().rbegin()[axis]) * grid.voxel_size().rbegin()[axis]
               : 0;
  };
  Cylinder found;
  for (int corner = 0; corner < 8; ++corner) {
    const auto signed_half = [&](int axis) { return (corner >> axis) % 2 == 0 ? half(axis) : -half(axis); };
    const Vec3 point = grid.center() + Vec3{signed_half(0), signed_half(1), signed_half(2)};
    found.radius = std::max(found.radius, length(cross(point - orbit.center, orbit.axis)));
    found.bottom = std::min(found.bottom, dot(point - orbit.center, orbit.axis));
    found.top = std::max(found.top, dot(point - orbit.center, orbit.axis));
  }
  return found;
}

// Whether the detector of a parallel beam moves along the axis by over half its height, as on a helix, and the grid
// reaches beyond what all views see. The weights take every view to see every slice.
bool loses_slices(const std::vector<DetectorLine>& lines, const Cylinder& grid) {
  const auto [lowest, highest] = std::ranges::minmax(lines, {}, [](const auto& line) { return line.height(0, 0); });
  const double row = std::abs(lowest.height(0, 0.5) - lowest.height(0, -0.5));
  const double half = row * static_cast<double>(lowest.lines()) / 2;
  return highest.height(0, 0) - lowest.height(0, 0) > std::max(half, row) &&
         (grid.bottom < highest.height(0, 0) - half - row || grid.top > lowest.height(0, 0) + half + row);
}

}  // namespace

FbpSetup::FbpSetup(const Operator& a, FbpOptions checked) : options(std::move(checked)) {
  const Orbit orbit = orbit_of(a.scan(), a.grid().center());
  std::vector<DetectorLine> lines;
  lines.reserve(a.scan().views());
  for (Index view = 0; view < a.scan().views(); ++view) lines.emplace_back(a.scan(), orbit, view);

  std::optional<Redundancy> redundancy;
  Widening widening;
  const Cylinder cylinder = cylinder_around(a.grid(), orbit);
  if (options.weighting == Weighting::automatic) {
    widening = Widening(lines, redundancy.emplace(orbit, lines));
    report = redundancy->report(cylinder.radius);
    if (!orbit.cone && loses_slices(lines, cylinder)) {
      report.needs_solver = report.needs_solver || report.warnings.empty();
      report.warnings.emplace_back(
          "The detector of this scan moves along the axis by over half its height, so the slices that only some views "
          "see are wrong. The solvers (sirt, cgls, tv) follow any scan.");
    }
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
  const bool repeats_lines = rows.layout.padded && !a.geometry().planar;
  const auto repeats = repeats_lines ? needed_repeats(a, orbit, lines, widening) : std::array<Index, 2>{};
  const SharedGeometry geometry = filtered_geometry(a, orbit, widening, repeats);

  // The taps carry one inverse length and the factors the other, so that both fit float32 in any unit.
  const double unit = a.grid().voxel_size().back();
  add_views(rows, lines, redundancy, widening, *geometry, unit);
  add_taps(rows, options, lines, padding_of(options, lines, redundancy, widening), unit);
  back = {geometry, Operation::interpolating, std::make_shared<const RowFilter>(rows), repeats};
  rows.layout.adjoint = true;
  adjoint = {geometry, Operation::spreading, std::make_shared<const RowFilter>(std::move(rows)), repeats};
}

}  // namespace raysum::detail
