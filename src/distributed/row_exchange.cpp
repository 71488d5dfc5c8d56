#include "src/distributed/row_exchange.hpp"

#include <algorithm>

#include "src/streaming/reach.hpp"
#include "src/support/message.hpp"

namespace raysum::detail {
namespace {

// The most elements of a message, unless a single view has more.
constexpr Index kMessageElements = Index{1} << 26;

// The elements of one view in the widest band of rows. All ranks use this size, so that they cut messages alike.
Index view_elements(const RankGroup& ranks, const Extents& projections) {
  Index most = 1;
  for (int rank = 0; rank < ranks.size(); ++rank)
    most = std::max(most, ranks.pixels(rank, projections).with(1, 0, 1).size());
  return most;
}

Index message_views(const RankGroup& ranks, const Extents& projections) {
  return std::clamp<Index>(kMessageElements / view_elements(ranks, projections), 1, projections[1]);
}

Region for_members(const Region& region, Index members) { return region.with(0, 0, members); }

}  // namespace

struct RowExchange::Route {
  // In a round, this rank's slab meets some rows of `rank_ahead`, and the slab of `rank_behind` some of its own.
  struct Round {
    int rank_ahead, rank_behind;
    Region voxels, their_pixels, own_pixels;
    Apply apply;
  };

  Region slab, band;
  std::vector<Round> rounds;
};

RowExchange::Route RowExchange::route_of(const RankGroup& ranks, const Mapping& whole, Index members) {
  const Reach reach(whole);
  const Extents volume = whole.volume(members);
  const Extents projections = whole.projections(members);
  const int rank = ranks.rank();
  const Index step = message_views(ranks, projections);
  Route route{ranks.voxels(rank, volume), ranks.pixels(rank, projections), {}};
  for (int shift = 1; shift < ranks.size(); ++shift) {
    const int rank_ahead = (rank + shift) % ranks.size();
    const int rank_behind = (rank + ranks.size() - shift) % ranks.size();
    for (Index view = 0; view < projections[1]; view += step) {
      const auto met = [&](int slab, int band) {
        const Region rows = ranks.pixels(band, projections).with(1, view, std::min(view + step, projections[1]));
        const Region pixels = reach.pixels(rows, ranks.voxels(slab, volume));
        const Region voxels = pixels.size() > 0 ? reach.voxels(ranks.voxels(slab, volume), pixels) : Region{};
        return std::pair{voxels, voxels.size() > 0 ? pixels : Region{}};
      };
      const auto [voxels, theirs] = met(rank, rank_ahead);
      const Region ours = met(rank_behind, rank).second;
      if (theirs.size() + ours.size() == 0) continue;
      route.rounds.push_back({rank_ahead, rank_behind, voxels, theirs, ours, {}});
    }
  }
  return route;
}

std::vector<Mapping> RowExchange::pieces(const RankGroup& ranks, const Mapping& whole, Index members) {
  std::vector<Mapping> all{own_piece(ranks, whole)};
  for (const Route::Round& round : route_of(ranks, whole, members).rounds) {
    if (round.their_pixels.size() > 0) all.push_back(whole.piece(round.voxels, round.their_pixels));
  }
  return all;
}

Mapping RowExchange::own_piece(const RankGroup& ranks, const Mapping& whole) {
  const Extents volume = whole.volume(1);
  return whole.piece(whole.has_input() ? ranks.voxels(ranks.rank(), volume) : Region::all(volume),
                     ranks.pixels(ranks.rank(), whole.projections(1)));
}

Index RowExchange::most_elements(const RankGroup& ranks, const Mapping& whole, Index members) {
  const Extents projections = whole.projections(members);
  return message_views(ranks, projections) * view_elements(ranks, projections) +
         Region::all(whole.volume(members)).with(ranks.layers().volume_axis, 0, 1).size();
}

Apply RowExchange::prepare(const Mapping& whole, const Prepare& local) {
  ranks_.require_same(whole);
  if (whole.filter && whole.line_axis() == ranks_.layers().detector_axis)
    refuse("fbp filters this scan along the axis of the detector that the ranks share. Use a solver, or one rank.");
  Apply own = local(own_piece(ranks_, whole));
  if (!whole.has_input()) return own;

  Route route = route_of(ranks_, whole, members_);
  for (Route::Round& round : route.rounds) {
    if (round.their_pixels.size() > 0) round.apply = local(whole.piece(round.voxels, round.their_pixels));
  }
  const Extents projections = whole.projections(members_);
  const Index step = message_views(ranks_, projections);
  if (const Index size = step * view_elements(ranks_, projections); !route.rounds.empty() && size > rows_size_) {
    rows_ = queue_.allocate(size);
    rows_size_ = size;
  }
  return [this, own = std::move(own), route = std::move(route), is_back = whole.is_back()](
             const Input& input, const Output& output, bool accumulate) {
    own(input, output, accumulate);
    is_back ? back(route, input, output) : forward(route, input, output);
  };
}

void RowExchange::forward(const Route& route, const Input& volume, const Output& projections) {
  const Index members = volume.shape[0];
  for (const Route::Round& round : route.rounds) {
    const Region theirs = for_members(round.their_pixels, members);
    const Region ours = for_members(round.own_pixels, members);
    if (round.apply)
      round.apply(for_members(round.voxels, members).of(volume, route.slab), theirs.packed_at(rows_), false);
    trade(rows_, theirs.size(), round.rank_ahead, ours.size(), round.rank_behind);
    if (ours.size() > 0) queue_.add(ours.packed_at(rows_), ours.of(projections, route.band));
  }
}

void RowExchange::back(const Route& route, const Input& projections, const Output& volume) {
  const Index members = volume.shape[0];
  for (const Route::Round& round : route.rounds) {
    const Region theirs = for_members(round.their_pixels, members);
    const Region ours = for_members(round.own_pixels, members);
    if (ours.size() > 0) queue_.copy(ours.of(projections, route.band), ours.packed_at(rows_));
    trade(rows_, ours.size(), round.rank_behind, theirs.size(), round.rank_ahead);
    if (round.apply)
      round.apply(theirs.packed_at<const float>(rows_), for_members(round.voxels, members).of(volume, route.slab),
                  true);
  }
}

Halo RowExchange::halo(const Input& slab, int side) {
  const int axis = ranks_.layers().volume_axis;
  const Index edge = side > 0 ? 0 : slab.shape[axis] - 1;
  const Region slice = Region::all(extents_of(slab)).with(axis, edge, edge + 1);
  if (slice_ == nullptr) slice_ = queue_.allocate(for_members(slice, members_).size());
  const auto size_for = [&](int rank) { return rank >= 0 && rank < ranks_.size() ? slice.size() : 0; };
  const int to = ranks_.rank() - side;
  const int from = ranks_.rank() + side;
  queue_.copy(slice.of(slab), slice.packed_at(slice_));
  trade(slice_, size_for(to), to, size_for(from), from);
  if (size_for(from) == 0) return {};
  Halo halo{axis, slice.packed_at<const float>(slice_)};
  halo.slice.stride[axis] = 0;
  return halo;
}

void RowExchange::trade(float* buffer, Index sent, int to, Index received, int from) {
  outbox_.resize(sent);
  inbox_.resize(received);
  if (sent > 0) queue_.download(buffer, contiguous(outbox_.data(), {1, 1, 1, sent}));
  ranks_.communicator().trade(outbox_, to, inbox_, from);
  if (received > 0) queue_.upload(contiguous<const float>(inbox_.data(), {1, 1, 1, received}), buffer);
}

}  // namespace raysum::detail
