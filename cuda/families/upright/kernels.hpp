// The projections for detector columns that follow an axis of the grid, as the plans see them.
//
// Here z is that axis. Planes are counted by p, and the voxels across them by q.
#pragma once

#include "cuda/families/common/band.hpp"

namespace raysum::detail::gpu {

// ---- Forward projection

inline constexpr int kUprightLanes = 4;  ///< Rows or slices for each lane of the upright kernels.
inline constexpr int kUprightRun = 32 * kUprightLanes;
inline constexpr unsigned kUprightForwardSharedBytes = kRayWarps * (kUprightRun + 2) * 4;

/// A warp takes `kUprightRun` j, whose rays must differ along the element axis only. For bands under 2^32 elements.
template <class View>
Kernel<BandArguments<View>> upright_forward_kernel();

// ---- Back projection

/// Ray i of a column crosses plane p at `q + p q_slope`, `z + p z_slope + i (pitch + p pitch_slope)`.
struct Column {
  double q, q_slope, z, z_slope, pitch, pitch_slope;
};

/// Packed views are [member][view][column][row], with `border` zeros at both ends of a column.
struct PackedViews {
  float* data;
  Column* columns;   ///< [view][column], for the adjoint.
  const int* views;  ///< Their numbers in the scan.
  int view_count, rows, cols, border;

  [[nodiscard]] RAYSUM_HD int pitch() const { return rows + 2 * border; }
};

struct UprightAxes {
  int p, q, z;
};

template <class View>
struct PackColumnsArguments {
  Input projections;
  const View* rays;  ///< Of every view. With them each ray gets its weight; null leaves the values.
  PackedViews packed;
  UprightAxes axes;
  int subrows, subcols;
};

/// A block packs `kBandTile` rows and columns.
template <class View>
Kernel<PackColumnsArguments<View>> pack_columns_kernel();

inline constexpr int kUprightPatch = 8;  ///< A block owns this many p and q, and `kUprightRun` z.
inline constexpr int kUprightThreads = 512;
inline constexpr unsigned kUprightBackSharedBytes = kUprightThreads * 32;

struct UprightBackArguments {
  PackedViews packed;
  const Perspective* perspectives;  ///< Of the packed views, for points given as (p, q, z).
  Output volume;                    ///< (member, z, p, q)
  Range patches;                    ///< Of a slice.
  bool p_first;                     ///< Whether they are counted along p first, or along q.
  bool accumulate;
};

Kernel<UprightBackArguments> upright_back_kernel(bool interpolating);

}  // namespace raysum::detail::gpu
