#include "src/fbp/setup.hpp"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "src/fbp/continuation.hpp"
#include "src/fbp/filter_tables.hpp"
#include "src/fbp/report.hpp"
#include "src/geometry/slabs.hpp"
#include "src/streaming/reach.hpp"

namespace raysum::detail {
namespace {

// The geometry of the filtered projections: each line is widened, and the first and the last line are repeated.
SharedGeometry filtered_geometry(const Operator& a, const Orbit& orbit, const Widening& widening,
                                 std::array<Index, 2> repeats) {
  const std::array wider{widening.whole(0), widening.whole(1)};
  if (wider[0] + wider[1] + repeats[0] + repeats[1] == 0 && !(orbit.cone && a.geometry().planar))
    return a.shared_geometry();
  const auto [more_rows, more_cols] = orbit.lines_are_columns ? std::pair{wider, repeats} : std::pair{repeats, wider};
  const Scan scan = with_pixels(a.scan(), {-more_rows[0], a.geometry().rows + more_rows[1]},
                                {-more_cols[0], a.geometry().cols + more_cols[1]});
  return std::make_shared<const Geometry>(with_squared_magnification(lower(a.grid(), scan, 1, a.geometry().subvoxels)));
}

// How often to repeat the first and the last line: enough to fill the field of view, but no more than the grid reads.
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

}  // namespace

FbpSetup::FbpSetup(const Operator& a, FbpOptions checked) : options(std::move(checked)) {
  const Orbit orbit = orbit_of(a.scan(), a.grid().center());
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
