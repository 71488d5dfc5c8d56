#include "src/splitting/mapping.hpp"

#include "src/geometry/crop.hpp"

namespace raysum::detail {
namespace {

// Copies a profile to another table, unless the view before had the same.
Profile moved(Profile profile, const Profile* before, Profile moved_before, const RowFilter& from, RowFilter& to) {
  if (before != nullptr && before->first == profile.first) return moved_before;
  const auto first = from.profiles.begin() + profile.first;
  to.profiles.insert(to.profiles.end(), first, first + profile.last + 1);
  return {std::ssize(to.profiles) - profile.last - 1, profile.last};
}

RowFilter cropped(const RowFilter& whole, const Region& pixels) {
  const int axis = whole.layout.transposed ? 3 : 2;
  RowFilter part{whole.layout, {}, {}, {}};
  part.layout.rows = static_cast<int>(pixels.length(axis));
  part.layout.half_rows_off += static_cast<int>(pixels.begin[axis] + pixels.end[axis] - whole.layout.rows);
  ViewFactors last{};
  for (Index index = pixels.begin[1]; index < pixels.end[1]; ++index) {
    const ViewFactors* const before = index > pixels.begin[1] ? &whole.views[index - 1] : nullptr;
    ViewFactors view = whole.views[index];
    view.before = moved(view.before, before != nullptr ? &before->before : nullptr, last.before, whole, part);
    view.after = moved(view.after, before != nullptr ? &before->after : nullptr, last.after, whole, part);
    last = part.views.emplace_back(view);
    if (whole.taps.size() > 1 || part.taps.empty()) part.taps.push_back(whole.taps[index % whole.taps.size()]);
  }
  return part;
}

void project(Job& job, const Mapping& mapping, const Input& input, const Output& output, bool accumulate) {
  const Geometry& geometry = *mapping.geometry;
  if (geometry.subvoxels == 1 || !interpolates(mapping.operation))
    return job.apply(mapping.geometry, mapping.operation, input, output, accumulate);
  for (int point = 0; point < geometry.points_per_voxel(); ++point) {
    job.apply(std::make_shared<const Geometry>(for_point(geometry, point)), mapping.operation, input, output,
              accumulate || point > 0);
  }
}

// From the detector's order to the filter's, or back.
template <class T>
Strided<T> swapped_for(const RowFilter& filter, const Strided<T>& array) {
  return filter.layout.transposed ? array.permuted(1, 3, 2) : array;
}

}  // namespace

Extents Mapping::volume(Index members) const {
  return {members, geometry->size[2], geometry->size[1], geometry->size[0]};
}

Extents Mapping::projections(Index members) const {
  Extents extents{members, geometry->views(), geometry->rows, geometry->cols};
  if (filter) extents[line_axis()] = filter->layout.measured.size();
  return extents;
}

double Mapping::updates(Index members) const {
  const int samples = interpolates(operation) ? geometry->points_per_voxel() : geometry->subrows * geometry->subcols;
  return static_cast<double>(size_of(volume(members))) * samples * geometry->views();
}

Region Mapping::filtered(const Region& pixels) const {
  return filter ? pixels.with(line_axis(), 0, filter->layout.filtered.size()) : pixels;
}

Index Mapping::filtered_size(Index elements) const {
  return filter ? elements / filter->layout.measured.size() * filter->layout.filtered.size() : 0;
}

Mapping Mapping::piece(const Region& voxels, const Region& pixels) const {
  const bool has_all_pixels = pixels.extents() == projections(pixels.length(0));
  if (has_all_pixels && voxels.extents() == volume(voxels.length(0))) return *this;
  return {std::make_shared<const Geometry>(cropped(*geometry, voxels, filtered(pixels))), operation,
          !filter || has_all_pixels ? filter : std::make_shared<const RowFilter>(cropped(*filter, pixels))};
}

void apply_mapping(Job& job, const Mapping& mapping, const Input& input, const Output& output, bool accumulate,
                   float* filtered, Turn turn) {
  const bool adds = accumulate || !turn.is_first;
  if (!mapping.filter) return project(job, mapping, input, output, adds);
  const RowFilter& filter = *mapping.filter;
  const Output lines = contiguous(
      filtered, {output.shape[0], mapping.geometry->views(), filter.layout.rows, filter.layout.filtered.size()});
  if (mapping.is_back()) {
    job.filter_rows(mapping.filter, swapped_for(filter, input), lines);
    project(job, mapping, swapped_for(filter, lines.read_only()), output, adds);
  } else {
    project(job, mapping, input, swapped_for(filter, lines), adds);
    if (turn.is_last) job.filter_rows(mapping.filter, lines.read_only(), swapped_for(filter, output));
  }
}

}  // namespace raysum::detail
