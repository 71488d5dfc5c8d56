// Back projection where the detector's columns follow an axis of the grid, as a gather.
//
// A block owns 8 x 8 x 128 voxels. A warp owns a run of four along q in one plane, and a lane four of their slices.
// The work goes in rounds: each lane works out, in double, how one column meets the run, and then the whole warp adds
// those columns. Each load of a warp is one short run of a packed column.
#include "cuda/families/upright/kernels.hpp"

#include "cuda/support/device_math.cuh"

namespace raysum::detail::gpu {
namespace {

constexpr int kRunVoxels = 4;
constexpr int kMiddleSlice = kUprightRun / 2;

using RunSums = float[kRunVoxels][kUprightLanes];

template <class View>
__global__ __launch_bounds__(kBandThreads) void pack_columns(const __grid_constant__ PackColumnsArguments<View> args) {
  const PackedViews& packed = args.packed;
  BlockDigits block;
  const int first_col = block.next(ceil_div(packed.cols, int{kBandTile})) * kBandTile;
  const int first_entry = block.next(ceil_div(packed.pitch(), int{kBandTile})) * kBandTile;
  const int line = block.next(packed.view_count);
  const int member = block.last();
  const int view = packed.views[line];
  const int col = first_col + lane_index();
  float* const tile = shared_memory<float>();

  for (int entry = warp_index(); entry < kBandTile && col < packed.cols; entry += kBandThreads / 32) {
    const int row = first_entry + entry - packed.border;
    float value = 0;
    if (row >= 0 && row < packed.rows) {
      value = args.projections(member, view, row / args.subrows, col / args.subcols);
      if (args.rays != nullptr) value *= static_cast<float>(ray_at(args.rays[view], row, col).weight);
    }
    tile[entry * (kBandTile + 1) + lane_index()] = value;
  }
  if (args.rays != nullptr && member == 0 && first_entry == 0 && warp_index() == 0 && col < packed.cols) {
    const Ray top = ray_at(args.rays[view], 0, col);
    const Ray next = ray_at(args.rays[view], packed.rows - 1, col);
    const auto pitch = [&](const double(&a)[3], const double(&b)[3]) {
      return (component(b, args.axes.z) - component(a, args.axes.z)) / (packed.rows - 1);
    };
    packed.columns[Index{line} * packed.cols + col] = {
        top.axis == args.axes.p ? component(top.origin, args.axes.q) : -1e30,
        component(top.slope, args.axes.q),
        component(top.origin, args.axes.z),
        component(top.slope, args.axes.z),
        pitch(top.origin, next.origin),
        pitch(top.slope, next.slope)};
  }
  __syncthreads();
  const int entry = first_entry + lane_index();
  for (int k = warp_index(); k < kBandTile && first_col + k < packed.cols; k += kBandThreads / 32) {
    const Index column = (Index{member} * packed.view_count + line) * packed.cols + first_col + k;
    if (entry < packed.pitch()) packed.data[column * packed.pitch() + entry] = tile[lane_index() * (kBandTile + 1) + k];
  }
}

// A packed column as a run sees it. Slice `kMiddleSlice + dz` starts at its entry `entry + floor(start + dz
// per_slice)`.
struct alignas(16) ColumnTaps {
  float weights[2];
  int voxel;    // of the run, that takes the first weight in the adjoint
  float pitch;  // slices from ray to ray, in the adjoint
  unsigned offset;
  int entry;  // less `kShiftBits`, which saves each slice an addition
  float start, per_slice;
};

static_assert(kUprightThreads * sizeof(ColumnTaps) <= kUprightBackSharedBytes);

struct VoxelRun {
  int p, q, z;  // of the warp's first voxel
};

__device__ __forceinline__ ColumnTaps taps_at(const PackedViews& packed, int line, int col, double row,
                                              double per_slice) {
  const double whole = floor(clamped(row, -0x1p29, 0x1.8p30));
  return {{},
          0,
          0,
          static_cast<unsigned>(line * packed.cols + col) * static_cast<unsigned>(packed.pitch()),
          static_cast<int>(whole) + packed.border - kShiftBits,
          static_cast<float>(clamped(row - whole, 0., 1.)),
          static_cast<float>(per_slice)};
}

// Whether no slice of a warp comes near the detector.
__device__ __forceinline__ bool misses(const PackedViews& packed, double row, double per_slice) {
  const double reach = (kMiddleSlice + 2) * fabs(per_slice) + 2;
  return !(row > -reach && row < packed.rows + reach);
}

// Where a lane's slice k starts in a column. A slice off the detector gets the border.
struct Entry {
  const float* first;
  float fraction;

