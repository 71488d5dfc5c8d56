// The back projections in which a block gathers all views into one brick of voxels, as the plans see them.
#pragma once

#include "cuda/support/kernel.hpp"
#include "src/geometry/cone_rays.hpp"
#include "src/support/strided.hpp"

namespace raysum::detail::gpu {

/// The voxels that a block owns.
struct BrickShape {
  int x, y, z;
};

inline constexpr int kBrickThreads = 256;

/// Shared memory for `count` shadows of a brick.
struct ShadowRoom {
  int pitch, rows, count;

  [[nodiscard]] RAYSUM_HD int words() const { return pitch * rows; }
};

template <class View>
struct BrickArguments {
  Input projections;
  Output volume;
  const View* views;
  Range bricks;  ///< Of a member, counted along x first.
  int subrows, subcols;
  bool accumulate;
  ShadowRoom shadows;  ///< For the kernel that stages them.
};

}  // namespace raysum::detail::gpu
