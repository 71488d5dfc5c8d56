// Back projection for any parallel beam, as a gather: no atomics, so results repeat.
//
// A block owns a brick of 16 x 16 x 8 voxels, a warp 8 x 4 of its columns, and a thread one column along z. In a single
// slice the brick is 32 x 64, and a thread's eight voxels lie along y. Positions on the detector count from a ray near
// the brick's middle, which is found in double.
#include "cuda/families/common/brick_place.cuh"
#include "cuda/families/general/kernels.hpp"

namespace raysum::detail::gpu {
namespace {

using ParallelBackArguments = BrickArguments<Footprint<double>>;

constexpr int kThreadVoxels = 8;

enum class Cover : int {
  none,    // the brick's shadow misses the detector
  simple,  // it lies well inside, and a voxel touches a few rays each way
  narrow,  // the same for the only row, of which a voxel touches only the rays on either side
  edge,    // like `simple`, but the shadow reaches past an edge, or the only row is strided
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

  const bool inside =
      col - col_span >= 0 && col + col_span < cols && (shape.z == 1 || (row - row_span >= 0 && row + row_span < rows));
  const double furthest = (shape.z == 1 ? 0 : row_span) * fabs(static_cast<double>(args.projections.stride[2])) +
                          col_span * fabs(static_cast<double>(args.projections.stride[3]));
  const bool few_rays = shape.z == 1 ? f.col_reach <= 16 : f.col_reach <= 4 && f.row_reach <= 4;
  Cover cover = Cover::any;
  if (few_rays && furthest < 0x1p28 && args.subrows * args.subcols == 1)
    cover = inside && (shape.z > 1 || args.projections.stride[3] == 1) ? Cover::simple : Cover::edge;
  if (cover == Cover::simple && shape.z == 1 && f.col_reach <= 1 + 1e-7) cover = Cover::narrow;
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

// A smaller share may be the rounding of float32 positions, which must not carry a value or a NaN to the next slice.
constexpr float kRoundingShare = 4e-6F;

// The rays of a view, and the strides of their pixels.
struct Detector {
  unsigned rows, cols;
  int row_stride, col_stride;
};

// Rays beyond the first that may touch a voxel.
struct Passed {
  int rows, cols;
};

// How far the voxels lie past their first rays, at most, as a share of a row and of a column.
struct Fractions {
  float row, col;
};

// Adds two rays in each of two columns to all the voxels of a thread, so that their loads are in flight together.
template <bool kAtEdge>
__device__ __forceinline__ Fractions add_square(const BrickView<float>& view, const float (&offset)[3],
                                                Detector detector, Passed passed, float (&sums)[kThreadVoxels]) {
  const Footprint<float>& f = view.footprint;
  const float col_lead = static_cast<float>(passed.cols) + (1 - f.col_reach);
  const float row_lead = static_cast<float>(passed.rows) + (1 - f.row_reach);
  const float first_col = f.col.at(offset[0], offset[1], offset[2]) + (1 - f.col_reach);
  const float first_row = f.row.at(offset[0], offset[1], offset[2]) + fmaf(f.shear, col_lead, 1 - f.row_reach);
  const float a_sheared = fmaf(f.a_row, f.shear, f.a_col);
  const float first_a = fmaf(a_sheared, col_lead, f.a_row * row_lead);
  const float* const rows[2] = {view.pixel, advanced(view.pixel, detector.row_stride)};
  Fractions most{0, 0};
#pragma unroll
  for (int k = 0; k < kThreadVoxels; ++k) {
    const Floor left = split(k == 0 ? first_col : fmaf(f.col.per_voxel[2], k, first_col));
    const float row = fmaf(-f.shear, left.fraction, k == 0 ? first_row : fmaf(f.row.per_voxel[2], k, first_row));
    const float a_in_column = fmaf(-a_sheared, left.fraction, first_a);
    most.col = fmaxf(most.col, left.fraction);
    float sum = 0;
#pragma unroll
    for (int j = 0; j < 2; ++j) {
      const Floor top = split(j == 0 ? row : row + f.shear);
      const float a = fmaf(-f.a_row, top.fraction, j == 0 ? a_in_column : a_in_column + a_sheared);
      const float b = fmaf(-f.b_row, top.fraction, f.b_row * row_lead);
      const int down = top.whole + passed.rows;
      const int across = left.whole + passed.cols + j;
      most.row = fmaxf(most.row, top.fraction);
#pragma unroll
      for (int i = 0; i < 2; ++i) {
        const float share = i == 0 ? hat(a) * hat(b) : hat(a + f.a_row) * hat(b + f.b_row);
        const bool exists = !kAtEdge || (static_cast<unsigned>(view.row + down + i) < detector.rows &&
                                         static_cast<unsigned>(view.col + across) < detector.cols);
        const float* const pixel = advanced(rows[i], down * detector.row_stride + across * detector.col_stride);
        sum = fmaf(share, exists && share > kRoundingShare ? __ldg(pixel) : 0.F, sum);
      }
    }
    sums[k] = fmaf(f.weight, sum, sums[k]);
  }
  return most;
}

// `gather` for `Cover::simple` and `Cover::edge`. A slightly rolled detector seldom needs more than one square.
template <bool kAtEdge>
__device__ __forceinline__ void add_squares(const BrickView<float>& view, const float (&offset)[3], Detector detector,
                                            float (&sums)[kThreadVoxels]) {
  const auto goes_on = [](int passed, float fraction, float reach) {
    return static_cast<float>(passed + 3) - fraction < 2 * reach;
  };
  RAYSUM_NO_UNROLL
  for (Passed passed{0, 0};;) {
    const Fractions most = add_square<kAtEdge>(view, offset, detector, passed, sums);
    if (goes_on(passed.rows, most.row, view.footprint.row_reach)) {
      passed.rows += 2;
    } else if (goes_on(passed.cols, most.col, view.footprint.col_reach)) {
      passed = {0, passed.cols + 2};
    } else {
      return;
    }
  }
}

__device__ __forceinline__ float weight_in_row(const Footprint<float>& f) {
  return f.weight * hat(f.b_row * f.row.at_origin);
}

// Adds a view whose cover is `Cover::narrow`, so that two neighbouring rays of one row touch each voxel.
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

// Adds a view of which any number of rays, all in one row, touch each voxel.
template <bool kAtEdge>
__device__ __forceinline__ void add_one_row(const BrickView<float>& view, float x, float y, Detector detector,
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
        if constexpr (!kAtEdge) return __ldg(advanced(view.pixel, first) + tap);
        return static_cast<unsigned>(view.col + first + tap) < detector.cols
                   ? __ldg(advanced(view.pixel, (first + tap) * detector.col_stride))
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
  const Detector detector{static_cast<unsigned>(rows), static_cast<unsigned>(cols),
                          static_cast<int>(projections.stride[2]), static_cast<int>(projections.stride[3])};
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
        if (cover == Cover::simple) add_one_row<false>(seen[index], offset[0], offset[1], detector, sums);
        if (cover == Cover::edge) add_one_row<true>(seen[index], offset[0], offset[1], detector, sums);
        if (cover != Cover::any) continue;
      }
      if (cover == Cover::none) continue;
      const BrickView<Real> view = seen[index];
      if constexpr (!kOneRow && sizeof(Real) == sizeof(float)) {
        if (cover != Cover::any && voxels > kThreadVoxels / 4) {
          if (cover == Cover::simple) add_squares<false>(view, offset, detector, sums);
          if (cover == Cover::edge) add_squares<true>(view, offset, detector, sums);
          continue;
        }
      }
      const Footprint<Real>& f = view.footprint;
      const float* const pixels = &projections(brick.member, first + index, 0, 0);
      const auto add_rays = [&](auto pixel_of) {
#pragma unroll
        for (int k = 0; k < kThreadVoxels; ++k) {
          if (k >= voxels) break;
          const auto at = [&](const DetectorAxis<Real>& axis) {
            return axis.at(offset[0], kOneRow ? offset[1] + k : offset[1], kOneRow ? 0 : offset[2] + k);
          };
          const float sum = gather(
              f, at(f.row), at(f.col), {-view.row, rows - view.row}, {-view.col, cols - view.col}, [&](int i, int j) {
                return __ldg(pixels + pixel_of(view.row + i, args.subrows) * projections.stride[2] +
                             pixel_of(view.col + j, args.subcols) * projections.stride[3]);
              });
          sums[k] = fmaf(static_cast<float>(f.weight), sum, sums[k]);
        }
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
