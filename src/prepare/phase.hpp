// Phase retrieval in terms of the filter's length, for callers that scale it.
#pragma once

#include "raysum/prepare.hpp"

namespace raysum::detail {

/// l of the filter 1 / (1 + l^2 k^2), in rows and in columns.
struct FilterLengths {
  double rows, cols;
};

/// Refuses a setup that cannot be meant.
FilterLengths filter_lengths(const PhaseSetup& setup);

/// The distance in pixels beyond which a filter of this length has 1e-5 of its weight on one side.
Index filter_reach(double length);

void retrieve_phase(const ImagesView& projections, FilterLengths lengths, const OutputView& out,
                    const PrepareOptions& options);

}  // namespace raysum::detail
