// The kernels of the footprint model. src/geometry/virtual_detector.hpp defines its three steps.
//
// An "image" is a voxel plane or a virtual detector. Step 1 reads packed images, which are [z / 8][y][z % 8] in halves
// or floats. Forward it writes virtual detectors as rows, [y][z]; its transpose adds to the caller's volume.
// A launch may take several members of a batch. Each has its own part of the workspace.
#pragma once

#include <cstddef>

#include "cuda/support/kernel.hpp"
#include "src/geometry/virtual_detector.hpp"
#include "src/support/strided.hpp"

namespace raysum::detail::gpu::footprints {

inline constexpr int kSide = 64;      ///< Of a tile, the outputs that a warp sums on the tensor cores.
inline constexpr int kWarps = 8;      ///< Those that share a window of each input.
inline constexpr int kThreads = 256;  ///< Of every kernel but Hopper's and those that resample.

/// Along z, each 8 packed values lie in the order 0 1 4 5 2 3 6 7. An output touches two neighbouring pairs at most,
/// and so one pair in each four, as a sparse product wants it. The order is its own inverse.
RAYSUM_HD constexpr int stored_place(int i) { return (i & ~6) | (i & 2) << 1 | (i & 4) >> 1; }

RAYSUM_HD constexpr int row_pitch(int nz) { return ceil_div(nz, 8) * 8; }

/// The elements of an image, packed or in rows.
RAYSUM_HD constexpr Index image_size(int ny, int nz) { return Index{ny} * row_pitch(nz); }

/// An address for each member of a launch.
template <class T>
struct PerMember {
  T* first;
  Index stride;
};

/// What halves need to know of one member of the input.
struct Survey {
  unsigned largest;     ///< The bits of the largest finite magnitude.
  unsigned is_spoiled;  ///< By a NaN or an infinity, which a tensor core would spread through its weights of 0.
};

/// Packed halves are scaled to about this size at most, which leaves room for the cubic's overshoot.
inline constexpr float kPackedSize = 4096;

/// An array, with its axes in the order that a kernel wants.
template <class T>
struct Box {
  PerMember<T> data;
  int size[3];
  Index stride[3];
};

/// A virtual detector as step 1 sees it. The first four members are those of `VirtualDetector`.
struct alignas(16) Placement {
  double start[2], drift[2], width, growth;
  int size[2];
  Index offset;  ///< In elements, from the first of those that the workspace holds together.
};

/// The part of an input that a block holds in shared memory.
struct Window {
  int rows, columns;

  [[nodiscard]] RAYSUM_HD constexpr int bytes() const { return 2 * rows * columns; }
};

/// A warp whose outputs begin at (y, z) of an input, and are `width` wide there, reads the rows from
/// `y - rows_before(width)` to `y + 48 width + kRowsAfter`, and the columns from z to `z + 48 width + kColumnsAfter`.
RAYSUM_HD constexpr double rows_before(double width) { return width < 1 ? 7 : 0; }
inline constexpr int kRowsAfter = 25;
inline constexpr int kColumnsAfter = 32;

inline constexpr int kTableBytes = 5120;  ///< Of shared memory, beside the windows.

/// For cards with 99 KB of shared memory and with 64 KB. A block holds two.
inline constexpr Window kTensorWindows[] = {{160, 144}, {120, 120}};

inline constexpr Window kHopperWindow{160, 168};
inline constexpr int kHopperSlots = 4;
inline constexpr int kHopperThreads = 32 * (kWarps + kHopperSlots);
inline constexpr int kHopperSharedBytes = kHopperSlots * kHopperWindow.bytes() + kTableBytes;

/// Forward, a block sums the same `tiles` of up to eight virtual detectors, which see nearly the same part of a plane.
struct Group {
  int first, count;  ///< Its virtual detectors.
  int tiles[2];      ///< Of one block, along y and z.
  int blocks[2];
};

/// Step 1 or its transpose, between some planes and some virtual detectors.
struct OverlapArguments {
  PerMember<std::byte> packed;  ///< The planes forward, and else the virtual detectors.
  PerMember<std::byte> cells;   ///< The output forward.
  Box<float> volume;            ///< (plane, y, z), from the first plane on. Forward, only its size counts.
  int first_plane;
  const Placement* placements;
  int detectors;
  const Group* groups;  ///< They count the virtual detectors from `placements`.
  int group_count;
  int blocks[2];         ///< The most of any group.
  Window window;         ///< Without rows if none would do, which leaves all to the plain kernel.
  int size[2];           ///< The most of any virtual detector.
  const Survey* survey;  ///< One for each member. Null with floats.
  float unit;            ///< What a packed 1 stands for, in units of the survey's scale.
  const float* zeros;    ///< For one column of a window.
};

/// In float32, a thread for each output. With halves it runs only where the other two kernels cannot.
Kernel<OverlapArguments> plain_overlap_kernel(bool forward, bool halves);

/// At most about this many blocks take turns at 32 x 8 outputs, so that a launch with nothing to do costs little.
inline constexpr int kPlainBlocks = 2048;
inline constexpr int kPlainSharedBytes = 48 * kThreads;

RAYSUM_HD constexpr Index plain_turns(int images, int ny, int nz) {
  return Index{images} * ceil_div(ny, 32) * ceil_div(nz, 8);
}

/// On the tensor cores of any card, and of Hopper. They run only if the input is not spoiled.
Kernel<OverlapArguments> tensor_overlap_kernel(bool forward);
Kernel<OverlapArguments> hopper_overlap_kernel(bool forward);

/// A warp takes each line along the last axis.
struct SurveyArguments {
  Box<const float> input;
  Survey* survey;  ///< Zero before.
};

Kernel<SurveyArguments> survey_kernel();
Kernel<Box<float>> clear_kernel();

/// A block packs 8 planes of 32 x 32 voxels.
struct PackArguments {
  Box<const float> volume;  ///< (plane, y, z)
  PerMember<std::byte> packed;
  const Survey* survey;
};

Kernel<PackArguments> pack_planes_kernel(bool halves);

/// A warp resamples between this many lines and columns at a time.
inline constexpr int kLanes = 32;
inline constexpr int kResampleWarps = 4;
inline constexpr int kResampleThreads = kLanes * kResampleWarps;
inline constexpr int kResampleSharedBytes = kResampleWarps * (kLanes + 1) * (16 + 4 * kLanes);

/// Steps 2 and 3, or their transposes, for virtual detectors of different views.
struct ResampleArguments {
  const VirtualDetector* detectors;
  const Placement* placements;
  int count;
  int size[2];  ///< The most of any.
  PerMember<std::byte> cells;
  Box<float> pixels;  ///< (view, row, column). Only read by the transposes.
  bool interpolates;
  const Survey* survey = nullptr;
  double gain = 1;  ///< A pixel's factor is taken times this.
  int run = 0;      ///< What one warp writes: so many rows of pixels, or cells along y.
};

/// Of the cells that the transposes write. As rows they are floats, laid out as the forward projection has them.
enum class Storage { halves, floats, rows };

Kernel<ResampleArguments> cells_to_pixels_kernel();
Kernel<ResampleArguments> pixels_to_cells_kernel(Storage storage);

}  // namespace raysum::detail::gpu::footprints