  __device__ __forceinline__ Entry(const PackedViews& packed, const float* column, const ColumnTaps& taps, int k) {
    const Floor at = split(fmaf(static_cast<float>(lane_index() + 32 * k - kMiddleSlice), taps.per_slice, taps.start));
    first = advanced(column, lesser(static_cast<unsigned>(at.whole + (taps.entry + kShiftBits)),
                                    static_cast<unsigned>(packed.rows + packed.border)));
    fraction = at.fraction;
  }
};

template <int kVoxel>
__device__ __forceinline__ void add_to_pair(const ColumnTaps& taps, const float (&values)[kUprightLanes],
                                            RunSums& sums) {
#pragma unroll
  for (int n = 0; n < 2 * kUprightLanes; ++n) {
    float& sum = sums[kVoxel + n / kUprightLanes][n % kUprightLanes];
    sum = fmaf(taps.weights[n / kUprightLanes], values[n % kUprightLanes], sum);
  }
}

// A slice starts at the first ray that can touch it, or at the ray before it where rays are a slice or more apart. So
// the first and the last ray lie on a known side of it, and their weights take one instruction.
__device__ __forceinline__ void add_rays(const PackedViews& packed, const float* data, const ColumnTaps& taps,
                                         RunSums& sums) {
  const float pitch = taps.pitch;
  const float* const column = advanced(data, taps.offset);
  const Entry entries[kUprightLanes] = {
      {packed, column, taps, 0}, {packed, column, taps, 1}, {packed, column, taps, 2}, {packed, column, taps, 3}};
  float values[kUprightLanes] = {};
  const auto add_tap = [&](int tap, auto weight) {
#pragma unroll
    for (int k = 0; k < kUprightLanes; ++k)
      values[k] = fmaf(weight(entries[k].fraction), __ldg(entries[k].first + tap), values[k]);
  };
  const auto ramp = [](float slope, float start) {
    return [=](float fraction) { return __saturatef(fmaf(slope, fraction, start)); };
  };
  const auto on_either_side = [&](int tap) {
    const float ahead = fmaf(static_cast<float>(tap + 1), pitch, -1);
    return [=](float fraction) { return hat(fmaf(-fraction, pitch, ahead)); };
  };
  if (pitch >= 1) {  // each branch has all its loads in flight at once
    add_tap(0, ramp(-pitch, 1));
    add_tap(1, ramp(pitch, 1 - pitch));
  } else if (pitch >= 2.F / 3) {
    add_tap(0, ramp(-pitch, pitch));
    add_tap(1, on_either_side(1));
    add_tap(2, ramp(pitch, fmaf(-3, pitch, 2)));
  } else {
    add_tap(0, ramp(-pitch, pitch));
#pragma unroll
    for (int tap = 1; tap < 4; ++tap) add_tap(tap, on_either_side(tap));
    RAYSUM_NO_UNROLL
    for (int tap = 4; static_cast<float>(tap) * pitch < 2; ++tap) add_tap(tap, on_either_side(tap));
  }
  static_assert(kRunVoxels == 4);
  if (taps.voxel == 0) {
    add_to_pair<0>(taps, values, sums);
  } else if (taps.voxel == 1) {
    add_to_pair<1>(taps, values, sums);
  } else {
    add_to_pair<2>(taps, values, sums);
  }
}

// The exact transpose. A round has eight columns of each of four views.
__device__ __forceinline__ void add_adjoint(const UprightBackArguments& args, const float* data, VoxelRun run,
                                            bool real, RunSums& sums) {
  constexpr int kColumns = 8;
  const PackedViews& packed = args.packed;
  ColumnTaps* const list = shared_memory<ColumnTaps>() + 32 * warp_index();
  for (int first = 0; first < packed.view_count; first += 32 / kColumns) {
    const int line = first + lane_index() / kColumns;
    Range cols;
    if (real && line < packed.view_count) {
      const Perspective& view = args.perspectives[line];
      const auto column_at = [&](int q) {
        return view.row.column_at(view.across.at(run.p, q, 0) / view.depth.at(run.p, q, 0));
      };
      const double a = column_at(run.q - 1);
      const double b = column_at(lesser(run.q + kRunVoxels, static_cast<int>(args.volume.shape[3])));
      cols =
          intersection({static_cast<int>(ceil(lesser(a, b))), static_cast<int>(ceil(greater(a, b)))}, {0, packed.cols});
    }
    // The barrier also keeps the warps on the same views, so that they share the cache.
    for (int col = cols.begin + lane_index() % kColumns; __syncthreads_or(col < cols.end) != 0; col += kColumns) {
      ColumnTaps taps{};
      if (col < cols.end) {
        const Column column = packed.columns[Index{line} * packed.cols + col];
        const auto q = static_cast<float>(fma(static_cast<double>(run.p), column.q_slope, column.q) - run.q);
        const double pitch = fma(static_cast<double>(run.p), column.pitch_slope, column.pitch);
        const double per_slice = 1 / pitch;
        const double row = (run.z + kMiddleSlice - column.z - run.p * column.z_slope) * per_slice;
        if (q > -1 && q < kRunVoxels && !misses(packed, row, per_slice)) {
          taps = taps_at(packed, line, col, row + lesser(1 - fabs(per_slice), 0.), per_slice);
          taps.voxel = q < 1 ? 0 : q < 2 ? 1 : 2;
          taps.pitch = fabsf(static_cast<float>(pitch));
#pragma unroll
          for (int n = 0; n < 2; ++n) taps.weights[n] = hat(q - static_cast<float>(taps.voxel + n));
        }
      }
      const LaneCount listed = count_lanes(taps.per_slice != 0);
      if (taps.per_slice != 0) list[listed.before] = taps;
      __syncwarp();
      RAYSUM_NO_UNROLL
      for (const ColumnTaps* next = list; next != list + listed.all; ++next) add_rays(packed, data, *next, sums);
    }
  }
}

// A round has eight views of each voxel. The first two weights are those of the columns on either side of it.
__device__ __forceinline__ void add_interpolated(const UprightBackArguments& args, const float* data, VoxelRun run,
                                                 bool real, RunSums& sums) {
  const PackedViews& packed = args.packed;
  ColumnTaps* const list = shared_memory<ColumnTaps>() + 32 * warp_index();
  for (int first = 0; first < packed.view_count; first += 32 / kRunVoxels) {
    const int line = first + lane_index() / kRunVoxels;
    const int q = run.q + lane_index() % kRunVoxels;
    ColumnTaps taps{{}, 0, 0, 0, -1 - kShiftBits, 0, 0};  // the border
    if (real && line < packed.view_count && q < args.volume.shape[3]) {
      const Perspective& view = args.perspectives[line];
      const Landing landing = landing_of(view, run.p, q, run.z + kMiddleSlice);
      const double per_slice = view.height.per_voxel[2] * landing.magnification;
      if (landing.weight > 0 && !misses(packed, landing.row, per_slice)) {
        const int left = clamped(static_cast<int>(landing.col), 0, packed.cols - 2);
        taps = taps_at(packed, line, left, landing.row, per_slice);
        taps.weights[0] = static_cast<float>(landing.weight * hat(landing.col - left));
        taps.weights[1] = static_cast<float>(landing.weight * hat(landing.col - left - 1));
      }
    }
    __syncthreads();  // which also keeps the warps on the same views, so that they share the cache
    list[lane_index()] = taps;
    const bool any = count_lanes(taps.per_slice != 0).all > 0;
    __syncwarp();
    RAYSUM_NO_UNROLL
    for (int view = 0; any && view < 32; view += kRunVoxels) {
#pragma unroll
      for (int n = 0; n < kRunVoxels; ++n) {
        const ColumnTaps pair = list[view + n];
#pragma unroll
        for (int k = 0; k < kUprightLanes; ++k) {
          const Entry entry(packed, data + pair.offset, pair, k);
          sums[n][k] +=
              bilinear(entry.first, entry.first + packed.pitch(), pair.weights[0], pair.weights[1], entry.fraction);
        }
      }
    }
  }
}

template <bool kInterpolating>
__global__ __launch_bounds__(kUprightThreads, 2) void upright_back(const __grid_constant__ UprightBackArguments args) {
  const Output& volume = args.volume;
  const PackedViews& packed = args.packed;
  const int across = ceil_div(static_cast<int>(volume.shape[args.p_first ? 2 : 3]), int{kUprightPatch});
  BlockDigits block;
  const int patch = args.patches.begin + block.next(args.patches.size());
  const VoxelRun corner{(args.p_first ? patch % across : patch / across) * kUprightPatch,
                        (args.p_first ? patch / across : patch % across) * kUprightPatch,
                        block.next(ceil_div(static_cast<int>(volume.shape[1]), int{kUprightRun})) * kUprightRun};
  const int member = block.last();
  const VoxelRun run{corner.p + warp_index() / 2, corner.q + warp_index() % 2 * kRunVoxels, corner.z};
  const bool real = run.p < volume.shape[2] && run.q < volume.shape[3];
  const float* const data = packed.data + Index{member} * packed.view_count * packed.cols * packed.pitch();

  RunSums sums = {};
  if constexpr (kInterpolating) {
    add_interpolated(args, data, run, real, sums);
  } else {
    add_adjoint(args, data, run, real, sums);
  }

  // Through shared memory, so that lanes write along the volume's rows.
  constexpr int kPitch = 33;
  float* const tile = shared_memory<float>();
  const bool along_q = llabs(volume.stride[3]) <= llabs(volume.stride[2]);
  const int near = thread_index() % kUprightPatch;
  const int far = thread_index() / kUprightPatch % kUprightPatch;
  const int p = along_q ? far : near;
  const int q = along_q ? near : far;
#pragma unroll
  for (int k = 0; k < kUprightLanes; ++k) {
    __syncthreads();
#pragma unroll
    for (int n = 0; n < kRunVoxels; ++n) tile[(warp_index() * kRunVoxels + n) * kPitch + lane_index()] = sums[n][k];
    __syncthreads();
    if (corner.p + p >= volume.shape[2] || corner.q + q >= volume.shape[3]) continue;
    constexpr int kAtOnce = kUprightThreads / (kUprightPatch * kUprightPatch);
#pragma unroll
    for (int first = 0; first < 32; first += kAtOnce) {
      const int slice = first + thread_index() / (kUprightPatch * kUprightPatch);
      const int z = corner.z + 32 * k + slice;
      if (z >= volume.shape[1]) break;
      store(volume(member, z, corner.p + p, corner.q + q), tile[(p * kUprightPatch + q) * kPitch + slice],
            args.accumulate);
    }
  }
}

}  // namespace

template <class View>
Kernel<PackColumnsArguments<View>> pack_columns_kernel() {
  return make_kernel<PackColumnsArguments<View>, pack_columns<View>>("pack_columns");
}

template Kernel<PackColumnsArguments<ParallelRays>> pack_columns_kernel();
template Kernel<PackColumnsArguments<ConeRays>> pack_columns_kernel();

Kernel<UprightBackArguments> upright_back_kernel(bool interpolating) {
  return interpolating ? make_kernel<UprightBackArguments, upright_back<true>>("upright_back")
                       : make_kernel<UprightBackArguments, upright_back<false>>("upright_back");
}

}  // namespace raysum::detail::gpu
