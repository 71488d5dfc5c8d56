// Steps 2 and 3 in one kernel, and their transposes in another.
//
// A warp works on 32 columns and 32 lines of cells at a time, whose means lie in its shared memory. For step 2 a lane
// walks along a line from edge to edge, and for step 3 along a column. Forward, a warp owns a run of rows of 32
// columns. Back, it owns a run of cells of 32 lines.
#include "cuda/families/footprint/column_rays.cuh"
#include "cuda/families/footprint/line_means.cuh"
#include "cuda/families/footprint/packed.cuh"

namespace raysum::detail::gpu::footprints {
namespace {

// The edge of a column: `y = whole + fraction + slope i`, on line i of the warp's.
struct alignas(16) ColumnEdge {
  int whole;
  float fraction, slope;

  [[nodiscard]] __device__ Edge on(float line) const { return {whole, fraction + slope * line}; }
};

struct WarpMemory {
  ColumnEdge edges[kLanes + 1];
  float means[kLanes][kLanes + 1];  // [line][column]
};
static_assert(kResampleWarps * sizeof(WarpMemory) == kResampleSharedBytes);

// A warp's share of a launch: `kLanes` of `across` from `first` on, and a run of `along`, of one virtual detector.
struct Share {
  int first, index;
  Range run;

  __device__ Share(const ResampleArguments& args, int across, int along) {
    BlockDigits digits(blockIdx.x * kResampleWarps + warp_index());
    first = digits.next(ceil_div(across, int{kLanes})) * kLanes;
    run.begin = digits.next(ceil_div(along, args.run)) * args.run;
    run.end = lesser(run.begin + args.run, along);
    index = digits.last();
  }
};

// The columns of the detector and their edges, in the order of y. That may be the detector's reversed.
class Columns {
 public:
  __device__ Columns(const VirtualDetector& detector, int count)
      : detector_(detector), count_(count), is_reversed_(detector.column(count - 0.5).at < detector.column(-0.5).at) {}

  [[nodiscard]] __device__ int on_detector(int column) const { return is_reversed_ ? count_ - 1 - column : column; }

  // For the whole warp: those of so many columns, on the lines from z on, and counted from the cell y.
  __device__ void put_edges(ColumnEdge* to, int first, int count, int y, int z) const {
    RAYSUM_NO_UNROLL
    for (int i = lane_index(); i <= count; i += kLanes) {
      const CellLine line = edge(first + i);
      const Edge top = edge_at(line.at + (z + 0.5) * line.slope);
      to[i] = {top.whole - y, top.rest, static_cast<float>(line.slope)};
    }
  }

  // For the whole warp: the last column that begins by y on all these lines, or else the first.
  [[nodiscard]] __device__ int last_by(int y, Range lines) const {
    int first = 0;
    for (int left = count_; left > 1;) {
      const int step = ceil_div(left, int{kLanes});
      const CellLine line = edge(lesser(first + lane_index() * step, count_ - 1));
      const double reach = line.at + greater((lines.begin + 0.5) * line.slope, (lines.end - 0.5) * line.slope);
      first += greater(count_lanes(lane_index() * step < left && reach <= y).all - 1, 0) * step;
      left = lesser(step, count_ - first);
    }
    return first;
  }

 private:
  [[nodiscard]] __device__ CellLine edge(int i) const {
    return detector_.column((is_reversed_ ? count_ - i : i) - 0.5);
  }

  const VirtualDetector& detector_;
  int count_;
  bool is_reversed_;
};

// Values that lie `stride` apart. An address then takes one or two instructions.
template <class T, class Stride>
class Line {
 public:
  __device__ Line(T* first, Stride stride) : first_(pinned_address(first)), bytes_(stride * Stride{sizeof(T)}) {}

  __device__ T* operator+(int i) const {
    using Byte = std::conditional_t<std::is_const_v<T>, const std::byte, std::byte>;
    return reinterpret_cast<T*>(reinterpret_cast<Byte*>(first_) + Index{static_cast<unsigned>(i)} * bytes_);
  }

