#pragma once

#include "cuda/families/common/brick.hpp"
#include "cuda/support/device_math.cuh"

namespace raysum::detail::gpu {

/// The first voxel of the brick that a block owns.
struct BrickPlace {
  int x, y, z, member;

  __device__ BrickPlace(Range bricks, BrickShape shape, const Output& volume) {
    BlockDigits block;
    const int brick = bricks.begin + block.next(bricks.size());
    const int across = ceil_div(static_cast<int>(volume.shape[3]), shape.x);
    const int down = ceil_div(static_cast<int>(volume.shape[2]), shape.y);
    x = brick % across * shape.x;
    y = brick / across % down * shape.y;
    z = brick / across / down * shape.z;
    member = block.last();
  }
};

}  // namespace raysum::detail::gpu
