// Back projection for any parallel beam, as a gather: no atomics, so results repeat.
//
// A block owns a brick of 16 x 16 x 8 voxels, a warp 8 x 4 of its columns, and a thread one column along z. In a single
// slice the brick is 32 x 64, and a thread's eight voxels lie along y. Positions on the detector count from a ray near
// the brick's middle, which is found in double.
#include "cuda/kernels/brick_place.cuh"

namespace raysum::detail::gpu {
namespace {

using ParallelBackArguments = BrickArguments<Footprint<double>>;

constexpr int kThreadVoxels = 8;

enum class Cover : int {
  none,    // the brick's shadow misses the detector
  simple,  // it lies well inside, and a voxel touches at most two rays each way, or a few of the only row
  narrow,  // the same for the only row, of which a voxel touches only the rays on either side
  edge,    // like `simple` for the only row, but the shadow reaches past an end
  any,
};

template <class Real>
struct alignas(16) BrickView {
  Footprint<Real> footprint;  // from the brick's middle, and from ray (row, col)
  const float* pixel;         // of that ray, where rays are pixels
  int row, col;
  Cover cover;
};

template <class Real>
__device__ BrickView<Real> seen_from(int member, int view, const double (&middle)[3], BrickShape shape,
                                     const ParallelBackArguments& args) {
  const Footprint<double>& f = args.views[view];
  const auto half_shadow = [&](const DetectorAxis<double>& axis) {
    return 0.5 *
           (shape.x * fabs(axis.per_voxel[0]) + shape.y * fabs(axis.per_voxel[1]) + shape.z * fabs(axis.per_voxel[2]));
  };
  const double rows = static_cast<double>(args.projections.shape[2]) * args.subrows;
  const double cols = static_cast<double>(args.projections.shape[3]) * args.subcols;
  const double row = f.row.at(middle[0], middle[1], middle[2]);
  const double col = f.col.at(middle[0], middle[1], middle[2]);
  const double col_span = half_shadow(f.col) + f.col_reach + 2;
  const double row_span = half_shadow(f.row) + f.row_reach + 2 + fabs(f.shear) * (f.col_reach + 2);
  if (col + col_span < 0 || col - col_span > cols || row + row_span < 0 || row - row_span > rows) return {};

  constexpr double kOne = 1 + 1e-7;
  const bool inside = col - col_span >= 0 && col + col_span < cols;
  const bool simple = shape.z == 1 ? args.projections.stride[3] == 1 && f.col_reach <= 16
                                   : row - row_span >= 0 && row + row_span < rows && f.col_reach <= kOne &&
                                         f.row_reach <= kOne &&
                                         row_span * fabs(static_cast<double>(args.projections.stride[2])) +
                                                 col_span * fabs(static_cast<double>(args.projections.stride[3])) <
                                             0x1p30;
  Cover cover = Cover::any;
  if (simple && args.subrows * args.subcols == 1 && (inside || shape.z == 1))
    cover = inside ? Cover::simple : Cover::edge;
  if (cover == Cover::simple && shape.z == 1 && f.col_reach <= kOne) cover = Cover::narrow;
  const double whole_row = clamped(rint(row), 0., rows - 1);
  const double whole_col = clamped(rint(col), 0., cols - 1);
  const auto local = [](const DetectorAxis<double>& axis, double origin) {
    return DetectorAxis<Real>{Real(origin),
                              {Real(axis.per_voxel[0]), Real(axis.per_voxel[1]), Real(axis.per_voxel[2])}};
  };
  return {{local(f.col, col - whole_col), local(f.row, row - whole_row), Real(f.a_col), Real(f.a_row), Real(f.b_col),
           Real(f.b_row), Real(f.col_reach), Real(f.row_reach), Real(f.shear), Real(f.weight)},
          cover == Cover::any
              ? nullptr
              : &args.projections(member, view, static_cast<Index>(whole_row), static_cast<Index>(whole_col)),
          static_cast<int>(whole_row),
          static_cast<int>(whole_col),
          cover};
}

// `gather` without its loops and bounds, for `Cover::simple`.
__device__ __forceinline__ float gather_four(const Footprint<float>& f, float row, float col, const float* pixels,
                                             int row_stride, int col_stride) {
  const Floor left = split(col + (1 - f.col_reach));
  float sum = 0;
#pragma unroll
  for (int j = 0; j < 2; ++j) {
    const float dc = (j + 1 - f.col_reach) - left.fraction;
    const float center = f.shear * dc + (1 - f.row_reach);
    const Floor top = split(row + center);
    const float dr = center - top.fraction;
    const int offset = top.whole * row_stride + (left.whole + j) * col_stride;
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      const float share = f.share(dc, i == 0 ? dr : dr + 1);
      sum = fmaf(share, share > 0 ? __ldg(advanced(pixels, offset + i * row_stride)) : 0.F,
                 sum);  // a NaN stays in its row
    }
  }
  return sum;
}

__device__ __forceinline__ float weight_in_row(const Footprint<float>& f) {
  return f.weight * hat(f.b_row * f.row.at_origin);
}

// Likewise for `Cover::narrow`, and for all the voxels of a thread, so that their loads are in flight together.
__device__ __forceinline__ void add_two_rays(const BrickView<float>& view, float x, float y,
                                             float (&sums)[kThreadVoxels]) {
  const Footprint<float>& f = view.footprint;
  const float weight = weight_in_row(f);
  const float steepness = fabsf(f.a_col);
  const float start = f.col.at(x, y, 0);
#pragma unroll
  for (int k = 0; k < kThreadVoxels; ++k) {
    const Floor left = split(k == 0 ? start : fmaf(f.col.per_voxel[1], k, start));
    const float* const pair = advanced(view.pixel, left.whole);
    const float near = __saturatef(fmaf(-steepness, left.fraction, 1));
    const float far = __saturatef(fmaf(steepness, left.fraction, 1 - steepness));
    sums[k] = fmaf(weight, fmaf(near, __ldg(pair), far * __ldg(pair + 1)), sums[k]);
  }
}

// Likewise for the other covers of one row.
template <bool kAtEdge>
__device__ __forceinline__ void add_one_row(const BrickView<float>& view, float x, float y, int cols,
                                            float (&sums)[kThreadVoxels]) {
  const Footprint<float>& f = view.footprint;
  const float weight = weight_in_row(f);
  const float start = f.col.at(x, y, 0) + (1 - f.col_reach);
  int passed = 0;
  RAYSUM_NO_UNROLL
  for (float ahead = 1 - f.col_reach; ahead < f.col_reach + (1 - 1e-6F); ahead += 2, passed += 2) {
#pragma unroll
    for (int k = 0; k < kThreadVoxels; ++k) {
      const Floor left = split(fmaf(f.col.per_voxel[1], k, start));
      const float distance = fmaf(-f.a_col, left.fraction, f.a_col * ahead);
      const int first = passed + left.whole;
      const auto value = [&](int tap) {
        return !kAtEdge || static_cast<unsigned>(view.col + first + tap) < static_cast<unsigned>(cols)
                   ? __ldg(advanced(view.pixel, first) + tap)
                   : 0.F;
      };
      sums[k] = fmaf(weight, fmaf(hat(distance), value(0), hat(distance + f.a_col) * value(1)), sums[k]);
    }
  }
}

template <class Real, bool kOneRow>
__global__ __launch_bounds__(kBrickThreads,
                             kOneRow ? 3 : 2) void parallel_back(const __grid_constant__ ParallelBackArguments args) {
  static_assert(kParallelViews * sizeof(BrickView<Real>) <= kParallelSharedBytes);
  constexpr BrickShape kShape = parallel_brick(kOneRow ? ParallelVariant::one_row : ParallelVariant::usual);
  const Input& projections = args.projections;
  const Output& volume = args.volume;
  const BrickPlace brick(args.bricks, kShape, volume);
  const int x = kOneRow ? lane_index() : warp_index() % 2 * 8 + lane_index() % 8;
  const int y = kOneRow ? warp_index() * kThreadVoxels : warp_index() / 2 * 4 + lane_index() / 8;
  const int voxels = static_cast<int>(
      lesser<Index>(kOneRow ? volume.shape[2] - brick.y - y : volume.shape[1] - brick.z, kThreadVoxels));
  constexpr double kMiddleZ = kOneRow ? 0 : 0.5 * kShape.z;
  const double middle[3] = {brick.x + 0.5 * kShape.x, brick.y + 0.5 * kShape.y, brick.z + kMiddleZ};
  const Real offset[3] = {Real(x - 0.5 * kShape.x), Real(y - 0.5 * kShape.y), Real(-kMiddleZ)};
  const auto view_count = static_cast<int>(projections.shape[1]);
  const auto rows = static_cast<int>(projections.shape[2]) * args.subrows;
  const auto cols = static_cast<int>(projections.shape[3]) * args.subcols;
  auto* const seen = shared_memory<BrickView<Real>>();

  float totals[kThreadVoxels] = {};
  for (int first = 0; first < view_count; first += kParallelViews) {
    const int count = lesser(view_count - first, int{kParallelViews});
    __syncthreads();
    if (thread_index() < count)
      seen[thread_index()] = seen_from<Real>(brick.member, first + thread_index(), middle, kShape, args);
    __syncthreads();
    float sums[kThreadVoxels] = {};  // apart from the totals, so that rounding grows slowly with the views
    for (int index = 0; index < count; ++index) {
      const Cover cover = seen[index].cover;
      if constexpr (kOneRow) {
        if (cover == Cover::narrow) {
          add_two_rays(seen[index], offset[0], offset[1], sums);
          continue;
        }
        if (cover == Cover::simple) add_one_row<false>(seen[index], offset[0], offset[1], cols, sums);
        if (cover == Cover::edge) add_one_row<true>(seen[index], offset[0], offset[1], cols, sums);
        if (cover != Cover::any) continue;
      }
      if (cover == Cover::none) continue;
      const BrickView<Real> view = seen[index];
      const Footprint<Real>& f = view.footprint;
      const auto add_column = [&](auto gathered) {
#pragma unroll
        for (int k = 0; k < kThreadVoxels; ++k) {
          const auto at = [&](const DetectorAxis<Real>& axis) {
            return axis.at(offset[0], kOneRow ? offset[1] + k : offset[1], kOneRow ? 0 : offset[2] + k);
          };
          sums[k] = fmaf(static_cast<float>(f.weight), gathered(k, at(f.row), at(f.col)), sums[k]);
        }
      };
      if constexpr (!kOneRow && sizeof(Real) == sizeof(float)) {
        if (view.cover == Cover::simple && voxels > kThreadVoxels / 4) {
          add_column([&](int /*k*/, float row, float col) {
            return gather_four(f, row, col, view.pixel, static_cast<int>(projections.stride[2]),
                               static_cast<int>(projections.stride[3]));
          });
          continue;
        }
      }
      const float* const pixels = &projections(brick.member, first + index, 0, 0);
      const auto add_rays = [&](auto pixel_of) {
        add_column([&](int k, Real row, Real col) {
          if (k >= voxels) return 0.F;
          return gather(f, row, col, {-view.row, rows - view.row}, {-view.col, cols - view.col}, [&](int i, int j) {
            return __ldg(pixels + pixel_of(view.row + i, args.subrows) * projections.stride[2] +
                         pixel_of(view.col + j, args.subcols) * projections.stride[3]);
          });
        });
      };
      if (args.subrows * args.subcols == 1) {
        add_rays([](int ray, int /*per_pixel*/) { return ray; });
      } else {
        add_rays([](int ray, int per_pixel) { return ray / per_pixel; });
      }
    }
#pragma unroll
    for (int k = 0; k < kThreadVoxels; ++k) totals[k] += sums[k];
  }

  if (brick.x + x >= volume.shape[3] || brick.y + y >= volume.shape[2]) return;
#pragma unroll
  for (int k = 0; k < kThreadVoxels; ++k) {
    if (k >= voxels) break;
    store(volume(brick.member, brick.z + (kOneRow ? 0 : k), brick.y + y + (kOneRow ? k : 0), brick.x + x), totals[k],
          args.accumulate);
  }
}

// A tiny problem has too few voxels to fill a GPU, so here a lane owns one and the warps share out the views.
__global__ __launch_bounds__(kBrickThreads) void tiny_back(const __grid_constant__ ParallelBackArguments args) {
  const Input& projections = args.projections;
  const BrickPlace brick(args.bricks, parallel_brick(ParallelVariant::tiny), args.volume);
  const int x = brick.x + lane_index() % 8;
  const int y = brick.y + lane_index() / 8;
  const bool real = x < args.volume.shape[3] && y < args.volume.shape[2];
  float sum = 0;
  for (int view = warp_index(); real && view < projections.shape[1]; view += kBrickThreads / 32) {
    const Footprint<double> f = args.views[view];
    sum += static_cast<float>(f.weight) *
           gather(f, f.row.at(x, y, brick.z), f.col.at(x, y, brick.z),
                  {0, static_cast<int>(projections.shape[2]) * args.subrows},
                  {0, static_cast<int>(projections.shape[3]) * args.subcols}, [&](int i, int j) {
                    return __ldg(&projections(brick.member, view, i / args.subrows, j / args.subcols));
                  });
  }
  float* const sums = shared_memory<float>();
  sums[thread_index()] = sum;
  __syncthreads();
  if (!real || warp_index() > 0) return;
  for (int other = thread_index() + 32; other < kBrickThreads; other += 32) sum += sums[other];
  store(args.volume(brick.member, brick.z, y, x), sum, args.accumulate);
}

}  // namespace

Kernel<ParallelBackArguments> parallel_back_kernel(ParallelVariant variant) {
  if (variant == ParallelVariant::tiny) return make_kernel<ParallelBackArguments, tiny_back>("tiny_back");
  if (variant == ParallelVariant::one_row)
    return make_kernel<ParallelBackArguments, parallel_back<float, true>>("parallel_back");
  return variant == ParallelVariant::in_double
             ? make_kernel<ParallelBackArguments, parallel_back<double, false>>("parallel_back")
             : make_kernel<ParallelBackArguments, parallel_back<float, false>>("parallel_back");
}

}  // namespace raysum::detail::gpu
