// The forward projections that walk rays through a packed band of planes, as the plans see them.
#pragma once

#include "cuda/support/kernel.hpp"
#include "src/geometry/cone_rays.hpp"
#include "src/support/strided.hpp"

namespace raysum::detail::gpu {

// A band is [member][plane][line][element], with a border of zeros around each plane.
inline constexpr int kBorder = 2;
inline constexpr int kMaxBandPlanes = 4096;  ///< Over more, fixed-point positions would drift.
inline constexpr int kBandTile = 32;
inline constexpr int kBandThreads = 256;
inline constexpr unsigned kBandSharedBytes = kBandTile * (kBandTile + 1) * 4;

struct PackBandArguments {
  Input source;  ///< (member, plane, line, element), the band alone.
  float* packed;
  bool tile_planes;  ///< Whether tiles span planes and elements, or lines and elements.
};

Kernel<PackBandArguments> pack_band_kernel();

/// How the world's axes lie in a band, and the detector's in a warp.
struct BandOrder {
  int plane_axis, element_axis;
  bool lanes_along_rows;

  [[nodiscard]] RAYSUM_HD int line_axis() const { return 3 - plane_axis - element_axis; }
  bool operator==(const BandOrder&) const = default;
};

struct BandView {
  int view;
  int revisit;  ///< Whether its rays of another dominant axis came before.
};

inline constexpr int kRayWarps = 16;

/// A launch adds the band to the rays that have its plane axis as their dominant one.
template <class View>
struct BandArguments {
  const float* band;
  const View* rays;  ///< Of every view.
  const BandView* views;
  Output target;  ///< (member, view, i, j); lanes run along j.
  BandOrder order;
  Range planes;
  int lines, elements;  ///< Without the border.
  int view_count, sub_i, sub_j;
  int block_i;  ///< A block has this many i of `kRayWarps / block_i` views.
  bool accumulate;
};

}  // namespace raysum::detail::gpu
