// Grids and scans, to and from their structs.
#include "matlab/gateway/commands.hpp"
#include "matlab/gateway/messages.hpp"

namespace raysum::matlab {
namespace {

Values numbers(const std::optional<Value>& value) { return value ? value->numbers() : Values(); }

Values spacings(const std::optional<Value>& value) { return value ? flipped(value->numbers()) : Values(1.0); }

bool checks_angles(Arguments& arguments) {
  const std::optional<Value> value = arguments.option("check_angles");
  return !value || value->flag();
}

Shape detector_of(const Value& value) {
  Shape detector = flipped(value.integers());
  if (detector.size() > 2) value.refuse("[cols rows], or cols in 2D");
  return detector;
}

std::optional<Value> given(const Value& value) { return value.is_empty() ? std::nullopt : std::optional(value); }

Grid make_grid(const Value& shape, const std::optional<Value>& voxel_size, const std::optional<Value>& center) {
  const Shape sizes = flipped(shape.integers());
  if (sizes.size() != 2 && sizes.size() != 3) shape.refuse("[nx ny nz], or [nx ny] in 2D");
  std::vector<double> point = center ? center->numbers() : std::vector<double>(sizes.size());
  if (point.size() != sizes.size()) center->refuse(sizes.size() == 2 ? "[x y]" : "[x y z]");
  point.resize(3);
  return Grid(sizes, spacings(voxel_size), {point[0], point[1], point[2]});
}

// `find(name)` gives one of the vectors, or nothing.
template <class Find>
Scan make_scan(Beam beam, const Shape& detector, Find find) {
  const int ndim = static_cast<int>(detector.size()) + 1;
  const auto vectors = [&](const std::string& name) {
    const std::optional<Value> value = find(name.c_str());
    if (!value && (ndim == 3 || name != "v"))
      refuse(name + " is missing, but a " + std::to_string(ndim) + "D scan needs it.");
    return value ? value->vectors(ndim) : std::vector<Vec3>();
  };
  if (beam == Beam::parallel)
    return parallel_vectors(detector, {vectors("ray"), vectors("center"), vectors("u"), vectors("v")});
  return cone_vectors(detector,
                      {vectors("source"), vectors("center"), vectors("u"), vectors("v"), numbers(find("radius"))});
}

Results result(const Grid& grid) {
  return {record({{"kind", mxCreateString("raysum.Grid")},
                  {"shape", row(flipped(grid.shape()))},
                  {"voxel_size", row(flipped(grid.voxel_size()))},
                  {"center", rows({grid.center()}, grid.ndim())}})};
}

Results result(const Scan& scan) {
  const Index radii = std::ssize(scan.radius());
  return {record({{"kind", mxCreateString("raysum.Scan")},
                  {"beam", mxCreateString(scan.beam() == Beam::cone ? "cone" : "parallel")},
                  {"detector", row(flipped(scan.detector()))},
                  {"ray", rows(scan.ray(), scan.ndim())},
                  {"source", rows(scan.source(), scan.ndim())},
                  {"center", rows(scan.center(), scan.ndim())},
                  {"u", rows(scan.u(), scan.ndim())},
                  {"v", rows(scan.v(), scan.ndim())},
                  {"radius", doubles(scan.radius(), {radii == 0 ? 0 : 1, radii})}})};
}

template <class GridOrScan>
Results finished(const GridOrScan& made, const Arguments& arguments) {
  arguments.finish();
  return result(made);
}

Results from_vectors(Beam beam, Arguments& arguments) {
  const Shape detector = detector_of(arguments.next("detector"));
  return finished(make_scan(beam, detector, [&](const char* name) { return arguments.option(name); }), arguments);
}

}  // namespace

Grid read_grid(const Value& value) {
  value.require_object("raysum.Grid");
  return make_grid(value.field("shape"), value.field("voxel_size"), value.field("center"));
}

Scan read_scan(const Value& value) {
  value.require_object("raysum.Scan");
  const Beam beam = value.field("beam").choice({"parallel", "cone"}) == 0 ? Beam::parallel : Beam::cone;
  return make_scan(beam, detector_of(value.field("detector")),
                   [&](const char* name) { return given(value.field(name)); });
}

Results command::grid(Arguments& arguments) {
  const Value shape = arguments.next("shape");
  const std::optional<Value> voxel_size = arguments.option("voxel_size");
  return finished(make_grid(shape, voxel_size, arguments.option("center")), arguments);
}

Results command::covering(Arguments& arguments) {
  return finished(Grid::covering(read_scan(arguments.next("scan"))), arguments);
}

Results command::scan(Arguments& arguments) { return finished(read_scan(arguments.next("scan")), arguments); }

Results command::parallel_beam(Arguments& arguments) {
  const std::vector<double> angles = arguments.next("angles").numbers();
  const Shape detector = detector_of(arguments.next("detector"));
  ParallelBeamOptions options{.pixel_size = spacings(arguments.option("pixel_size")),
                              .axis_column = numbers(arguments.option("axis_column")),
                              .axis_row = numbers(arguments.option("axis_row")),
                              .check_angles = checks_angles(arguments)};
  if (const auto value = arguments.option("tilt")) options.tilt = value->number();
  return finished(raysum::parallel_beam(angles, detector, options), arguments);
}

Results command::cone_beam(Arguments& arguments) {
  const std::vector<double> angles = arguments.next("angles").numbers();
  const Shape detector = detector_of(arguments.next("detector"));
  ConeBeamOptions options{.pixel_size = spacings(arguments.option("pixel_size")),
                          .source_distance = arguments.required("source_distance").numbers(),
                          .detector_distance = arguments.required("detector_distance").numbers(),
                          .axis_column = numbers(arguments.option("axis_column")),
                          .axis_row = numbers(arguments.option("axis_row")),
                          .check_angles = checks_angles(arguments)};
  if (const auto value = arguments.option("rise_per_turn")) options.rise_per_turn = value->number();
  if (const auto value = arguments.option("curved")) options.curved = value->flag();
  return finished(raysum::cone_beam(angles, detector, options), arguments);
}

Results command::parallel_vectors(Arguments& arguments) { return from_vectors(Beam::parallel, arguments); }

Results command::cone_vectors(Arguments& arguments) { return from_vectors(Beam::cone, arguments); }

Results command::join_scans(Arguments& arguments) {
  std::vector<Scan> scans;
  for (const mxArray* each : arguments.next("scans").cells()) scans.push_back(read_scan({each, "One of the scans"}));
  return finished(raysum::join_scans(scans), arguments);
}

Results command::subset(Arguments& arguments) {
  const Scan whole = read_scan(arguments.next("scan"));
  return finished(whole.subset(arguments.next("views").indices(whole.views())), arguments);
}

Results command::shifted(Arguments& arguments) {
  const Scan before = read_scan(arguments.next("scan"));
  return finished(before.shifted(arguments.next("offset").vectors(before.ndim())), arguments);
}

Results command::rotated(Arguments& arguments) {
  const Scan before = read_scan(arguments.next("scan"));
  const Values angle = arguments.next("angle").numbers();
  Rotation rotation{.check_angles = checks_angles(arguments)};
  if (const auto value = arguments.option("axis")) {
    if (before.ndim() == 2) refuse("axis was given, but a 2D scan can only turn in its plane.");
    rotation.axis = value->vectors(3);
  }
  if (const auto value = arguments.option("center")) rotation.center = value->vectors(before.ndim());
  return finished(before.rotated(angle, rotation), arguments);
}

Results command::corrected(Arguments& arguments) {
  const Scan before = read_scan(arguments.next("scan"));
  const Correction correction{numbers(arguments.option("shift_u")), numbers(arguments.option("shift_v")),
                              numbers(arguments.option("roll")), checks_angles(arguments)};
  return finished(before.corrected(correction), arguments);
}

Results command::binned(Arguments& arguments) {
  const Scan before = read_scan(arguments.next("scan"));
  return finished(before.binned(flipped(arguments.next("factor").integers())), arguments);
}

}  // namespace raysum::matlab
