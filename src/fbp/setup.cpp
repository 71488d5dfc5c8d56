#include "src/fbp/setup.hpp"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>
#include <vector>

#include "src/fbp/bands.hpp"
#include "src/fbp/continuation.hpp"
#include "src/fbp/filter_tables.hpp"
#include "src/fbp/report.hpp"
#include "src/geometry/footprint_model.hpp"
#include "src/geometry/slabs.hpp"
#include "src/streaming/reach.hpp"

namespace raysum::detail {
namespace {

// The scan of the filtered projections: each line is widened, and the first and the last line are repeated.
Scan filtered_scan(const Operator& a, const Orbit& orbit, const Widening& widening, std::array<Index, 2> repeats) {
  const std::array wider{widening.whole(0), widening.whole(1)};
  const auto [more_rows, more_cols] = orbit.lines_are_columns ? std::pair{wider, repeats} : std::pair{repeats, wider};
  return with_pixels(a.scan(), {-more_rows[0], a.geometry().rows + more_rows[1]},
                     {-more_cols[0], a.geometry().cols + more_cols[1]});
}

// The footprint model's layouts for the widened lines, or none where it does not serve. They are the operator's own,
// which a part has from its whole grid, unless the widening turns a view's middle ray towards another axis.
std::vector<SlabLayout> widened_layouts(const Operator& a, const Orbit& orbit, const Widening& widening) {
  std::vector<SlabLayout> layouts = a.geometry().slab_layouts;
  if (layouts.empty() || widening.whole(0) + widening.whole(1) == 0) return layouts;
  Geometry widened = lower(a.whole_grid(), filtered_scan(a, orbit, widening, {}), 1);
  if (adopt_footprints(widened)) return {};
  for (std::size_t view = 0; view < layouts.size(); ++view) {
    SlabLayout turned = widened.slab_layouts[view];
    std::ranges::copy(layouts[view].corner, std::begin(turned.corner));
    if (turned.axes[0] != layouts[view].axes[0]) layouts[view] = turned;
  }
  return layouts;
}

// The geometry of that scan. If its detector is too large for the footprint model, it takes Joseph's, whose
// interpolating back projection has the same weights per view.
SharedGeometry filtered_geometry(const Operator& a, const Orbit& orbit, const Widening& widening,
                                 std::array<Index, 2> repeats) {
  if (widening.whole(0) + widening.whole(1) + repeats[0] + repeats[1] == 0 && !(orbit.cone && a.geometry().planar))
    return a.shared_geometry();
  Geometry geometry = with_squared_magnification(
      lower(a.grid(), filtered_scan(a, orbit, widening, repeats), 1, a.geometry().subvoxels));
  std::vector<SlabLayout> layouts = widened_layouts(a, orbit, widening);
  if (!layouts.empty() && layouts_serve(layouts, geometry)) geometry.slab_layouts = std::move(layouts);
  return std::make_shared<const Geometry>(std::move(geometry));
}

// How often to repeat the first and the last line: enough to fill the field of view, but no more than the grid reads.
std::array<Index, 2> needed_repeats(const Operator& a, const Orbit& orbit, const std::vector<DetectorLine>& lines,
                                    const Widening& widening) {
  const double margin =
      a.geometry().model() == Model::footprint ? kFootprintMargin * std::ranges::max(a.grid().voxel_size()) : 0;
  const std::array<Index, 2> most = repeats_to_fill_field_of_view(lines, margin);
  if (most[0] + most[1] == 0) return {};
  const Mapping tall{filtered_geometry(a, orbit, widening, most), Operation::interpolating};
  const Region landed = Reach(tall).pixels(Region::all(tall.projections(1)), Region::all(tall.volume(1)));
  if (landed.size() == 0) return {};
  const int axis = orbit.lines_are_columns ? 3 : 2;
  return {std::max<Index>(most[0] - landed.begin[axis], 0),
          std::max<Index>(landed.end[axis] - most[0] - lines.front().lines(), 0)};
}

}  // namespace

FbpSetup::FbpSetup(const Operator& a, FbpOptions checked) : options(std::move(checked)) {
  const Orbit orbit = orbit_of(a.scan(), a.whole_grid().center());
  std::vector<DetectorLine> lines;
  lines.reserve(a.scan().views());
  for (Index view = 0; view < a.scan().views(); ++view) lines.emplace_back(a.scan(), orbit, view);

  std::optional<Redundancy> redundancy;
  Widening widening;
  if (options.weighting == Weighting::automatic) widening = Widening(lines, redundancy.emplace(orbit, lines));
  report = report_on(a.grid(), a.scan(), orbit, lines, redundancy);

  const RowLayout layout = row_layout(orbit, lines.front(), widening, options);
  const bool repeats_lines = layout.padded && !a.geometry().planar;
  const auto repeats = repeats_lines ? needed_repeats(a, orbit, lines, widening) : std::array<Index, 2>{};
  const SharedGeometry geometry = filtered_geometry(a, orbit, widening, repeats);

  RowFilter rows = row_filter(layout, options, lines, redundancy, widening, *geometry, a.grid().voxel_size().back());
  back = {geometry, Operation::interpolating, std::make_shared<const RowFilter>(rows), repeats};
  rows.layout.adjoint = true;
  adjoint = {geometry, Operation::spreading, std::make_shared<const RowFilter>(std::move(rows)), repeats};
}

}  // namespace raysum::detail
