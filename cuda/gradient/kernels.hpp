// The sums for geometry gradients, as their plan sees them.
#pragma once

#include "cuda/families/common/band.hpp"
#include "src/geometry/ray_gradient.hpp"

namespace raysum::detail::gpu {

static_assert(kBorder == kBandBorder, "pack_band makes the PaddedBand");

inline constexpr int kSumWarps = 4;
inline constexpr int kSumThreads = 32 * kSumWarps;

/// A thread's sums in shared memory. The padding puts neighbours on different banks.
struct ThreadSums {
  ViewSums sums;
  double padding;
};

inline constexpr unsigned kSumSharedBytes = kSumThreads * sizeof(ThreadSums);

/// A launch adds a band to the parts of some views. It has a block for each.
template <class View>
struct BandSumArguments {
  PaddedBand band;
  Input projections;  ///< Of the band's members.
  const View* rays;   ///< Of every view.
  const BandView* views;
  ViewSums* parts;  ///< [view][part], of every view.
  double tolerance;
  int view_count, part_count;
  int subrows, subcols;
  bool lanes_along_rows;
};

template <class View>
Kernel<BandSumArguments<View>> band_sum_kernel();

/// A thread for each term of each view.
struct TotalArguments {
  const ViewSums* parts;
  ViewSums* totals;
  int view_count, part_count;
};

Kernel<TotalArguments> view_total_kernel();

}  // namespace raysum::detail::gpu
