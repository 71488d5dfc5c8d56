// Back projection for any cone beam, as a gather: no atomics, so results repeat.
//
// A block owns a brick of 8 x 8 x 4 voxels, or 16 x 16 of a single slice, and a thread one voxel. Positions count from
// the brick's middle and from a ray near it, which is found in double; what float32 cannot decide is done in double
// too.
#include "cuda/families/common/brick_place.cuh"
#include "cuda/families/general/kernels.hpp"
#include "src/geometry/row_norm.hpp"

namespace raysum::detail::gpu {
namespace {

struct Vector {
  float x, y, z;
};

__device__ __forceinline__ Vector cross(Vector a, Vector b) {
  return {a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
}

__device__ __forceinline__ Vector plus(Vector a, float times, Vector b) {
  return {fmaf(times, b.x, a.x), fmaf(times, b.y, a.y), fmaf(times, b.z, a.z)};
}

// A view as one brick sees it. Ray (row + di, col + dj) has the direction
// `direction + di down + sin(turn dj) / turn along + (1 - cos(turn dj)) inward`.
struct alignas(16) BrickCone {
  DetectorAxis<float> across, height, depth;  // the first two are 0 on the reference ray
  float across_reach, height_reach, depth_reach;
  float weight;  // 0 if the brick's shadow misses the detector
  int row, col;
  float ratio, turn;  // across over depth on the reference ray
  Vector middle;      // from the source
  Vector moment;      // middle x direction
  Vector direction, down, along, inward;
  Vector voxel;
  bool in_double;
};

static_assert(kConeViews * sizeof(BrickCone) <= kConeSharedBytes);

__device__ BrickCone seen_from(const ConeRays& view, const double (&middle)[3], const double (&half)[3], int rows,
                               int cols, bool interpolating) {
  const auto at_middle = [&](const DetectorAxis<double>& axis) { return axis.at(middle[0], middle[1], middle[2]); };
  const double depth = at_middle(view.depth);
  const double per_depth = 1 / greater(depth, view.least_depth);
  const double col = clamped(rint(view.row.column_at(at_middle(view.across) * per_depth)), 0., cols - 1.);
  const double ray_across = view.row.across_of(col);
  const double ray_depth = view.row.depth_of(col);
  const double row = clamped(rint(at_middle(view.height) * per_depth * ray_depth - view.first_height), 0., rows - 1.);

  // A ray that touches a voxel passes within 1 of it along each axis but its dominant one.
  const double from_source[3] = {middle[0] - view.source[0], middle[1] - view.source[1], middle[2] - view.source[2]};
  double longest = 0;
  for (int k = 0; k < 3; ++k) longest = greater(longest, fabs(from_source[k]) - half[k]);
  const auto local = [&](const DetectorAxis<double>& axis, double ratio, DetectorAxis<float>& to, float& reach) {
    double sum = 0;
    double least = 1e300;
    double shadow = 0;
    for (int k = 0; k < 3; ++k) {
      const double per_voxel = axis.per_voxel[k] - ratio * view.depth.per_voxel[k];
      to.per_voxel[k] = static_cast<float>(per_voxel);
      sum += fabs(per_voxel);
      shadow += half[k] * fabs(per_voxel);
      if (fabs(from_source[k]) + half[k] + 1 >= (1 - 1e-8) * longest) least = lesser(least, fabs(per_voxel));
    }
    to.at_origin = static_cast<float>(at_middle(axis) - ratio * depth);
    reach = static_cast<float>(sum - least + 1e-6 * (shadow + fabs(to.at_origin)));
    return shadow + reach;
  };
  BrickCone seen{};
  const double across_span = local(view.across, ray_across / ray_depth, seen.across, seen.across_reach);
  const double height_span = local(view.height, (row + view.first_height) / ray_depth, seen.height, seen.height_reach);
  const double depth_span = local(view.depth, 0, seen.depth, seen.depth_reach);
  if (depth + depth_span <= 0) return seen;
  if (view.row.turn == 0) {
    const RatioBounds<double> across(seen.across.at_origin, across_span, depth, depth_span);
    const RatioBounds<double> height(seen.height.at_origin, height_span, depth, depth_span);
    if (col + across.high < -1 || col + across.low > cols || row + height.high < -1 || row + height.low > rows)
      return seen;
  }

  seen.weight = static_cast<float>(interpolating ? view.interpolating_weight : view.weight);
  seen.row = static_cast<int>(row);
  seen.col = static_cast<int>(col);
  seen.ratio = static_cast<float>(ray_across / ray_depth);
  seen.turn = static_cast<float>(view.row.turn);
  seen.in_double = view.row.turn != 0 || depth < 4 * depth_span || greater(across_span, height_span) > 64 * depth;
  if (interpolating) return seen;

  const auto vector = [](auto of_axis) {
    return Vector{static_cast<float>(of_axis(0)), static_cast<float>(of_axis(1)), static_cast<float>(of_axis(2))};
  };
  const auto unscaled = [&](int k) { return view.direction(ray_across, ray_depth, row, k); };
  const double scale = 1 / (fabs(unscaled(0)) + fabs(unscaled(1)) + fabs(unscaled(2)));
  const double sine = view.row.turn * (ray_across - view.row.middle_across);
  const double cosine = view.row.turn == 0 ? 1 : 1 - (1 - ray_depth) / view.row.radius;
  seen.middle = vector([&](int k) { return from_source[k]; });
  seen.moment = vector([&](int k) {
    return scale *
           (from_source[(k + 1) % 3] * unscaled((k + 2) % 3) - from_source[(k + 2) % 3] * unscaled((k + 1) % 3));
  });
  seen.direction = vector([&](int k) { return scale * unscaled(k); });
  seen.down = vector([&](int k) { return scale * view.v[k]; });
  seen.along = vector(
      [&](int k) { return scale * (cosine * view.u[k] - view.row.turn * view.row.radius * sine * view.normal[k]); });
  seen.inward = vector([&](int k) {
    return -scale * ((ray_across - view.row.middle_across) * view.u[k] + view.row.radius * cosine * view.normal[k]);
  });
  seen.voxel = vector([&](int k) { return view.voxel[k]; });
  return seen;
}

struct Voxel {
  int x, y, z;
  Vector offset;  // from the brick's middle

  [[nodiscard]] __device__ __forceinline__ float at(const DetectorAxis<float>& axis) const {
    return axis.at(offset.x, offset.y, offset.z);
  }
};

// Less the factor `view.weight`.
__device__ __noinline__ float weight_in_double(const ConeRays& view, int i, int j, int x, int y, int z) {
  const Ray ray = ray_at(view, i, j);
  return static_cast<float>(share_of(ray, {x, y, z}) * ray.weight / view.weight);
}

__device__ __noinline__ Landing landing_in_double(const ConeRays& view, int x, int y, int z) {
  return landing_of(view, x, y, z);
}

// The whole numbers from `low` to `high`, give or take a margin, that are within [0, count) once `origin` is added.
__device__ __forceinline__ Range whole_between(float low, float high, float margin, int origin, int count) {
  const auto bounded = [](float x) { return static_cast<int>(clamped(x, -0x1p30F, 0x1p30F)); };
  return intersection({bounded(ceilf(low - margin)), bounded(floorf(high + margin)) + 1}, {-origin, count - origin});
}

template <bool kCurved, class Value>
__device__ __forceinline__ float gather_rays(const ConeRays& view, const BrickCone& seen, const Voxel& voxel, int rows,
                                             int cols, Value value) {
  const float depth = voxel.at(seen.depth);
  RatioBounds<float> across(voxel.at(seen.across), seen.across_reach, depth, seen.depth_reach);
  const RatioBounds<float> height(voxel.at(seen.height), seen.height_reach, depth, seen.depth_reach);
  if (across.low > across.high) return 0;
  float margin = 1e-3F;
  if constexpr (kCurved) {
    across.low = view.row.column_at(across.low + seen.ratio) - static_cast<float>(seen.col);
    across.high = view.row.column_at(across.high + seen.ratio) - static_cast<float>(seen.col);
    margin += 2e-6F * (static_cast<float>(rows + cols) + fabsf(seen.ratio) + 1 / seen.turn);
  }
  const Vector from_source = plus(seen.middle, 1, voxel.offset);
  const Vector moment = plus(seen.moment, 1, cross(voxel.offset, seen.direction));
  const Vector moment_down = cross(from_source, seen.down);
  const Vector moment_along = cross(from_source, seen.along);

  float sum = 0;
  const Range near_cols = whole_between(across.low, across.high, margin, seen.col, cols);
  Range near_rows = whole_between(height.low, height.high, margin, seen.row, rows);
  RAYSUM_NO_UNROLL
  for (int dj = near_cols.begin; dj < near_cols.end; ++dj) {
    const auto angle = static_cast<float>(dj) * seen.turn;
    const float along = kCurved ? sinf(angle) / seen.turn : static_cast<float>(dj);
    Vector column_direction = plus(seen.direction, along, seen.along);
    Vector column_moment = plus(moment, along, moment_along);
    if constexpr (kCurved) {
      const float inward = 2 * sinf(angle / 2) * sinf(angle / 2);
      column_direction = plus(column_direction, inward, seen.inward);
      column_moment = plus(column_moment, inward, cross(from_source, seen.inward));
      const float(&per_voxel)[3] = seen.depth.per_voxel;
      const auto depth_of = [&](Vector v) { return per_voxel[0] * v.x + per_voxel[1] * v.y + per_voxel[2] * v.z; };
      const float closer = (along * depth_of(seen.along) + inward * depth_of(seen.inward)) / depth_of(seen.direction);
      const float column_depth = static_cast<float>(view.row.depth_of(seen.col)) * (1 + closer);
      const float lift = static_cast<float>(seen.row + view.first_height) * closer;
      near_rows = whole_between(fmaf(height.low, column_depth, lift), fmaf(height.high, column_depth, lift),
                                margin + 1e-3F * fabsf(lift), seen.row, rows);
    }
    RAYSUM_NO_UNROLL
    for (int di = near_rows.begin; di < near_rows.end; ++di) {
      // The ray crosses the voxel's plane at these two components of the moment, over its own along the third axis.
      const Vector d = plus(column_direction, static_cast<float>(di), seen.down);
      const Vector m = plus(column_moment, static_cast<float>(di), moment_down);
      const float most = fmaxf(fabsf(d.x), fmaxf(fabsf(d.y), fabsf(d.z)));
      const float bar = most * (1 - 1e-5F);
      const bool is_x = fabsf(d.x) > bar;
      const bool is_y = fabsf(d.y) > bar;
      const bool is_z = fabsf(d.z) > bar;
      const float ahead = is_x ? from_source.x * d.x : is_y ? from_source.y * d.y : from_source.z * d.z;
      const float per_plane = reciprocal(most);
      const Vector step{d.x * seen.voxel.x, d.y * seen.voxel.y, d.z * seen.voxel.z};
      float weight = hat((is_x ? m.y : m.x) * per_plane) * hat((is_z ? m.y : m.z) * per_plane) * per_plane *
                     quick_sqrt(step.x * step.x + step.y * step.y + step.z * step.z);
      if ((is_x ? is_y || is_z : is_y && is_z) || ahead < 1e-3F * most)
        weight = weight_in_double(view, seen.row + di, seen.col + dj, voxel.x, voxel.y, voxel.z);
      if (weight > 0) sum = fmaf(weight, value(seen.row + di, seen.col + dj), sum);
    }
  }
  return seen.weight * sum;
}

template <class Value>
__device__ __forceinline__ float interpolate(const ConeRays& view, const BrickCone& seen, const Voxel& voxel, int rows,
                                             int cols, Value value) {
  Floor row;
  Floor col;
  float weight;
  if (seen.in_double) {
    const Landing landing = landing_in_double(view, voxel.x, voxel.y, voxel.z);
    const auto split_double = [](double x) {
      const double whole = floor(clamped(x, -2., 0x1p30));
      return Floor{static_cast<int>(whole), static_cast<float>(clamped(x - whole, 0., 1.))};
    };
    row = split_double(landing.row);
    col = split_double(landing.col);
    weight = static_cast<float>(landing.weight);
  } else {
    const float magnification = reciprocal(voxel.at(seen.depth));
    row = split(voxel.at(seen.height) * magnification);
    col = split(voxel.at(seen.across) * magnification);
    row.whole += seen.row;
    col.whole += seen.col;
    weight = seen.weight * magnification * (view.linear_weight ? 1 : magnification);
  }
  float sum = 0;
#pragma unroll
  for (int corner = 0; corner < 4; ++corner) {
    const int i = row.whole + corner / 2;
    const int j = col.whole + corner % 2;
    const float share = weight * (corner / 2 == 0 ? 1 - row.fraction : row.fraction) *
                        (corner % 2 == 0 ? 1 - col.fraction : col.fraction);
    if (Range{0, rows}.contains(i) && Range{0, cols}.contains(j) && share > 0) sum = fmaf(share, value(i, j), sum);
  }
  return sum;
}

template <bool kInterpolating>
__global__ __launch_bounds__(kBrickThreads, 3) void cone_back(const __grid_constant__ BrickArguments<ConeRays> args) {
  const Input& projections = args.projections;
  const Output& volume = args.volume;
  const BrickShape shape = cone_brick(volume.shape[1]);
  const BrickPlace brick(args.bricks, shape, volume);
  const int x = thread_index() % shape.x;
  const int y = thread_index() / shape.x % shape.y;
  const int z = thread_index() / (shape.x * shape.y);
  const double half[3] = {0.5 * (shape.x - 1), 0.5 * (shape.y - 1), 0.5 * (shape.z - 1)};
  const Voxel voxel{
      brick.x + x,
      brick.y + y,
      brick.z + z,
      {static_cast<float>(x - half[0]), static_cast<float>(y - half[1]), static_cast<float>(z - half[2])}};
  const bool real = voxel.x < volume.shape[3] && voxel.y < volume.shape[2] && voxel.z < volume.shape[1];
  const auto view_count = static_cast<int>(projections.shape[1]);
  const auto rows = static_cast<int>(projections.shape[2]) * args.subrows;
  const auto cols = static_cast<int>(projections.shape[3]) * args.subcols;
  const bool supersampled = !kInterpolating && args.subrows * args.subcols > 1;
  auto* const seen = shared_memory<BrickCone>();

  float total = 0;
  for (int first = 0; first < view_count; first += kConeViews) {
    const int count = lesser(view_count - first, int{kConeViews});
    __syncthreads();
    if (thread_index() < count) {
      seen[thread_index()] =
          seen_from(args.views[first + thread_index()], {brick.x + half[0], brick.y + half[1], brick.z + half[2]}, half,
                    rows, cols, kInterpolating);
    }
    __syncthreads();
    float sum = 0;  // apart from the total, so that rounding grows slowly with the views
    for (int index = 0; real && index < count; ++index) {
      if (seen[index].weight == 0) continue;
      const ConeRays& view = args.views[first + index];
      const float* const pixels = &projections(brick.member, first + index, 0, 0);
      const auto value = [&](int i, int j) {
        if (supersampled) {
          i /= args.subrows;
          j /= args.subcols;
        }
        return __ldg(pixels + i * projections.stride[2] + j * projections.stride[3]);
      };
      if constexpr (kInterpolating) {
        sum += interpolate(view, seen[index], voxel, rows, cols, value);
      } else {
        sum += seen[index].turn == 0 ? gather_rays<false>(view, seen[index], voxel, rows, cols, value)
                                     : gather_rays<true>(view, seen[index], voxel, rows, cols, value);
      }
    }
    total += sum;
  }
  if (real) store(volume(brick.member, voxel.z, voxel.y, voxel.x), total, args.accumulate);
}

}  // namespace

Kernel<BrickArguments<ConeRays>> cone_back_kernel(bool interpolating) {
  return interpolating ? make_kernel<BrickArguments<ConeRays>, cone_back<true>>("cone_back")
                       : make_kernel<BrickArguments<ConeRays>, cone_back<false>>("cone_back");
}

}  // namespace raysum::detail::gpu
