// The slice-sharing kernels, as the plans see them.
//
// Slices are counted through the whole batch and taken in groups. A packed array is [group][line][element][slice],
// where a line is a row of the volume or a view. For tensor cores each value is scaled and split into two halves,
// and an element holds the first halves of all its slices and then the second ones.
#pragma once

#include "cuda/support/kernel.hpp"
#include "src/geometry/cone_rays.hpp"
#include "src/support/strided.hpp"

namespace raysum::detail::gpu {

inline constexpr int kWideGroup = 64;  ///< Slices that share each weight.
inline constexpr int kNarrowGroup = 16;

inline constexpr int kSharingThreads = 256;
inline constexpr int kStages = 3;              ///< Of the pipeline.
inline constexpr int kMaxStageSteps = 4;       ///< Lines in one stage.
inline constexpr double kWindowMargin = 1e-3;  ///< Covers the rounding of float32 positions.

/// What a block stages at a time.
struct StageSize {
  int slices;
  int steps;

  constexpr bool operator==(const StageSize&) const = default;
};

/// The fastest first. They need about 174, 93 and 39 KiB of shared memory.
inline constexpr StageSize kStageSizes[] = {{kWideGroup, kMaxStageSteps}, {kWideGroup, 2}, {kNarrowGroup, 2}};

/// What multiplies a tile: float32 units, or tensor cores for a warp or for Hopper's group of four warps.
enum class Product { float32, warp, warpgroup };

/// A warpgroup takes only parallel beams, only hats that reach one input to either side, and only the first stage size.
struct SharingVariant {
  Product product;
  StageSize stage = kStageSizes[0];

  [[nodiscard]] RAYSUM_HD constexpr int by_product(int float32, int warp, int warpgroup) const {
    return product == Product::float32 ? float32 : product == Product::warp ? warp : warpgroup;
  }

  [[nodiscard]] RAYSUM_HD constexpr bool tensor() const { return product != Product::float32; }

  /// A tile is side x side outputs that draw on 2 side neighbouring inputs.
  [[nodiscard]] RAYSUM_HD constexpr int side() const { return by_product(2, 4, 8); }
  [[nodiscard]] RAYSUM_HD constexpr int inputs() const { return 2 * side(); }

  /// Those that a tile can count on: a warpgroup's first input is a multiple of four.
  [[nodiscard]] RAYSUM_HD constexpr int usable_inputs() const { return inputs() - by_product(0, 0, 3); }

  /// The rays of one view in a tile of the forward projection.
  [[nodiscard]] RAYSUM_HD constexpr int cell_rays() const { return by_product(1, 4, 4); }

  /// The most elements of a line that a block stages.
  [[nodiscard]] RAYSUM_HD constexpr int window() const { return by_product(48, 48, 52); }

  /// From one staged element to the next, padded against bank conflicts unless it is swizzled.
  [[nodiscard]] RAYSUM_HD constexpr int element_words() const { return stage.slices + by_product(8, 4, 0); }

  /// For stages. A warpgroup may still read one while its threads go on to the next.
  [[nodiscard]] RAYSUM_HD constexpr int buffers() const { return kStages + by_product(0, 0, 1); }

  /// Holds the geometry of the steps ahead.
  [[nodiscard]] RAYSUM_HD constexpr int ring_bytes() const { return by_product(12, 12, 14) * 1024; }

  [[nodiscard]] constexpr int shared_bytes() const {
    return ring_bytes() + buffers() * stage.steps * window() * element_words() * 4;
  }
};

/// The slices that one launch works on.
struct SliceChunk {
  Index first;     ///< Counted through the batch.
  int count;       ///< The last group may be partly empty.
  int per_member;  ///< Slices in one member of the batch.

