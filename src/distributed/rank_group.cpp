#include "src/distributed/rank_group.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <type_traits>
#include <utility>

#include "src/support/message.hpp"

namespace raysum::detail {
namespace {

std::vector<Range> slabs_of(std::vector<Index> slices, Index total, Index ranks) {
  for (Index rank = 0, even = slices.empty() ? ranks : 0; rank < even; ++rank)
    slices.push_back((rank + 1) * total / ranks - rank * total / ranks);
  const auto fits = [&](Index count) { return count > 0 && count <= total; };
  if (std::ssize(slices) != ranks || !std::ranges::all_of(slices, fits) ||
      std::reduce(slices.begin(), slices.end()) != total) {
    refuse_argument("slices", "is ", tuple_text(slices), ", but needs a positive number for each of the ", ranks,
                    " ranks, with a sum of ", total, ".");
  }
  std::vector<Range> slabs;
  for (const Index count : slices) {
    const int begin = slabs.empty() ? 0 : slabs.back().end;
    slabs.push_back({begin, begin + static_cast<int>(count)});
  }
  return slabs;
}

// Gives each rank the detector rows that its slab lands on, and at least one.
std::vector<Range> bands_of(const std::vector<Range>& slabs, const Layers& layers, int rows) {
  const bool descends = layers.rows_per_slice < 0;
  std::vector<Range> bands;
  int begin = 0;
  for (const Range slab : slabs) {
    const double edge = layers.first_row + slab.end * layers.rows_per_slice;
    const auto later = static_cast<int>(slabs.size() - bands.size() - 1);
    const int end =
        later == 0
            ? rows
            : static_cast<int>(std::clamp<double>(std::round(descends ? rows - edge : edge), begin + 1, rows - later));
    bands.push_back(descends ? Range{rows - end, rows - begin} : Range{begin, end});
    begin = end;
  }
  return bands;
}

// A checksum of a list of numbers. It allows for rounding, since two machines may round a sine differently.
struct Checksum {
  double sum = 0, slack = 0;
  double phase = 0;

  template <class Real>
  void add(Real value) {
    constexpr double kGoldenShare = 0.6180339887498949;  // no two places get one weight
    phase += kGoldenShare - (phase + kGoldenShare >= 1 ? 1 : 0);
    sum += (1 + phase) * value;
    slack += (std::is_same_v<Real, float> ? 1e-6 : 1e-12) * std::abs(value);
  }
};

Checksum rays_checksum(const Geometry& geometry) {
  Checksum rays;
  for (const double count : {geometry.size[0], geometry.size[1], geometry.size[2], geometry.rows, geometry.cols})
    rays.add(count);
  geometry.visit([&](const auto& views) {
    for (const auto& view : views) {
      const Perspective seen = perspective_of(view, geometry);
      for (const DetectorAxis<double>& axis : {seen.across, seen.depth, seen.height}) {
        for (const double value : {axis.at_origin, axis.per_voxel[0], axis.per_voxel[1], axis.per_voxel[2]})
          rays.add(value);
      }
      for (const double value : {seen.first_height, seen.row.middle, seen.row.middle_across, seen.row.turn})
        rays.add(value);
    }
  });
  for (const SlabLayout& layout : geometry.slab_layouts) {
    for (const double value : {layout.axes[0], layout.axes[1], layout.slabs}) rays.add(value);
  }
  return rays;
}

}  // namespace

RankGroup::RankGroup(const SharedGeometry& geometry, std::shared_ptr<Communicator> communicator,
                     std::vector<Index> slices)
    : communicator_(std::move(communicator)), rank_(communicator_->rank()) {
  if (geometry->planar)
    refuse_argument("grid", "is 2D, but ranks share a 3D one. Give each rank its own images instead.");
  const Mapping whole{geometry, Operation::forward};
  layers_ = layers_of(whole);
  const Index all_slices = whole.volume(1)[layers_.volume_axis];
  const Index rows = whole.projections(1)[layers_.detector_axis];
  const int count = communicator_->size();
  if (count > std::min(all_slices, rows)) {
    refuse("There are ", count, " ranks, but along the rotation axis only ", all_slices, " slices and ", rows,
           " pixels. Each rank needs one of both.");
  }
  slices_ = slabs_of(std::move(slices), all_slices, count);
  rows_ = bands_of(slices_, layers_, static_cast<int>(rows));
}

Region RankGroup::voxels(int rank, const Extents& volume) const {
  return Region::all(volume).with(layers_.volume_axis, slices_[rank].begin, slices_[rank].end);
}

Region RankGroup::pixels(int rank, const Extents& projections) const {
  return Region::all(projections).with(layers_.detector_axis, rows_[rank].begin, rows_[rank].end);
}

std::vector<Sums> RankGroup::sum(const std::vector<Sums>& sums) const {
  std::vector<double> values;
  for (const Sums& member : sums) values.insert(values.end(), {member.first, member.second});
  const std::vector<double> all = communicator_->gather(values);
  std::vector<Sums> totals(sums.size());
  for (std::size_t k = 0; k < all.size(); k += 2) totals[k / 2 % totals.size()] += {all[k], all[k + 1]};
  return totals;
}

bool RankGroup::any(bool condition) const { return sum({{condition ? 1. : 0.}}).front().first > 0; }

void RankGroup::require_same(const char* what, std::initializer_list<double> values) const {
  std::vector<double> padded(values);
  padded.resize(16);  // so that ranks in different calls get this far
  const std::vector<double> all = communicator_->gather(padded);
  for (std::size_t k = 0; k < all.size(); ++k) {
    if (all[k] == all[k % padded.size()]) continue;
    refuse("Ranks 0 and ", k / padded.size(), " differ in ", what, ", but all must make the same call.");
  }
}

void RankGroup::require_same(const Mapping& whole) const {
  Checksum rays = rays_checksum(*whole.geometry);
  for (const Range slab : slices_) rays.add(static_cast<double>(slab.end));
  Checksum taps;
  Checksum weights;
  if (whole.filter) {
    for (const Index repeats : whole.repeats) rays.add(static_cast<double>(repeats));
    const Profile padding = whole.filter->views.front().padding;
    for (Index k = 0; whole.filter->layout.padded && k <= padding.last; ++k)
      taps.add(whole.filter->profiles[padding.first + k]);
    for (const std::vector<double>& list : whole.filter->taps) {
      for (const double tap : list) taps.add(tap);
    }
    for (const float weight : whole.filter->profiles) weights.add(weight);
  }
  const double own[] = {taps.sum, taps.slack, weights.sum, weights.slack, rays.sum, rays.slack};
  const std::vector<double> all = communicator_->gather(own);
  for (std::size_t k = 0; k < all.size(); k += 2) {
    const std::size_t entry = k % std::size(own);
    if (!(std::abs(all[k] - all[entry]) > all[entry + 1])) continue;
    refuse("Ranks 0 and ", k / std::size(own), " differ in the projector or its views",
           whole.filter ? ", or in the options of fbp" : "", ", but all must make the same call.");
  }
}

}  // namespace raysum::detail
