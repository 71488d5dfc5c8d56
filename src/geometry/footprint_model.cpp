#include "src/geometry/footprint_model.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <iterator>

#include "src/geometry/checks.hpp"
#include "src/support/message.hpp"
#include "src/support/notation.hpp"

namespace raysum::detail {
namespace {

constexpr int kMostSlabs = 16;

// The most that a slab's planes differ in their distance from the source, as a ratio.
constexpr double kSlabDepth = 1.6;

// In a slab's middle plane, a cell's width is a multiple of the step, so that neighbouring views mostly have the same.
constexpr double kUsualCell = 0.8;
constexpr double kCellStep = 0.025;
static_assert((kNarrowestCell + kCellStep) * kSlabDepth <= kWidestCell + 1e-9);

// The size of a pixel in a slab's middle plane, in voxels. Under the first, its edges would be lost in rounding.
constexpr double kLeastPixel = 1. / 32;
constexpr double kMostPixel = 256;
constexpr double kMostShear = 2;  // of a column against z

// A curved row is followed at this many points.
constexpr int kArcPoints = 33;

using Triple = std::array<double, 3>;

Triple triple(const double (&vector)[3]) { return {vector[0], vector[1], vector[2]}; }

// The ray through the middle of the detector, and the step along a column there, slid along the rays to a plane.
struct Middle {
  int axis;
  Triple along_column;
};

Middle middle_of(const ParallelRays& view, const Geometry& /*geometry*/) { return {view.axis, triple(view.v)}; }

Middle middle_of(const ConeRays& view, const Geometry& geometry) {
  double ray[3];
  for (int k = 0; k < 3; ++k) ray[k] = view.direction(view.row.middle_across, 1, 0.5 * (geometry.rows - 1), k);
  Middle middle{dominant_axis(ray), {}};
  for (int k = 0; k < 3; ++k) middle.along_column[k] = view.v[k] - view.v[middle.axis] / ray[middle.axis] * ray[k];
  return middle;
}

double nearest_distance(double source, Range planes) {
  return std::min(std::abs(planes.begin - source), std::abs(planes.end - 1 - source));
}

// Returns 0 where the source is too near.
int slabs_for(const ParallelRays& /*view*/, int /*axis*/, int /*planes*/) { return 1; }

int slabs_for(const ConeRays& view, int axis, int planes) {
  const double source = view.source[axis];
  if (source > -1 && source < planes) return 0;
  const double thickest = std::floor((kSlabDepth - 1) * nearest_distance(source, {0, planes}) + 1e-6) + 1;
  const double slabs = std::ceil(planes / thickest);
  return slabs <= kMostSlabs ? static_cast<int>(slabs) : 0;
}

// In the planes of the grid at hand, which may hold none of them.
Range slab_of(const SlabLayout& layout, int slab) {
  const auto edge = [&](Index k) {
    return static_cast<int>(k * layout.planes / layout.slabs) - layout.corner[layout.axes[0]];
  };
  return {edge(slab), edge(slab + 1)};
}

double middle_plane(Range slab) { return 0.5 * (slab.begin + slab.end - 1); }

// The next two give a slab's cells without bounds. In a parallel beam, an edge meets the whole grid's corner.
VirtualDetector unbounded(const ParallelRays& view, const SlabLayout& layout, Range slab) {
  VirtualDetector detector{};
  const bool is_level = keeps_to_slices(view, layout, layout.axes[1]) || keeps_to_slices(view, layout, layout.axes[2]);
  detector.width = is_level ? 1 : kUsualCell;
  for (int k = 0; k < 2; ++k) {
    detector.drift[k] = view.slope[layout.axes[k + 1]];
    detector.start[k] = -layout.corner[layout.axes[k + 1]] - middle_plane(slab) * detector.drift[k];
  }
  const int y = layout.axes[1];
  const int z = layout.axes[2];
  detector.u = {view.u[y], view.u[z], 0};
  detector.v = {view.v[y], view.v[z], 0};
  detector.normal = {view.origin[y] + 0.5 - detector.start[0], view.origin[z] + 0.5 - detector.start[1],
                     detector.width};
  detector.lengths[0] = view.weight;
  detector.interpolating_weight = view.interpolating_weight;
  return detector;
}

// In a cone beam, an edge meets the ray that is normal to the planes.
VirtualDetector unbounded(const ConeRays& view, const SlabLayout& layout, Range slab) {
  const double source = view.source[layout.axes[0]];
  const double distance = middle_plane(slab) - source;
  const double least = kNarrowestCell * std::abs(distance) / nearest_distance(source, slab);
  VirtualDetector detector{};
  detector.growth = std::max(kUsualCell, kCellStep * std::ceil(least / kCellStep - 1e-6)) / distance;
  detector.width = -source * detector.growth;
  for (int k = 0; k < 2; ++k) detector.start[k] = view.source[layout.axes[k + 1]] + 0.5;
  const auto in_cells = [&](const double(&ray)[3]) {
    return CellRay{ray[layout.axes[1]], ray[layout.axes[2]], ray[layout.axes[0]] * detector.growth};
  };
  detector.row = view.row;
  detector.u = in_cells(view.u);
  detector.normal = in_cells(view.normal);
  detector.v = in_cells(view.v);
  detector.first_height = view.first_height;
  for (int k = 0; k < 3; ++k) detector.lengths[k] = view.weight * view.voxel[layout.axes[k]];
  detector.interpolating_weight = view.interpolating_weight;
  return detector;
}

CellRay ray_of(const VirtualDetector& detector, double i, double j) {
  const CellRay first = detector.first_ray(j);
  return {first.y + i * detector.v.y, first.z + i * detector.v.z, first.w + i * detector.v.w};
}

struct CellBounds {
  double low[2] = {INFINITY, INFINITY};
  double high[2] = {-INFINITY, -INFINITY};