  /// For tensor cores, the bits of each slice's largest finite magnitude; else null.
  unsigned* peaks;
};

/// How the rows of a view meet the slices; see `StackView`.
struct RowMap {
  double origin, spacing, width;
  float weight;
  int view;
};

// ---- Repacking

inline constexpr int kRepackThreads = 256;
inline constexpr int kRepackSide = 64;  ///< A block moves this many elements of each slice or row.
inline constexpr unsigned kRepackSharedBytes = kRepackSide * ((kRepackSide + 1) * 4 + 32);

struct PackArguments {
  Input source;        ///< (batch, line, row, column). In a volume, rows are slices.
  const RowMap* maps;  ///< One for each line to pack; null for a volume.
  float* packed;
  SliceChunk chunk;
  int lines, elements, subrows, subcols;
  bool measure;  ///< Only raises `chunk.peaks`, which the packing then reads.
};

struct UnpackArguments {
  const float* packed;
  const RowMap* maps;
  Output target;  ///< (batch, view, row, column)
  SliceChunk chunk;
  Index first_row, end_row;  ///< Counted through the batch; they include every row that the chunk may write.
  int group_slices, lines, subrows, subcols;
  bool accumulate;
};

Kernel<PackArguments> pack_slices_kernel(int slices);
Kernel<UnpackArguments> unpack_slices_kernel();

// ---- Forward projection

inline constexpr int kBundleQuads = 4;
inline constexpr int kBundleViews = 4 * kBundleQuads;
inline constexpr int kRunRays = 32;  ///< Rays of each view in a block.

/// Up to 16 views, in four quads, whose rays stay close together over a band of planes.
struct Bundle {
  struct View {
    double origin, spacing, slope;
    int line;  ///< In the packed projections of its angle block; -1 for an empty place.
  };
  View views[kBundleViews];
  double slope;                     ///< The middle of the views' slopes.
  double pitch;                     ///< At most the closest spacing of rays, in voxels.
  double first_position;            ///< Where the first run starts on a band's middle plane.
  float spread;                     ///< The most that a view's slope differs from `slope`.
  float quad_slope[kBundleQuads];   ///< Relative to `slope`.
  float quad_spread[kBundleQuads];  ///< Relative to `quad_slope`.
  int band;                         ///< Planes in a band; a multiple of `kMaxStageSteps`.
  int runs;                         ///< Blocks across a band.
  int axis;                         ///< The dominant one.
};

/// Which way a ray of a fan runs: along its dominant axis `heading / 2`, upwards if `heading` is odd.
inline constexpr int kHeadings = 4;

struct Fan {
  ConeRays rays;
  Range columns[kHeadings];
};

/// The rays of one heading of up to 16 fans, in four quads, over one band of planes in which they stay close together.
struct Sweep {
  int lines[kBundleViews];  ///< As in a bundle. The last quad is never empty.
  double pitch, first_position;
  Range planes;
  int runs, heading;
};

/// `Item` is `Bundle` or `Sweep`.
template <class Item>
struct SharingForwardArguments {
  const float* volume;
  float* projections;  ///< Added to.
  const Item* items;
  int item_count, runs;  ///< With the groups, the launch's blocks.
  int band_index;        ///< Of bundles.
  const Fan* fans;       ///< For sweeps: one for each line.
  int size[2];           ///< Voxels along x and y.
  int lines, elements;   ///< Of `projections`.
};

template <class Item>
Kernel<SharingForwardArguments<Item>> sharing_forward_kernel(SharingVariant variant);
template <>
Kernel<SharingForwardArguments<Bundle>> sharing_forward_kernel(SharingVariant variant);
template <>
Kernel<SharingForwardArguments<Sweep>> sharing_forward_kernel(SharingVariant variant);

// ---- Back projection

inline constexpr int kPatchWidth = 32;  ///< Voxels of a slice in one block.
inline constexpr int kPatchHeight = 16;

/// Every `stride`-th ray of a view. Voxel (x, y) lands on the comb's tooth `origin + x per_x + y per_y`.
struct Comb {
  double origin, per_x, per_y;
  float reach;  ///< The half-width of a voxel's hat, in teeth.
  int teeth, stride;
  int line, first_element;
};

/// `Item` is `Comb`, or `ConeRays` for the fan of each line.
template <class Item>
struct SharingBackArguments {
  const float* projections;
  Output volume;  ///< (batch, slice, y, x)
  const Item* items;
  SliceChunk chunk;
  int item_count;
  int lines, elements;  ///< Of `projections`.
  bool accumulate;
};

Kernel<SharingBackArguments<Comb>> sharing_back_kernel(SharingVariant variant);

/// The weights of fans must stay under 1. Those of the adjoint leave out `kFanWeight * ConeRays::weight`, and the
/// interpolating ones `interpolating_weight` over `least_depth` or its square, so that must be the least in the grid.
inline constexpr float kFanWeight = 2;

/// For flat detectors, and for those that bend around the source.
Kernel<SharingBackArguments<ConeRays>> fan_back_kernel(SharingVariant variant, bool interpolating);

// ---- Both, for warpgroups

Kernel<SharingForwardArguments<Bundle>> warpgroup_forward_kernel();
Kernel<SharingBackArguments<Comb>> warpgroup_back_kernel();

}  // namespace raysum::detail::gpu
