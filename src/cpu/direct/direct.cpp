#include "src/cpu/direct/direct.hpp"

#include <cmath>

namespace raysum::detail::cpu {
namespace {

void spread_row(const Perspective& perspective, const Input& volume, Index z, Index y, const Output& projections,
                Index view) {
  for (Index x = 0; x < volume.shape[3]; ++x) {
    const Landing landing =
        landing_of(perspective, static_cast<double>(x), static_cast<double>(y), static_cast<double>(z));
    if (landing.weight == 0 || !(landing.row > -1 && landing.row < static_cast<double>(projections.shape[2]))) continue;
    const Index top = static_cast<Index>(landing.row + 1) - 1;
    const Index left = static_cast<Index>(landing.col + 1) - 1;
    for (Index row = greater<Index>(top, 0); row < lesser(top + 2, projections.shape[2]); ++row) {
      for (Index col = greater<Index>(left, 0); col < lesser(left + 2, projections.shape[3]); ++col) {
        const double share = hat(landing.row - static_cast<double>(row)) * hat(landing.col - static_cast<double>(col));
        const auto weight = static_cast<float>(share * landing.weight);
        for (Index member = 0; share > kLeastShare && member < volume.shape[0]; ++member)
          projections(member, view, row, col) += weight * volume(member, z, y, x);
      }
    }
  }
}

// A task owns one view of the whole batch, and adds each voxel to the four pixels around the place where it lands.
void spread(const Machine& machine, const Geometry& geometry, const Input& volume, const Output& projections) {
  machine.for_each(geometry.views(), 4. * static_cast<double>(volume.size()) * geometry.views(), [&](Index view) {
    const Perspective perspective =
        geometry.visit([&](const auto& views) { return perspective_of(views[view], geometry); });
    for (Index z = 0; z < volume.shape[1]; ++z) {
      for (Index y = 0; y < volume.shape[2]; ++y) spread_row(perspective, volume, z, y, projections, view);
    }
  });
}

Plan plan(const Geometry& geometry, Operation operation) {
  if (operation == Operation::spreading) {
    return [&geometry](const Machine& machine, const Input& volume, const Output& projections) {
      spread(machine, geometry, volume, projections);
    };
  }
  if (operation != Operation::squared_row_norms) return {};
  return [&geometry](const Machine& machine, const Input& /*unused*/, const Output& projections) {
    squared_row_norms(machine, geometry, projections);
  };
}

}  // namespace

const Family kDirect{.name = "direct", .plan = plan};

}  // namespace raysum::detail::cpu
