#include "src/splitting/team.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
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
    refuse("slices is ", tuple_text(slices), ", but needs a positive number for each of the ", ranks,
           " ranks, with a sum of ", total, ".");
  }
  std::vector<Range> slabs;
  for (const Index count : slices) {
    const int begin = slabs.empty() ? 0 : slabs.back().end;
    slabs.push_back({begin, begin + static_cast<int>(count)});
  }
  return slabs;
}

// The rows that the slabs land on, but one at least for each.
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

}  // namespace

Team::Team(const SharedGeometry& geometry, std::shared_ptr<Communicator> communicator, std::vector<Index> slices)
    : communicator_(std::move(communicator)), rank_(communicator_->rank()) {
  if (geometry->planar) refuse("grid is 2D, but ranks share a 3D one. Give each rank its own images instead.");
  const Mapping whole{geometry, Operation::forward};
  layers_ = layers_of(whole);
  const Index all_slices = whole.volume(1)[layers_.volume_axis];
  const Index rows = whole.projections(1)[layers_.detector_axis];
  const int ranks = communicator_->size();
  if (ranks > std::min(all_slices, rows)) {
    refuse("There are ", ranks, " ranks, but along the rotation axis only ", all_slices, " slices and ", rows,
           " pixels. Each rank needs one of both.");
  }
  slices_ = slabs_of(std::move(slices), all_slices, ranks);
  rows_ = bands_of(slices_, layers_, static_cast<int>(rows));
}

Region Team::voxels(int rank, const Extents& volume) const {
  return Region::all(volume).with(layers_.volume_axis, slices_[rank].begin, slices_[rank].end);
}

Region Team::pixels(int rank, const Extents& projections) const {
  return Region::all(projections).with(layers_.detector_axis, rows_[rank].begin, rows_[rank].end);
}

std::vector<Sums> Team::total(const std::vector<Sums>& sums) const {
  std::vector<double> values;
  for (const Sums& member : sums) values.insert(values.end(), {member.first, member.second});
  const std::vector<double> all = communicator_->gather(values);
  std::vector<Sums> totals(sums.size());
  for (std::size_t k = 0; k < all.size(); k += 2) totals[k / 2 % totals.size()] += {all[k], all[k + 1]};
  return totals;
}

bool Team::anywhere(bool holds) const { return total({{holds ? 1. : 0.}}).front().first > 0; }

void Team::require_same(const char* what, std::initializer_list<double> values) const {
  std::vector<double> padded(values);
  padded.resize(16);  // so that ranks in different calls get this far
  const std::vector<double> all = communicator_->gather(padded);
  for (std::size_t k = 0; k < all.size(); ++k) {
    if (all[k] == all[k % padded.size()]) continue;
    refuse("Ranks 0 and ", k / padded.size(), " differ in ", what, ", but all must make the same call.");
  }
}

}  // namespace raysum::detail