 private:
  T* first_;
  Stride bytes_;
};

__device__ Line<float, Index> line_of(const ColumnPixels& near, const Box<float>& pixels, int view, int column) {
  const Index first = view * pixels.stride[0] + near.row * pixels.stride[1] + column * pixels.stride[2];
  return {of_member(pixels.data) + first, near.step * pixels.stride[1]};
}

// For the whole warp: all that any lane's range holds.
__device__ Range joined_over_lanes(Range range) {
  for (int other = 1; other < kLanes; other *= 2) {
    range = {lesser(range.begin, __shfl_xor_sync(~0U, range.begin, other)),
             greater(range.end, __shfl_xor_sync(~0U, range.end, other))};
  }
  return range;
}

// A pixel whose lines lie in two turns gets a part from each.
__global__ __launch_bounds__(kResampleThreads, 6) void cells_to_pixels(const __grid_constant__ ResampleArguments args) {
  const int cols = args.pixels.size[2];
  const Share share(args, cols, args.pixels.size[1]);
  if (share.index >= args.count) return;
  WarpMemory& memory = shared_memory<WarpMemory>()[warp_index()];
  const VirtualDetector& detector = args.detectors[share.index];
  const auto [ny, nz] = detector.size;
  const float* const cells =
      reinterpret_cast<const float*>(of_member(args.cells)) + args.placements[share.index].offset;
  const Columns columns(detector, cols);
  const int count = lesser(cols - share.first, int{kLanes});
  const int column = columns.on_detector(share.first + lesser(lane_index(), count - 1));
  const ColumnRays rays(detector, column, share.run);
  const Range all = joined_over_lanes(rays.lines(nz));
  for (int z = all.begin & ~7; z < all.end; z += kLanes) {
    const int lines = lesser(all.end - z, int{kLanes});
    columns.put_edges(memory.edges, share.first, count, 0, z);
    __syncwarp();
    if (lane_index() < lines) {
      const Line line(cells + z + lane_index(), static_cast<unsigned>(row_pitch(nz)));
      take_means(
          ny, [&](int y) { return __ldg(line + y); }, count,
          [&, own = static_cast<float>(lane_index())](int i) { return memory.edges[i].on(own); },
          [&](int i, float mean) { memory.means[lane_index()][i] = mean; });
    }
    __syncwarp();
    if (lane_index() >= count) continue;
    const ColumnPixels near = rays.near({z, z + lines}, args.interpolates, args.gain);
    const Line pixels = line_of(near, args.pixels, detector.view, column);
    take_means(
        lines, [&](int line) { return memory.means[line][lane_index()]; }, near.count,
        [&](int i) { return near.edge(i); }, [&](int i, float mean) { add_to(pixels + i, mean * near.factor(i)); });
  }
}

// The transpose of step 3, for the lane's column.
__device__ void spread_column(const ResampleArguments& args, const VirtualDetector& detector, int column, Range lines,
                              WarpMemory& memory) {
  const ColumnRays rays(detector, column, {0, args.pixels.size[1]});
  const ColumnPixels near = rays.near(lines, args.interpolates, args.gain);
  const Line pixels = line_of(near, args.pixels, detector.view, column);
  const float per_scale = 1 / scale_of(args.survey);
  Spreader means(lines.size(), [next = &memory.means[0][lane_index()]](float mean) mutable {
    *next = mean;
    next += kLanes + 1;
  });
  means.add(
      near.count, [&](int i) { return near.edge(i); }, [&](int i) { return __ldg(pixels + i); },
      [&](int i, float value) { return value * per_scale * near.factor(i); });
  means.finish();
}

// Returns `store(value)`, which writes the cells of line z from y on.
template <Storage kStorage>
__device__ auto cell_writer(std::byte* images, const Placement& detector, int y, int z) {
  const Index pitch = kStorage == Storage::rows ? row_pitch(detector.size[1]) : 8;
  const Index place = kStorage == Storage::rows ? y * pitch + z : element_place(y, z, detector.size[0]);
  auto* const first = reinterpret_cast<Packed<kStorage == Storage::halves>*>(images) + detector.offset + place;
  return [next = first, pitch](float value) mutable {
    if constexpr (kStorage == Storage::halves) {
      *next = static_cast<unsigned short>(half_pair(value, 0));
    } else {
      *next = value;
    }
    next += pitch;
  };
}

// The lines that fill up the last block of 8 become 0.
template <Storage kStorage>
__global__ __launch_bounds__(kResampleThreads, 6) void pixels_to_cells(const __grid_constant__ ResampleArguments args) {
  const Share share(args, args.size[1], args.size[0]);
  if (share.index >= args.count) return;
  const VirtualDetector& detector = args.detectors[share.index];
  const Range run = intersection(share.run, {0, detector.size[0]});
  const Range lines = intersection({share.first, share.first + kLanes}, {0, detector.size[1]});
  if (run.size() == 0 || lines.size() == 0) return;
  WarpMemory& memory = shared_memory<WarpMemory>()[warp_index()];
  const int cols = args.pixels.size[2];
  const Columns columns(detector, cols);
  const bool is_stored = lane_index() < row_pitch(lines.size());
  const auto line = static_cast<float>(lesser(lane_index(), lines.size() - 1));
  Spreader cells(run.size(), cell_writer<kStorage>(of_member(args.cells), args.placements[share.index], run.begin,
                                                   lines.begin + (is_stored ? lane_index() : 0)));
  for (int first = columns.last_by(run.begin - 1, lines);
       first < cols && count_lanes(is_stored && !cells.is_past()).all > 0; first += kLanes) {
    const int count = lesser(cols - first, int{kLanes});
    __syncwarp();
    columns.put_edges(memory.edges, first, count, run.begin, lines.begin);
    if (lane_index() < count) spread_column(args, detector, columns.on_detector(first + lane_index()), lines, memory);
    __syncwarp();
    if (!is_stored) continue;
    cells.add(
        count, [&](int i) { return memory.edges[i].on(line); },
        [&](int i) { return lane_index() < lines.size() ? memory.means[lane_index()][i] : 0.F; },
        [](int /*i*/, float mean) { return mean; });
  }
  if (is_stored) cells.finish();
}

template <Storage kStorage>
Kernel<ResampleArguments> to_cells_kernel() {
  return make_kernel<ResampleArguments, pixels_to_cells<kStorage>>("pixels_to_cells");
}

}  // namespace

Kernel<ResampleArguments> cells_to_pixels_kernel() {
  return make_kernel<ResampleArguments, cells_to_pixels>("cells_to_pixels");
}

Kernel<ResampleArguments> pixels_to_cells_kernel(Storage storage) {
  if (storage == Storage::rows) return to_cells_kernel<Storage::rows>();
  return storage == Storage::halves ? to_cells_kernel<Storage::halves>() : to_cells_kernel<Storage::floats>();
}

}  // namespace raysum::detail::gpu::footprints
