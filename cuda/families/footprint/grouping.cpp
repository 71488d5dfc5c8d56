#include "cuda/families/footprint/grouping.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <list>

namespace raysum::detail::gpu::footprints {
namespace {

// The members of a group are sought among this many that follow its first. A helix has one on each turn among them.
constexpr int kCandidates = 128;

// What a block needs beside what its warps read: the first row and column are rounded down, the latter to a block.
constexpr double kRounding[2] = {1.1, 8.1};
constexpr double kAfter[2] = {kRowsAfter, kColumnsAfter};

using Tiles = std::array<int, 2>;

// Views that lie far apart share no window, so a block takes several tiles of fewer views.
constexpr Tiles kArrangements[] = {{1, 1}, {1, 2}, {2, 1}, {2, 2}};

bool holds(Window window, int axis, double span) {
  return span + kRounding[axis] <= (axis == 0 ? window.rows : window.columns);
}

using Candidates = std::list<VirtualDetector>;

struct Proposal {
  Tiles tiles;
  std::vector<Candidates::iterator> members;
  Tiles blocks{};

  [[nodiscard]] double blocks_per_member() const {
    return static_cast<double>(blocks[0]) * blocks[1] / static_cast<double>(members.size());
  }

  // Positions are linear in the plane and in the block, so the extremes of both decide.
  [[nodiscard]] bool fits(Range planes, Window window) const {
    for (int test = 0; test < 8; ++test) {
      const int axis = test % 2;
      const int plane = test / 2 % 2 == 0 ? planes.begin : planes.end - 1;
      const double first = test / 4 == 0 ? 0 : (blocks[axis] - 1.) * tiles[axis] * kSide;
      double low = INFINITY;
      double high = -INFINITY;
      for (const auto member : members) {
        const double width = member->width_at(plane);
        const double corner = member->start[axis] + plane * member->drift[axis] + first * width;
        low = std::min(low, corner - (axis == 0 ? rows_before(member->narrowest()) : 0));
        high = std::max(high, corner + (kSide * (tiles[axis] - 1) + 48) * width + kAfter[axis]);
      }
      if (!holds(window, axis, high - low)) return false;
    }
    return true;
  }

  void add_if_fitting(Candidates::iterator candidate, Range planes, Window window) {
    const Tiles before = blocks;
    members.push_back(candidate);
    for (int k = 0; k < 2; ++k) blocks[k] = std::max(blocks[k], ceil_div(candidate->size[k], tiles[k] * kSide));
    if (fits(planes, window)) return;
    members.pop_back();
    blocks = before;
  }
};

// It has no members if not even the first candidate fits.
Proposal propose(Candidates& candidates, Tiles tiles, Range planes, Window window) {
  Proposal proposal{tiles, {}};
  auto next = candidates.begin();
  for (int tried = 0; tried < kCandidates && next != candidates.end(); ++tried, ++next) {
    proposal.add_if_fitting(next, planes, window);
    if (proposal.members.empty() || std::ssize(proposal.members) * tiles[0] * tiles[1] == kWarps) break;
  }
  return proposal;
}

}  // namespace

std::vector<Group> form_groups(std::span<VirtualDetector> detectors, Range planes, Window window) {
  std::ranges::stable_sort(detectors, {}, [](const VirtualDetector& detector) {
    return std::pair{detector.growth > 0, detector.drift[0] + 0.5 * detector.size[0] * detector.growth};
  });
  Candidates candidates(detectors.begin(), detectors.end());
  std::vector<Group> groups;
  for (int placed = 0; !candidates.empty();) {
    Proposal best = propose(candidates, kArrangements[0], planes, window);
    for (const Tiles tiles : std::span(kArrangements).subspan(1)) {
      if (std::ssize(best.members) == kWarps) break;
      const Proposal other = propose(candidates, tiles, planes, window);
      if (!other.members.empty() && other.blocks_per_member() < best.blocks_per_member()) best = other;
    }
    groups.push_back({placed,
                      static_cast<int>(best.members.size()),
                      {best.tiles[0], best.tiles[1]},
                      {best.blocks[0], best.blocks[1]}});
    for (const auto member : best.members) {
      detectors[placed++] = *member;
      candidates.erase(member);
    }
  }
  return groups;
}

bool suits_window(const VirtualDetector& detector, Window window) {
  const double voxel = 1 / detector.narrowest();  // in cells, at most
  for (int axis = 0; axis < 2; ++axis) {
    double slope = 0;
    for (const double cell : {-kSide * voxel, detector.size[axis] + kSide * voxel})
      slope = std::max(slope, std::abs(detector.drift[axis] + cell * detector.growth));
    const double voxels = (kWarps - 1) * slope + 48;
    if (!holds(window, axis, voxels * voxel + kAfter[axis])) return false;
    // Rows are read early only in planes where a voxel is under a cell wide, and in their neighbours it is little more.
    const double beside = std::min(voxel, 1 / std::max(1 - (kWarps - 1) * std::abs(detector.growth), 0.5));
    if (axis == 0 && !holds(window, axis, rows_before(1 / detector.widest()) + voxels * beside + kAfter[axis]))
      return false;
  }
  return true;
}

}  // namespace raysum::detail::gpu::footprints
