// Where a patch of voxels lands on the combs of a fan, whose detector is flat or bent around the source.
#pragma once

#include "cuda/families/slice_sharing/patch.cuh"
#include "cuda/families/slice_sharing/pipeline.cuh"

namespace raysum::detail::gpu {

struct Pair {
  float x, y;

  [[nodiscard]] __device__ __forceinline__ float cross(Pair other) const { return fmaf(x, other.y, -y * other.x); }
};

// A comb as a patch sees it. Points and teeth count from the patch's middle. Tooth k has the direction
// `cos(turn k) middle + sin(turn k) / turn along`, so on a flat detector a point lands on
// `middle x point / (1 + point x along)`.
struct FanPlace {
  Pair middle, along;
  float turn;
  float first;   // the tooth of the window's first element
  float lead;    // from where a tile's centre lands to the element past its first input
  float stride;  // columns from tooth to tooth
  float gain;    // the magnification in the middle, over the largest in the grid
};

// The tooth on which a point lands; on a curved detector, to within `rough_error` of its size.
__device__ __forceinline__ float rough_tooth(const FanPlace& place, Pair point) {
  const float across = place.middle.cross(point);
  const float depth = 1 + point.cross(place.along);
  const float bent = place.turn * across;
  return across * reciprocal_sqrt(fmaf(2.F / 3 * bent, bent, depth * depth));
}

__device__ __forceinline__ float rough_error(float tangent) {
  return lesser(tangent * tangent * tangent * tangent / 30, 0.25F);
}

// Comb `phase` of a view, or an empty step if the patch needs no more than that many. It raises `phases` to its need.
template <int kSide, int kWindow, bool kInterpolating>
__device__ Step<FanPlace> describe_fan(const ConeRays& view, int line, Point patch, int elements, int phase, bool real,
                                       int& phases) {
  const double x = patch.x + 0.5 * (kPatchWidth - 1);
  const double y = patch.y + 0.5 * (kPatchHeight - 1);
  const double across = view.across.at(x, y, 0);
  const double depth = view.depth.at(x, y, 0);
  const double turn = view.row.turn;
  const double column =
      view.row.middle + (turn == 0 ? across / depth - view.row.middle_across : atan(turn * across / depth) / turn);
  const double to_middle[2] = {x - view.source[0], y - view.source[1]};
  const double tangent[2] = {depth * view.u[0] - turn * turn * across * view.normal[0],
                             depth * view.u[1] - turn * turn * across * view.normal[1]};
  const double scale = 1 / (to_middle[0] * tangent[1] - to_middle[1] * tangent[0]);
  const Pair middle{static_cast<float>(scale * to_middle[0]), static_cast<float>(scale * to_middle[1])};
  const Pair along{static_cast<float>(scale * tangent[0]), static_cast<float>(scale * tangent[1])};

  // In columns: how far the centres of tiles land from the middle, and a tile's rays from its centre.
  const auto most_cross = [](Pair v, float x_reach, float y_reach) {
    return x_reach * fabsf(v.y) + y_reach * fabsf(v.x);
  };
  const float nearest = 1 / (1 - most_cross(along, 0.5F * (kPatchWidth + 1), 0.5F * (kPatchHeight + 1)));
  const float spread = nearest * most_cross(middle, 0.5F * (kPatchWidth - kSide), 0.5F * (kPatchHeight - kSide));
  const Pair steepest{fabsf(middle.x) + spread * fabsf(along.x), fabsf(middle.y) + spread * fabsf(along.y)};
  const float reach = nearest * 0.5F * (kSide - 1) * (steepest.x + steepest.y) +
                      (kInterpolating ? 1 : nearest * greater(steepest.x, steepest.y)) +
                      spread * rough_error(spread * static_cast<float>(turn));
  constexpr auto kMargin = static_cast<float>(kWindowMargin);
  const float stride = ceilf(greater(reach / kSide, 2 * spread / (kWindow - 2 * kSide - 3 * kMargin)));
  const auto whole_stride = static_cast<int>(stride);
  const bool seen = real && column + spread + reach > -1 && column - spread - reach < elements;
  if (seen) phases = greater(phases, whole_stride);

  const double tooth = seen ? (column - phase) / stride : 0;
  const double first = floor(tooth + 1 - (spread + reach) / stride - kMargin);
  const auto offset = static_cast<float>(first - tooth);
  const float lead = 1 - reach / stride - offset;
  const int teeth = seen && phase < whole_stride ? ceil_div(greater(elements - phase, 0), whole_stride) : 0;
  const float gain = kInterpolating ? static_cast<float>(view.least_depth / hypot(depth, turn * across)) : 0;
  return {
      {{middle.x / stride, middle.y / stride}, along, static_cast<float>(turn) * stride, offset, lead, stride, gain},
      window_of(Index{line} * elements + phase, whole_stride, teeth, first,
                static_cast<int>(lead + spread / stride + kMargin) + 2 * kSide)};
}

// Ray `element` of the window gives the voxel at (x, y) the weight `w - |z + x ray.x + y ray.y|`, if that is positive.
__device__ __forceinline__ float4 line_of_ray(const FanPlace& place, int element, Pair voxel) {
  float sine = place.first + static_cast<float>(element);
  float cosine = 1;
  if (place.turn != 0) {
    sincosf(sine * place.turn, &sine, &cosine);
    sine /= place.turn;
  }
  const float x = fmaf(sine, place.along.x, cosine * place.middle.x);
  const float y = fmaf(sine, place.along.y, cosine * place.middle.y);
  const float per_plane = reciprocal(fmaxf(fabsf(x), fabsf(y)));
  const float gain = per_plane * quick_sqrt(x * x * voxel.x * voxel.x + y * y * voxel.y * voxel.y) * (1 / kFanWeight);
  return {gain * per_plane * y, -gain * per_plane * x, gain * per_plane * sine, gain};
}

// For the interpolating back projection.
struct FanLanding {
  float tooth, gain;
};

__device__ __forceinline__ FanLanding landing_on_comb(const FanPlace& place, Pair voxel, bool linear_weight) {
  const float per_depth = reciprocal(1 + voxel.cross(place.along));
  float tooth = place.middle.cross(voxel) * per_depth;
  float gain = place.gain * per_depth;
  if (place.turn != 0) {
    const float tangent = place.turn * tooth;
    tooth = atanf(tangent) * reciprocal(place.turn);
    gain *= reciprocal_sqrt(fmaf(tangent, tangent, 1));
  }
  return {tooth, linear_weight ? gain : gain * gain};
}

}  // namespace raysum::detail::gpu