  void add(int k, double value) {
    low[k] = std::min(low[k], value);
    high[k] = std::max(high[k], value);
  }
};

// Calls `use(j)` for columns from the detector's first edge to its last.
template <class Use>
void for_columns(const VirtualDetector& detector, int cols, Use use) {
  const int points = detector.row.turn == 0 ? 2 : kArcPoints;
  for (int point = 0; point < points; ++point) use(static_cast<double>(cols) * point / (points - 1) - 0.5);
}

// Where the middles of the cells lie that count for some pixel.
CellBounds read_by_pixels(const VirtualDetector& detector, int rows, int cols) {
  CellBounds bounds;
  for (const double i : {-0.5, rows - 0.5}) {
    std::array<double, kArcPoints> heights{};
    int points = 0;
    for_columns(detector, cols, [&](double j) {
      const CellRay ray = ray_of(detector, i, j);
      heights[points++] = ray.z / ray.w;
    });
    // Between two points, a parabola bulges by an eighth of its second difference. Twice that covers an arc.
    double bulge = 0;
    for (int k = 2; k < points; ++k)
      bulge = std::max(bulge, std::abs(heights[k] - 2 * heights[k - 1] + heights[k - 2]) / 4);
    for (int k = 0; k < points; ++k) {
      for (const double side : {-1., 1.}) bounds.add(1, heights[k] + side * (kCubicReach + bulge));
    }
  }
  for (const double j : {-0.5, cols - 0.5}) {
    const CellLine edge = detector.column(j);
    for (const double z : {bounds.low[1], bounds.high[1]}) {
      for (const double side : {-kCubicReach, kCubicReach}) bounds.add(0, edge.at + edge.slope * z + side);
    }
  }
  return bounds;
}

// Moves the first cell, and keeps the rest in place.
void begin_at(VirtualDetector& detector, double y, double z) {
  for (const auto& [k, cell] : {std::pair{0, y}, std::pair{1, z}}) {
    detector.start[k] += cell * detector.width;
    detector.drift[k] += cell * detector.growth;
  }
  for (CellRay* const ray : {&detector.u, &detector.normal, &detector.v}) {
    ray->y -= y * ray->w;
    ray->z -= z * ray->w;
  }
}

double determinant(const CellRay& a, const CellRay& b, const CellRay& c) {
  return a.y * (b.z * c.w - b.w * c.z) - a.z * (b.y * c.w - b.w * c.y) + a.w * (b.y * c.z - b.z * c.y);
}

// Returns false if no cell is left.
bool cut_to_size(VirtualDetector& detector, const Geometry& geometry) {
  const CellBounds read = read_by_pixels(detector, geometry.rows, geometry.cols);
  CellBounds shadow;
  double first[2];
  for (int k = 0; k < 2; ++k) {
    for (const int plane : {detector.planes.begin, detector.planes.end - 1}) {
      for (const int edge : {0, geometry.size[detector.axes[k + 1]]})
        shadow.add(k, (edge - detector.start[k] - plane * detector.drift[k]) / detector.width_at(plane));
    }
    first[k] = std::floor(std::max(read.low[k] + 0.5, shadow.low[k]));
    const double cells = std::ceil(std::min(read.high[k] - 0.5, shadow.high[k])) - first[k];
    if (!(cells > 0)) return false;
    if (cells > kMaxLength) refuse("A virtual detector of the footprint model would be over 2^30 cells long.");
    detector.size[k] = static_cast<int>(cells);
  }
  begin_at(detector, first[0], first[1]);
  return true;
}

template <class View>
std::vector<VirtualDetector> detectors_of(const View& rays, const Geometry& geometry, int view) {
  const SlabLayout& layout = geometry.slab_layouts[view];
  std::vector<VirtualDetector> detectors;
  for (int slab = 0; slab < layout.slabs; ++slab) {
    const Range planes = intersection(slab_of(layout, slab), {0, geometry.size[layout.axes[0]]});
    if (planes.size() == 0) continue;
    VirtualDetector detector = unbounded(rays, layout, slab_of(layout, slab));
    detector.view = view;
    std::ranges::copy(layout.axes, detector.axes);
    detector.planes = planes;
    detector.interpolating_weight *= std::abs(determinant(detector.u, detector.normal, detector.v));
    if (cut_to_size(detector, geometry)) detectors.push_back(detector);
  }
  return detectors;
}

// How far along z the row edges of a pixel, taken on its centre line, can lie from the true ones. In cells.
double row_slant(const VirtualDetector& detector, int rows, int cols) {
  double rise = 0;
  double least_w = INFINITY;
  for_columns(detector, cols, [&](double j) {
    const CellRay left = detector.first_ray(j - 0.25);
    const CellRay right = detector.first_ray(j + 0.25);
    for (const double i : {-0.5, rows - 0.5}) {
      const CellRay ray = ray_of(detector, i, j);
      rise = std::max(rise, std::abs(right.z - left.z - ray.z / ray.w * (right.w - left.w)));
      least_w = std::min(least_w, ray.w);
    }
  });
  return rise / least_w;
}

// Why the real detector cannot be resampled from this unbounded one, or null.
const char* obstacle_to(const VirtualDetector& detector, int rows, int cols) {
  bool is_steep = false;
  for_columns(detector, cols, [&](double j) {
    for (const double i : {-0.5, rows - 0.5}) {
      const CellRay ray = ray_of(detector, i, j);
      const double slope = std::max(std::abs(detector.drift[0] + ray.y / ray.w * detector.growth),
                                    std::abs(detector.drift[1] + ray.z / ray.w * detector.growth));
      is_steep = is_steep || !(ray.w > 0 && slope <= kSteepestRay);
    }
  });
  if (is_steep) return "has rays that run almost along the voxel planes, or away from the grid";

  const CellBounds read = read_by_pixels(detector, rows, cols);
  CellBounds pixel;  // its signed sides along y and z
  double shear = 0;
  for_columns(detector, cols, [&](double j) {
    const double inner = clamped(j, 0., cols - 1.);
    const CellLine left = detector.column(inner - 0.5);
    const CellLine right = detector.column(inner + 0.5);
    shear = std::max({shear, std::abs(left.slope), std::abs(right.slope)});
    for (const double z : {read.low[1], read.high[1]})
      pixel.add(0, right.at - left.at + (right.slope - left.slope) * z);
    for (const double i : {0., rows - 1.}) {
      const CellRay top = ray_of(detector, i - 0.5, inner);
      const CellRay bottom = ray_of(detector, i + 0.5, inner);
      pixel.add(1, bottom.z / bottom.w - top.z / top.w);
    }
  });
  if (!(shear <= kMostShear) || pixel.low[0] * pixel.high[0] <= 0 || pixel.low[1] * pixel.high[1] <= 0)
    return "has columns that cross the voxel planes in very different directions";
  const double cell = detector.growth == 0 ? detector.width : kUsualCell;
  for (int k = 0; k < 2; ++k) {
    const auto [least, most] = std::minmax({std::abs(pixel.low[k]), std::abs(pixel.high[k])});
    if (least * cell < kLeastPixel) return "has pixels of under 1/32 of a voxel";
    if (most * cell > kMostPixel) return "has pixels of over 256 voxels";
  }
  return nullptr;
}

template <class View>
const char* obstacle_to_layout(const View& view, const Geometry& geometry, const SlabLayout& layout) {
  for (int slab = 0; slab < layout.slabs; ++slab) {
    const VirtualDetector detector = unbounded(view, layout, slab_of(layout, slab));
    if (const char* const obstacle = obstacle_to(detector, geometry.rows, geometry.cols)) return obstacle;
  }
  return nullptr;
}

template <class View>
const char* lay_out(const View& view, const Geometry& geometry, SlabLayout& layout) {
  const Middle middle = middle_of(view, geometry);
  int y = middle.axis == 0 ? 1 : 0;
  int z = middle.axis == 2 ? 1 : 2;
  if ((1 - 1e-9) * std::abs(middle.along_column[y]) > std::abs(middle.along_column[z])) std::swap(y, z);
  const int planes = geometry.size[middle.axis];
  layout = {{middle.axis, y, z}, slabs_for(view, middle.axis, planes), planes, {}};
  if (layout.slabs == 0) return "has its source inside the grid, or too near it";
  return obstacle_to_layout(view, geometry, layout);
}

}  // namespace

std::optional<std::string> adopt_footprints(Geometry& geometry) {
  if (geometry.planar) return "the grid is 2D";
  std::vector<SlabLayout> layouts(geometry.views());
  for (int view = 0; view < geometry.views(); ++view) {
    const char* const obstacle =
        geometry.visit([&](const auto& views) { return lay_out(views[view], geometry, layouts[view]); });
    if (obstacle != nullptr) return text("view ", shown_index(view), " ", obstacle);
  }
  geometry.slab_layouts = std::move(layouts);
  return std::nullopt;
}

bool keeps_to_slices(const ParallelRays& view, const SlabLayout& layout, int axis) {
  return std::abs(view.slope[axis]) * layout.planes <= kMaxRayShift;
}

bool layouts_serve(const std::vector<SlabLayout>& layouts, const Geometry& geometry) {
  for (int view = 0; view < geometry.views(); ++view) {
    const auto obstacle = [&](const auto& views) { return obstacle_to_layout(views[view], geometry, layouts[view]); };
    if (geometry.visit(obstacle) != nullptr) return false;
  }
  return true;
}

std::vector<VirtualDetector> virtual_detectors(const Geometry& geometry, int view) {
  return geometry.visit([&](const auto& views) { return detectors_of(views[view], geometry, view); });
}

std::vector<VirtualDetector> virtual_detectors(const Geometry& geometry) {
  std::vector<VirtualDetector> all;
  for (int view = 0; view < geometry.views(); ++view)
    std::ranges::copy(virtual_detectors(geometry, view), std::back_inserter(all));
  return all;
}

int most_slabs(const Geometry& geometry) {
  return std::ranges::max(geometry.slab_layouts, {}, &SlabLayout::slabs).slabs;
}

// Some ray of the pixel passes the middle of each of its cells within `lines` along z. On that cell's own line, the
// ray's column passes within the cubic's reach. A voxel then overlaps the cell.
std::array<double, 3> footprint_reach(const Geometry& geometry, int view) {
  std::array<double, 3> reach{};
  for (const VirtualDetector& detector : virtual_detectors(geometry, view)) {
    const double lines = kCubicReach + row_slant(detector, geometry.rows, geometry.cols);
    const double shear =
        std::max(std::abs(detector.column(-0.5).slope), std::abs(detector.column(geometry.cols - 0.5).slope));
    for (const auto& [axis, cells] :
         {std::pair{detector.axes[1], kCubicReach + shear * lines}, std::pair{detector.axes[2], lines}})
      reach[axis] = std::max(reach[axis], (cells + 0.5) * detector.widest() + 0.5);
  }
  return reach;
}

}  // namespace raysum::detail
