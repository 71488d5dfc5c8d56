#include "src/streaming/tile_planner.hpp"

#include <algorithm>
#include <cmath>

namespace raysum::detail {
namespace {

constexpr Index kFloat = sizeof(float);

// A tile or a piece is no smaller than this share of its array, or than this many elements if that is less. Smaller
// ones would fit any limit, and take for ever.
constexpr Index kLeastShareOfArray = 256;
constexpr Index kEnoughElements = Index{1} << 22;

// Kernels gain nothing from a workspace of more elements than this.
constexpr Index kAmpleElements = Index{1} << 28;

// The model of a call's time. Copies go through the host's threads, whose rate both directions share in part.
constexpr double kOneWayElementsPerSecond = 8e9;
constexpr double kBothWaysElementsPerSecond = 12e9;
constexpr double kSecondsPerPiece = 4e-4;
constexpr double kUpdatesPerOutput = 24;  // what a piece costs each element of its tile, beside the projection
constexpr double kLongestPiece = 0.25;    // seconds, since a caller can interrupt only between pieces
constexpr double kRepeatShare = 0.25;     // of the time of uploading an element again, since many hosts copy slower
constexpr Index kSampledViews = 16;

Index least_elements(const Extents& array) { return std::min(size_of(array) / kLeastShareOfArray, kEnoughElements); }

// 1, 2, 3, 4, 6, 8, 12, ...
Index next_count(Index count) { return count % 3 == 0 ? count / 3 * 4 : count + std::max<Index>(count / 2, 1); }

// The lengths of ever more equal parts, down to 1.
std::vector<Index> part_lengths(Index total) {
  std::vector<Index> lengths{total};
  for (Index count = 2; lengths.back() > 1; count = next_count(count)) {
    if (ceil_div(total, count) < lengths.back()) lengths.push_back(ceil_div(total, count));
  }
  return lengths;
}

double real(Index value) { return static_cast<double>(value); }

}  // namespace

TilePlanner::TilePlanner(const Mapping& mapping, Index members, const DeviceSetup& setup)
    : mapping_(mapping),
      setup_(setup),
      input_(mapping.input(members)),
      output_(mapping.output(members)),
      layers_(layers_of(mapping)),
      reach_(mapping) {
  const auto axes = [](int across) { return Axes{across, across == 1 ? 2 : 1, across == 3 ? 2 : 3}; };
  input_axes_ = axes(mapping.is_back() ? layers_.detector_axis : layers_.volume_axis);
  output_axes_ = axes(mapping.is_back() ? layers_.volume_axis : layers_.detector_axis);
}

TilePlan TilePlanner::whole() const {
  TilePlan plan{output_, size_of(input_), mapping_.geometry->views(), true};
  plan.bytes = bytes(plan);
  plan.seconds = seconds(plan, {Region::all(input_), real(plan.capacity)});
  return plan;
}

std::optional<TilePlan> TilePlanner::best(Index limit) const {
  std::optional<TilePlan> best;
  if (const TilePlan plan = whole(); plan.bytes <= limit) best = plan;
  if (best && !setup_.stages_input && !setup_.stages_output && setup_.devices == 1) return best;
  for (const Extents& tile : tile_shapes()) {
    if (best && real(tiles({tile})) * kSecondsPerPiece / setup_.devices > best->seconds) continue;
    for (const TilePlan& plan : plans_with(tile)) {
      if (plan.bytes <= limit && (!best || plan.seconds < best->seconds)) best = plan;
    }
  }
  return best;
}

Index TilePlanner::least_bytes() const {
  Index least = whole().bytes;
  for (const Extents& tile : tile_shapes()) {
    for (const TilePlan& plan : plans_with(tile)) least = std::min(least, plan.bytes);
  }
  return least;
}

// The thicknesses of a tile that are worth trying: multiples of the kernels' run of slices, and a few fractions of it.
std::vector<Index> TilePlanner::thicknesses(Index total) const {
  const Index run = setup_.traits.slices_at_once;
  const bool fills_slices = layers_.share_weights && !mapping_.is_back() && !mapping_.geometry->planar;
  std::vector<Index> all{total, 1};
  for (Index slices = 2; slices < 16 * total; slices *= 2) {
    all.push_back(slices);
    if (!fills_slices || slices < run / 4) continue;
    for (const Index spanned : {slices - 1, slices - 2})  // rows between the slices need one more
      all.push_back(static_cast<Index>(std::min(real(spanned) * std::abs(layers_.rows_per_slice), real(total))) + 1);
  }
  std::erase_if(all, [&](Index thickness) { return thickness > total; });
  std::ranges::sort(all, std::greater());
  all.erase(std::unique(all.begin(), all.end()), all.end());
  return all;
}

// In 3D, a tile has either several whole members of the batch or a part of one. In 2D the members are the layers.
std::vector<Extents> TilePlanner::tile_shapes() const {
  std::vector<Extents> shapes;
  const bool planar = mapping_.geometry->planar;
  for (const Index members : planar ? std::vector<Index>{} : part_lengths(output_[0])) {
    if (members > 1) shapes.push_back({members, output_[1], output_[2], output_[3]});
  }
  const int across = planar ? 0 : output_axes_.across;
  for (const Index thickness : thicknesses(output_[across])) {
    for (const Index length : part_lengths(output_[output_axes_.outer])) {
      Extents& shape = shapes.emplace_back(Extents{1, output_[1], output_[2], output_[3]});
      shape[across] = thickness;
      shape[output_axes_.outer] = length;
    }
  }
  std::erase_if(shapes, [&](const Extents& shape) { return size_of(shape) < least_elements(output_); });
  return shapes;
}

Index TilePlanner::tiles(const TilePlan& plan) const {
  Index count = 1;
  for (int axis = 0; axis < 4; ++axis) count *= ceil_div(output_[axis], plan.tile[axis]);
  return count;
}

Region TilePlanner::tile(const TilePlan& plan, Index index) const {
  Region tile;
  for (int axis = 3; axis >= 0; --axis) {
    const Index count = ceil_div(output_[axis], plan.tile[axis]);
    tile.begin[axis] = index % count * plan.tile[axis];
    tile.end[axis] = std::min(tile.begin[axis] + plan.tile[axis], output_[axis]);
    index /= count;
  }
  return tile;
}

// An estimate from three tiles and a sample of the views.
TilePlanner::Demand TilePlanner::demand(const TilePlan& plan) const {
  Demand demand;
  for (const Index sixths : {1, 3, 5}) {
    Index index = 0;
    for (int axis = 1; axis < 4; ++axis) {
      const Index count = ceil_div(output_[axis], plan.tile[axis]);
      index = index * count + count * sixths / 6;
    }
    const Region sample = tile(plan, index);
    const Index step = ceil_div(mapping_.is_back() ? input_[1] : sample.length(1), kSampledViews);
    const Region needed = reach_.input(Region::all(input_).with(0, 0, plan.tile[0]), sample, step);
    demand.mean += real(needed.size()) / 3;
    if (needed.size() > demand.largest.size()) demand.largest = needed;
  }
  return demand;
}

std::vector<TilePlan> TilePlanner::plans_with(const Extents& tile) const {
  const Demand needed = demand({tile});
  const Index all = size_of(input_) / input_[0] * tile[0];
  const Index least = std::min(std::max(least_elements(input_), tile[0] * input_[input_axes_.inner]), all);
  const Index size = needed.largest.size();
  const Index layer = size / std::max<Index>(needed.largest.length(input_axes_.outer), 1);
  std::vector<TilePlan> plans;
  const auto add = [&](Index capacity) {
    TilePlan& plan = plans.emplace_back(TilePlan{tile, std::clamp(capacity, least, all), tile[1]});
    if (mapping_.is_back()) {  // so that the tables are no larger than the piece
      const Index fitting = plan.capacity * kFloat / std::max<Index>(setup_.traits.bytes_per_view, 1);
      plan.views = std::clamp(fitting, ceil_div(input_[1], kLeastShareOfArray), input_[1]);
    }
    plan.bytes = bytes(plan);
    plan.seconds = seconds(plan, needed);
  };
  add(size + size / 4);  // for a tile that needs more than those sampled
  add(size);
  for (Index count = 2; mapping_.has_input() && plans.back().capacity > least; count = next_count(count))
    add(count * layer < 2 * size ? ceil_div(size, count) + layer : size / count);
  return plans;
}

// A piece of the projections has room for the repeated lines of as many whole images as it could hold. One that is
// a band at the detector's end takes fewer views to make up for that.
Index TilePlanner::filtered_size(const TilePlan& plan) const {
  if (!mapping_.is_back()) return mapping_.filtered_size(size_of(plan.tile), plan.tile[0] * plan.tile[1]);
  return mapping_.filtered_size(plan.capacity, std::max(ceil_div(plan.capacity, input_[2] * input_[3]), plan.tile[0]));
}

Index TilePlanner::bytes(const TilePlan& plan) const {
  const Traits& traits = setup_.traits;
  const Index tile = size_of(plan.tile);
  const Index buffers = (setup_.stages_input ? plan.capacity : 0) + (setup_.stages_output ? tile : 0);
  Index workspace = mapping_.has_input() ? std::min(plan.capacity, kAmpleElements) : 0;
  if (mapping_.operation == Operation::forward) {  // two runs of slices, but at least any one plane, and some sums
    const Index voxels = size_of(input_) / input_[0];
    const Index plane = voxels / std::min({input_[1], input_[2], input_[3]});
    const Index runs = 2 * traits.slices_at_once * (voxels / input_[input_axes_.across]);
    workspace =
        std::min(plan.capacity, std::max({runs, plane, kAmpleElements / 2})) + std::min(tile, kAmpleElements) / 2;
  }
  return kFloat * ((plan.is_whole ? 1 : 2) * buffers + filtered_size(plan) + workspace) + traits.fixed_bytes +
         plan.views * traits.bytes_per_view;
}

// The kernels work on whole runs of slices. This is the ratio of that work to the work that is needed.
double TilePlanner::padding(const TilePlan& plan, const Demand& demand) const {
  const bool in_input = layers_.share_weights && !mapping_.is_back();
  const int across = output_axes_.across;
  const Index slices = in_input ? demand.largest.length(input_axes_.across) : plan.tile[across];
  const Index all = in_input ? input_[input_axes_.across] : output_[across];
  const Index members = layers_.share_weights ? plan.tile[0] : 1;
  const Index run = setup_.traits.slices_at_once;
  const Index count = slices * members;
  // A quarter of a run costs nearly half as much as a whole one.
  const double padded =
      2 * count > run ? real(ceil_div(count, run) * run) : 0.45 * real(ceil_div(4 * count, run) * run);
  return std::max(padded * real(ceil_div(output_[across], plan.tile[across])) / real(all * members), 1.);
}

double TilePlanner::seconds(const TilePlan& plan, const Demand& demand) const {
  const double count = real(tiles(plan));
  const double tile = real(size_of(plan.tile));
  const double piece = real(std::min(plan.capacity, demand.largest.size()));
  const double per_tile =
      std::max({std::ceil(demand.mean / real(plan.capacity) - 1e-9), 1.,
                mapping_.is_back() ? std::ceil(real(demand.largest.length(1)) / real(plan.views)) : 1});
  const double pieces = count * per_tile;
  const double updates =
      mapping_.updates(output_[0]) * padding(plan, demand) + pieces * (tile + piece / 2) * kUpdatesPerOutput;
  const double computing = updates / setup_.traits.updates_per_second;
  const double up = setup_.stages_input ? count * demand.mean : 0;
  const double down = setup_.stages_output ? real(size_of(output_)) : 0;
  const double waiting = std::max(computing / pieces - kLongestPiece, 0.);
  if (plan.is_whole) return computing + (up + down) / kOneWayElementsPerSecond + (up + down > 0 ? waiting : 0);

  const double share = std::ceil(count / setup_.devices) / count;
  const double busy = share * (computing + pieces * kSecondsPerPiece);
  const double copying =
      std::max((up + down) / kBothWaysElementsPerSecond, std::max(up, down) / kOneWayElementsPerSecond);
  const double first_and_last = ((up > 0 ? piece : 0) + (down > 0 ? tile : 0)) / kOneWayElementsPerSecond;
  const double repeated = std::max(up - real(size_of(input_)), 0.) / kOneWayElementsPerSecond;
  return std::max(busy, copying) + 0.1 * std::min(busy, copying) + kRepeatShare * repeated + first_and_last +
         (up + down > 0 ? waiting : 0);
}

std::vector<Region> TilePlanner::pieces(const TilePlan& plan, const Region& tile) const {
  const Region all = Region::all(input_).with(0, tile.begin[0], tile.end[0]);
  if (!mapping_.has_input()) return {all};
  std::vector<Region> pieces;
  add_pieces(plan, tile, all, pieces);
  return pieces;
}

// NOLINTNEXTLINE(misc-no-recursion): a few levels for each of two axes
void TilePlanner::add_pieces(const TilePlan& plan, const Region& tile, const Region& within,
                             std::vector<Region>& pieces) const {
  const Region needed = reach_.input(within, tile);
  if (needed.size() == 0) return;
  const int axis = needed.length(input_axes_.outer) > 1 ? input_axes_.outer : input_axes_.across;
  Index most = std::max<Index>(plan.capacity / (needed.size() / needed.length(axis)), 1);
  if (mapping_.is_back() && axis == 1) most = std::min(most, plan.views);
  if (mapping_.is_back() && axis == 1 && mapping_.filter)
    most = std::clamp<Index>(filtered_size(plan) / mapping_.filtered(needed.with(1, 0, 1)).size(), 1, most);
  const Index parts = ceil_div(needed.length(axis), most);
  if (parts == 1) return pieces.push_back(needed);
  for (Index part = 0; part < parts; ++part) add_pieces(plan, tile, needed.part(axis, part, parts), pieces);
}

}  // namespace raysum::detail
