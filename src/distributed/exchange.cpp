#include "src/distributed/exchange.hpp"

#include <algorithm>

#include "src/streaming/reach.hpp"
#include "src/support/message.hpp"

namespace raysum::detail {
namespace {

// Of a message, unless one view has more.
constexpr Index kMessageElements = Index{1} << 26;

// Of the widest band, so that any two ranks cut a message alike.
Index view_elements(const Team& team, const Extents& projections) {
  Index most = 1;
  for (int rank = 0; rank < team.size(); ++rank)
    most = std::max(most, team.pixels(rank, projections).with(1, 0, 1).size());
  return most;
}

Index message_views(const Team& team, const Extents& projections) {
  return std::clamp<Index>(kMessageElements / view_elements(team, projections), 1, projections[1]);
}

Region for_members(const Region& region, Index members) { return region.with(0, 0, members); }

}  // namespace

struct Exchange::Route {
  // In one round this rank's slab meets some rows of `ahead`, and the slab of `behind` meets some of its own.
  struct Round {
    int ahead, behind;
    Region voxels, their_pixels, own_pixels;
    Apply apply;
  };

  Region slab, band;
  std::vector<Round> rounds;
};

Exchange::Route Exchange::route_of(const Team& team, const Mapping& whole, Index members) {
  const Reach reach(whole);
  const Extents volume = whole.volume(members);
  const Extents projections = whole.projections(members);
  const int rank = team.rank();
  const Index step = message_views(team, projections);
  Route route{team.voxels(rank, volume), team.pixels(rank, projections), {}};
  for (int shift = 1; shift < team.size(); ++shift) {
    const int ahead = (rank + shift) % team.size();
    const int behind = (rank + team.size() - shift) % team.size();
    for (Index view = 0; view < projections[1]; view += step) {
      const auto met = [&](int slab, int band) {
        const Region rows = team.pixels(band, projections).with(1, view, std::min(view + step, projections[1]));
        const Region pixels = reach.pixels(rows, team.voxels(slab, volume));
        const Region voxels = pixels.size() > 0 ? reach.voxels(team.voxels(slab, volume), pixels) : Region{};
        return std::pair{voxels, voxels.size() > 0 ? pixels : Region{}};
      };
      const auto [voxels, theirs] = met(rank, ahead);
      const Region ours = met(behind, rank).second;
      if (theirs.size() + ours.size() == 0) continue;
      route.rounds.push_back({ahead, behind, voxels, theirs, ours, {}});
    }
  }
  return route;
}

std::vector<Mapping> Exchange::pieces(const Team& team, const Mapping& whole, Index members) {
  std::vector<Mapping> all{own_piece(team, whole)};
  for (const Route::Round& round : route_of(team, whole, members).rounds) {
    if (round.their_pixels.size() > 0) all.push_back(whole.piece(round.voxels, round.their_pixels));
  }
  return all;
}

Mapping Exchange::own_piece(const Team& team, const Mapping& whole) {
  const Extents volume = whole.volume(1);
  return whole.piece(whole.has_input() ? team.voxels(team.rank(), volume) : Region::all(volume),
                     team.pixels(team.rank(), whole.projections(1)));
}

Index Exchange::most_elements(const Team& team, const Mapping& whole, Index members) {
  const Extents projections = whole.projections(members);
  return message_views(team, projections) * view_elements(team, projections) +
         Region::all(whole.volume(members)).with(team.layers().volume_axis, 0, 1).size();
}

Apply Exchange::prepare(const Mapping& whole, const Prepare& local) {
  team_.require_same(whole);
  if (whole.filter && whole.line_axis() == team_.layers().detector_axis)
    refuse("fbp filters this scan along the axis of the detector that the ranks share. Use a solver, or one rank.");
  Apply own = local(own_piece(team_, whole));
  if (!whole.has_input()) return own;

  Route route = route_of(team_, whole, members_);
  for (Route::Round& round : route.rounds) {
    if (round.their_pixels.size() > 0) round.apply = local(whole.piece(round.voxels, round.their_pixels));
  }
  const Extents projections = whole.projections(members_);
  const Index step = message_views(team_, projections);
  if (const Index size = step * view_elements(team_, projections); !route.rounds.empty() && size > rows_size_) {
    rows_ = job_.allocate(size);
    rows_size_ = size;
  }
  return [this, own = std::move(own), route = std::move(route), is_back = whole.is_back()](
             const Input& input, const Output& output, bool accumulate) {
    own(input, output, accumulate);
    is_back ? back(route, input, output) : forward(route, input, output);
  };
}

void Exchange::forward(const Route& route, const Input& volume, const Output& projections) {
  const Index members = volume.shape[0];
  for (const Route::Round& round : route.rounds) {
    const Region theirs = for_members(round.their_pixels, members);
    const Region ours = for_members(round.own_pixels, members);
    if (round.apply)
      round.apply(for_members(round.voxels, members).of(volume, route.slab), theirs.packed_at(rows_), false);
    trade(rows_, theirs.size(), round.ahead, ours.size(), round.behind);
    if (ours.size() == 0) continue;
    const Output sums = ours.of(projections, route.band);
    job_.run(Combine{sums, sums, ours.packed_at(rows_)}, {{1, 1}});
  }
}

void Exchange::back(const Route& route, const Input& projections, const Output& volume) {
  const Index members = volume.shape[0];
  for (const Route::Round& round : route.rounds) {
    const Region theirs = for_members(round.their_pixels, members);
    const Region ours = for_members(round.own_pixels, members);
    if (ours.size() > 0) job_.run(Combine{ours.packed_at(rows_), ours.of(projections, route.band)}, {{1}});
    trade(rows_, ours.size(), round.behind, theirs.size(), round.ahead);
    if (round.apply)
      round.apply(theirs.packed_at<const float>(rows_), for_members(round.voxels, members).of(volume, route.slab),
                  true);
  }
}

Halo Exchange::halo(const Input& slab, int side) {
  const int axis = team_.layers().volume_axis;
  const Index edge = side > 0 ? 0 : slab.shape[axis] - 1;
  const Region slice = Region::all(extents_of(slab)).with(axis, edge, edge + 1);
  if (slice_ == nullptr) slice_ = job_.allocate(for_members(slice, members_).size());
  const auto size_for = [&](int rank) { return rank >= 0 && rank < team_.size() ? slice.size() : 0; };
  const int to = team_.rank() - side;
  const int from = team_.rank() + side;
  job_.run(Combine{slice.packed_at(slice_), slice.of(slab)}, {{1}});
  trade(slice_, size_for(to), to, size_for(from), from);
  if (size_for(from) == 0) return {};
  Halo halo{axis, slice.packed_at<const float>(slice_)};
  halo.slice.stride[axis] = 0;
  return halo;
}

void Exchange::trade(float* room, Index sent, int to, Index received, int from) {
  outbox_.resize(sent);
  inbox_.resize(received);
  if (sent > 0) job_.download(room, contiguous(outbox_.data(), {1, 1, 1, sent}));
  team_.communicator().trade(outbox_, to, inbox_, from);
  if (received > 0) job_.upload(contiguous<const float>(inbox_.data(), {1, 1, 1, received}), room);
}

}  // namespace raysum::detail
