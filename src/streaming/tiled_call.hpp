// Runs a projection tile by tile, with the copies to and from a device beside its kernels.
#pragma once

#include "src/streaming/tile_planner.hpp"
#include "src/support/interruption.hpp"

namespace raysum::detail {

/// A projection, its arrays, and the plan by which it is split into tiles.
struct TiledCall {
  const Mapping& mapping;
  const DeviceSetup& setup;
  const TilePlanner& planner;
  TilePlan plan;
  Input input;
  Output output;
  bool accumulate;
};

/// Takes every n-th tile from `first_tile` on through one of the n devices. While a piece is projected, the next one is
/// uploaded and the last tile downloaded. On return, also by an exception, no copy is in flight.
void run_tiles(WorkQueue& queue, const TiledCall& call, Index first_tile, Interruption& interruption);

}  // namespace raysum::detail
