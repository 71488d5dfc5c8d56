#pragma once

#include "src/streaming/cut.hpp"
#include "src/support/interruption.hpp"

namespace raysum::detail {

/// One call that has been cut.
struct Consignment {
  const Mapping& mapping;
  const Equipment& equipment;
  const Cutter& cutter;
  Cut cut;
  Input input;
  Output output;
  bool accumulate;
};

/// Takes every n-th tile from `first_tile` on through one of the n devices. While a piece is projected, the next one is
/// uploaded and the last tile downloaded. On return, also by an exception, no copy is in flight.
void convey(Job& job, const Consignment& work, Index first_tile, Interruption& interruption);

}  // namespace raysum::detail
