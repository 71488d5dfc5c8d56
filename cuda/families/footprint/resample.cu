// Steps 2 and 3 and their transposes. A thread walks along a line from edge to edge, and lanes take neighbouring lines.
// A block turns its results round in shared memory, so that the next step's lanes read neighbours too.
#include "cuda/families/footprint/packed.cuh"

namespace raysum::detail::gpu::footprints {
namespace {

constexpr int kStretchPitch = kLines + 1;
constexpr int kAtOnce = 4;  // edges whose loads are in flight together

// For an edge at `fraction` of its cell: the shares before the edge of that cell and of its two neighbours, where 1 is
// taken from the first.
struct Shares {
  float previous, own, next;

  __device__ explicit Shares(float fraction) {
    const float bulge = 0.5F * fraction * (1 - fraction);
    next = -bulge * fraction;
    previous = bulge + next;
    own = fraction - previous - next;
  }
};

// A position, counted from the cell `whole`.
struct Edge {
  int whole;
  float rest;

  [[nodiscard]] __device__ float after(const Edge& other) const {
    return fmaxf(static_cast<float>(whole - other.whole) + (rest - other.rest), 1e-6F);
  }
};

__device__ Edge edge_at(double position) {
  constexpr double kFar = 1e9;
  const double bounded = clamped(position, -kFar, kFar);
  return {static_cast<int>(floor(bounded)), static_cast<float>(bounded - floor(bounded))};
}

// Calls `use(i, mean)` for the `count` pixels that lie between `edge(i)` and `edge(i + 1)`, which rise with i.
template <class EdgeOf, class Use>
__device__ void take_means(const float* line, int pitch, int size, int count, EdgeOf edge_of, Use use) {
  const auto value = [&](int cell) {
    return static_cast<unsigned>(cell) < static_cast<unsigned>(size) ? __ldg(line + Index{cell} * pitch) : 0.F;
  };
  struct Stop {
    Edge edge;
    int cell;
    float previous, own, next, part;
  };
  const auto stop_at = [&](int i) {
    const Edge edge = edge_of(i);
    const Floor at = split(edge.rest);
    const int cell = edge.whole + at.whole;
    const Shares shares(at.fraction);
    Stop stop{edge, cell, value(cell - 1), value(cell), value(cell + 1), 0};
    stop.part = shares.previous * stop.previous + shares.own * stop.own + shares.next * stop.next;
    return stop;
  };
  Stop before = stop_at(0);
  for (int first = 0; first < count; first += kAtOnce) {
    Stop stops[kAtOnce];
#pragma unroll
    for (int i = 0; i < kAtOnce; ++i) stops[i] = stop_at(lesser(first + i + 1, count));
#pragma unroll
    for (int i = 0; i < kAtOnce; ++i) {
      const Stop& after = stops[i];
      const int cells = after.cell - before.cell;
      float sum = after.part - before.part;
      if (cells > 0) sum += before.own;
      if (cells > 1) sum += before.next;
      if (cells > 2) sum += after.previous;
      if (cells > 3) {
        RAYSUM_NO_UNROLL
        for (int cell = greater(before.cell + 2, 0); cell < lesser(after.cell - 1, size); ++cell) sum += value(cell);
      }
      if (first + i < count) use(first + i, sum * reciprocal(after.edge.after(before.edge)));
      before = after;
    }
  }
}

// Where this thread keeps cell 0 of its stretch. There is room for three more cells at either end.
__device__ float* own_stretch() { return shared_memory<float>() + 3 * kStretchPitch + thread_index(); }

// The transpose of `take_means`, onto the thread's stretch of cells, from which edges are counted. It starts with pixel
// 0 of `count`, and stops when they are past the stretch.
template <class EdgeOf, class Value>
__device__ void spread_means(int count, EdgeOf edge_of, Value value_of) {
  constexpr float kFirst = -2;
  constexpr float kLast = kStretch + 1;
  float* const cells = own_stretch();
#pragma unroll
  for (int cell = 0; cell < kStretch; ++cell) cells[cell * kStretchPitch] = 0;
  if (count <= 0) return;
  float before = edge_of(0);
  Floor at = split(clamped(before, kFirst, kLast));
  float previous = 0;
  float own = 0;
  float next = 0;
  float density = 0;
  const auto change_density = [&](float to) {
    const Shares shares(at.fraction);
    previous += shares.previous * (density - to);
    own += shares.own * (density - to);
    next += shares.next * (density - to);
    density = to;
  };
  for (int first = 0; first < count && before < kLast; first += kAtOnce) {
    float edges[kAtOnce];
    float values[kAtOnce];
#pragma unroll
    for (int i = 0; i < kAtOnce; ++i) {
      edges[i] = edge_of(lesser(first + i + 1, count));
      values[i] = first + i < count ? value_of(first + i) : 0.F;
    }
#pragma unroll
    for (int i = 0; i < kAtOnce; ++i) {
      change_density(values[i] * reciprocal(fmaxf(edges[i] - before, 1e-6F)));
      before = edges[i];
      const Floor to = split(clamped(before, kFirst, kLast));
      RAYSUM_NO_UNROLL
      for (; at.whole < to.whole; ++at.whole) {
        cells[(at.whole - 1) * kStretchPitch] = previous;
        previous = own + density;
        own = next;
        next = 0;
      }
      at.fraction = to.fraction;
    }
  }
  change_density(0);
  cells[(at.whole - 1) * kStretchPitch] = previous;
  cells[at.whole * kStretchPitch] = own;
  cells[(at.whole + 1) * kStretchPitch] = next;
}

// Writes the block's stretches as the rows of an array, of which so many rows and entries exist.
__device__ void store_stretches(float* to, int pitch, int lines, int length) {
  __syncthreads();
  if (lane_index() >= length) return;
  const float* const from = shared_memory<float>() + (3 + lane_index()) * kStretchPitch;
#pragma unroll 8
  for (int line = warp_index(); line < lesser(lines, int{kLines}); line += kLines / 32)
    to[Index{line} * pitch + lane_index()] = from[line];
}

// The rays of one column, from a first row on and in the order of z.
class ColumnRays {
 public:
  __device__ ColumnRays(const VirtualDetector& detector, const Column& column)
      : detector_(detector),
        ray_(column.first_ray),
        interpolating_factor_(column.interpolating_factor),
        step_(detector.v.z * ray_.w > ray_.z * detector.v.w ? 1 : -1) {}

  [[nodiscard]] __device__ int step() const { return step_; }

  [[nodiscard]] __device__ double z_of(double row) const {
    return (ray_.z + row * detector_.v.z) / (ray_.w + row * detector_.v.w);
  }

  [[nodiscard]] __device__ double row_of(double z) const {
    return (ray_.z - z * ray_.w) / (z * detector_.v.w - detector_.v.z);
  }

  // Returns the z of that row's first edge.
  __device__ double begin_at(int row, const ResampleArguments& args) {
    const CellRay& v = detector_.v;
    const double edge = row - 0.5 * step_;
    const double per_w = 1 / (ray_.w + edge * v.w);
    const double y = (ray_.y + edge * v.y) * per_w;
    const double z = (ray_.z + edge * v.z) * per_w;
    const double rise[2] = {(v.y - y * v.w) * per_w * step_, (v.z - z * v.w) * per_w * step_};
    rise_ = static_cast<float>(rise[1]);
    bend_ = static_cast<float>(v.w * per_w * step_);
    interpolates_ = args.interpolates;
    const double(&lengths)[3] = detector_.lengths;
    const double per_length = 1 / lengths[0];
    factor_ = static_cast<float>(args.gain * (interpolates_ ? interpolating_factor_ * per_w : lengths[0]));
    for (int k = 0; k < 2; ++k) {
      const double ratio = lengths[k + 1] * per_length;
      slope_[k] = static_cast<float>(ratio * (detector_.drift[k] + (k == 0 ? y : z) * detector_.growth));
      slope_rise_[k] = static_cast<float>(ratio * rise[k] * detector_.growth);
    }
    return z;
  }

  // From the first edge to edge i.
  [[nodiscard]] __device__ float rise_to(int i) const {
    const auto rows = static_cast<float>(i);
    return rows * rise_ * reciprocal(1 + rows * bend_);
  }

  [[nodiscard]] __device__ float factor(int i) const {
    const float rows = static_cast<float>(i) + 0.5F;
    const float per_w = reciprocal(1 + rows * bend_);
    const float y = slope_[0] + rows * per_w * slope_rise_[0];
    const float z = slope_[1] + rows * per_w * slope_rise_[1];
    return factor_ * (interpolates_ ? per_w : quick_sqrt(1 + y * y + z * z));
  }

 private:
  const VirtualDetector& detector_;
  CellRay ray_;
  double interpolating_factor_;
  int step_;
  bool interpolates_ = false;
  float rise_ = 0, bend_ = 0, factor_ = 0;
  float slope_[2] = {}, slope_rise_[2] = {};  // of the ray in world lengths, against the planes' normal
};

// A block's share of a launch: `kLines` lines and one stretch along them, of one virtual detector.
struct Share {
  int first_line, line, first, index;

  __device__ Share(int lines, int length) {
    BlockDigits block;
    first_line = block.next(ceil_div(lines, int{kLines})) * kLines;
    line = first_line + thread_index();
    first = block.next(ceil_div(length, int{kStretch})) * kStretch;
    index = block.last();
  }

  // For the lines of cells from z on.
  [[nodiscard]] __device__ ColumnEdge* edges(const ResampleArguments& args, int z) const {
    return args.edges + (Index{index} * ceil_div(args.size[1], int{kLines}) + z / kLines) * (args.pixels.size[2] + 1);
  }

  [[nodiscard]] __device__ Column& column(const ResampleArguments& args) const {
    return args.columns[Index{index} * args.pixels.size[2] + line];
  }

  [[nodiscard]] __device__ float* means(const ResampleArguments& args) const {
    return args.means + Index{index} * args.pixels.size[2] * args.size[1];
  }
};

__device__ float* pixel_at(const Box<float>& pixels, int view, int row, int column) {
  return pixels.data + view * pixels.stride[0] + row * pixels.stride[1] + column * pixels.stride[2];
}

__global__ __launch_bounds__(kLines) void column_edges(const __grid_constant__ ResampleArguments args) {
  const int cols = args.pixels.size[2];
  const Share share(cols + 1, 1);
  if (share.line > cols) return;
  const VirtualDetector& detector = args.detectors[share.index];
  const bool is_reversed = detector.column(cols - 0.5).at < detector.column(-0.5).at;
  const CellLine line = detector.column((is_reversed ? cols - share.line : share.line) - 0.5);
  for (int z = 0; z < args.size[1]; z += kLines) {
    const Edge edge = edge_at(line.at + (z + 0.5) * line.slope);
    share.edges(args, z)[share.line] = {edge.whole, edge.rest, static_cast<float>(line.slope)};
  }
  const int column = is_reversed ? cols - 1 - share.line : share.line;
  if (share.line < cols)
    share.column(args) = {detector.first_ray(column), detector.interpolating_factor(column), column};
}

__global__ __launch_bounds__(kLines) void cells_to_means(const __grid_constant__ ResampleArguments args) {
  const int cols = args.pixels.size[2];
  const Share share(args.size[1], cols);
  const Placement& detector = args.placements[share.index];
  const int nz = detector.size[1];
  if (share.first_line >= nz) return;
  const ColumnEdge* const edges = share.edges(args, share.first_line) + share.first;
  const int count = lesser(cols - share.first, int{kStretch});
  if (share.line < nz) {
    const auto edge_of = [&, z = static_cast<float>(thread_index())](int i) {
      const ColumnEdge edge = edges[i];
      return Edge{edge.whole, edge.fraction + edge.slope * z};
    };
    take_means(static_cast<const float*>(args.cells) + detector.offset + share.line, in_whole_tiles(nz),
               detector.size[0], count, edge_of, [&](int i, float mean) { own_stretch()[i * kStretchPitch] = mean; });
  }
  store_stretches(share.means(args) + Index{share.first_line} * cols + share.first, cols, nz - share.first_line, count);
}

__global__ __launch_bounds__(kLines) void means_to_pixels(const __grid_constant__ ResampleArguments args) {
  const int rows = args.pixels.size[1];
  const int cols = args.pixels.size[2];
  const Share share(cols, rows);
  if (share.line >= cols) return;
  const VirtualDetector& detector = args.detectors[share.index];
  const Column column = share.column(args);
  const int count = lesser(rows - share.first, int{kStretch});
  ColumnRays rays(detector, column);
  const int row = rays.step() > 0 ? share.first : share.first + count - 1;
  const Edge start = edge_at(rays.begin_at(row, args));
  float* const pixels = pixel_at(args.pixels, detector.view, row, column.index);
  const Index stride = rays.step() * args.pixels.stride[1];
  take_means(
      share.means(args) + share.line, cols, detector.size[1], count,
      [&](int i) {
        return Edge{start.whole, start.rest + rays.rise_to(i)};
      },
      [&](int i, float mean) { add_to(pixels + i * stride, mean * rays.factor(i)); });
}

__global__ __launch_bounds__(kLines, 9) void pixels_to_means(const __grid_constant__ ResampleArguments args) {
  const int rows = args.pixels.size[1];
  const int cols = args.pixels.size[2];
  const Share share(cols, args.size[1]);
  const VirtualDetector& detector = args.detectors[share.index];
  const int nz = detector.size[1];
  if (share.first >= nz) return;
  if (share.line < cols) {
    const Column column = share.column(args);
    ColumnRays rays(detector, column);
    const double top = rays.z_of(-0.5);
    const double bottom = rays.z_of(rows - 0.5);
    const double z = clamped(share.first - 1., lesser(top, bottom), greater(top, bottom));
    const auto row = static_cast<int>(clamped(floor(rays.row_of(z) + 0.5), 0., rows - 1.));
    const auto start = static_cast<float>(rays.begin_at(row, args) - share.first);
    const float* const pixels = pixel_at(args.pixels, detector.view, row, column.index);
    const Index stride = rays.step() * args.pixels.stride[1];
    const float per_scale = 1 / scale_of(args.survey);
    spread_means(
        rays.step() > 0 ? rows - row : row + 1, [&](int i) { return start + rays.rise_to(i); },
        [&](int i) { return __ldg(pixels + i * stride) * per_scale * rays.factor(i); });
  }
  store_stretches(share.means(args) + Index{share.first_line} * args.size[1] + share.first, args.size[1],
                  cols - share.first_line, nz - share.first);
}

template <bool kHalves>
__device__ void pack_stretches(void* packed, const Placement& detector, const Share& share) {
  const auto [ny, nz] = detector.size;
  __syncthreads();
  const int y = share.first + lane_index();
  const float* const cells = shared_memory<float>() + (3 + lane_index()) * kStretchPitch;
  for (int line = 8 * warp_index(); line < kLines && share.first_line + line < nz && y < ny; line += kLines / 4) {
    float values[8];
#pragma unroll
    for (int i = 0; i < 8; ++i) values[i] = cells[line + i];
    store_packed<kHalves>(packed, detector.offset + packed_place(y, share.first_line + line, ny), values);
  }
}

template <Storage kStorage>
__global__ __launch_bounds__(kLines) void means_to_cells(const __grid_constant__ ResampleArguments args) {
  const int cols = args.pixels.size[2];
  const Share share(args.size[1], args.size[0]);
  const Placement& detector = args.placements[share.index];
  const int ny = detector.size[0];
  const int nz = detector.size[1];
  if (share.first_line >= nz || share.first >= ny) return;
  const auto edge_of = [&, edges = share.edges(args, share.first_line), z = static_cast<float>(thread_index())](int i) {
    const ColumnEdge edge = edges[i];
    return static_cast<float>(edge.whole - share.first) + (edge.fraction + edge.slope * z);
  };
  int first = 0;  // the last column that begins a cell or more before the stretch
  for (int past = share.line < nz ? cols : 0; past - first > 1;) {
    const int middle = (first + past) / 2;
    (edge_of(middle) <= -1 ? first : past) = middle;
  }
  const float* const means = share.means(args) + Index{first} * args.size[1] + share.line;
  spread_means(
      share.line < nz ? cols - first : 0, [&](int i) { return edge_of(first + i); },
      [&](int i) { return __ldg(means + Index{i} * args.size[1]); });
  if constexpr (kStorage == Storage::rows) {
    const Index pitch = in_whole_tiles(nz);
    float* const to = static_cast<float*>(args.cells) + detector.offset + share.first * pitch + share.line;
    for (int i = 0; share.line < nz && i < lesser(ny - share.first, int{kStretch}); ++i)
      to[i * pitch] = own_stretch()[i * kStretchPitch];
  } else {
    pack_stretches<kStorage == Storage::halves>(args.cells, detector, share);
  }
}

}  // namespace

Kernel<ResampleArguments> column_edges_kernel() { return make_kernel<ResampleArguments, column_edges>("column_edges"); }

Kernel<ResampleArguments> cells_to_means_kernel() {
  return make_kernel<ResampleArguments, cells_to_means>("cells_to_means");
}

Kernel<ResampleArguments> means_to_pixels_kernel() {
  return make_kernel<ResampleArguments, means_to_pixels>("means_to_pixels");
}

Kernel<ResampleArguments> pixels_to_means_kernel() {
  return make_kernel<ResampleArguments, pixels_to_means>("pixels_to_means");
}

Kernel<ResampleArguments> means_to_cells_kernel(Storage storage) {
  if (storage == Storage::rows) return make_kernel<ResampleArguments, means_to_cells<Storage::rows>>("means_to_cells");
  return storage == Storage::halves ? make_kernel<ResampleArguments, means_to_cells<Storage::halves>>("means_to_cells")
                                    : make_kernel<ResampleArguments, means_to_cells<Storage::floats>>("means_to_cells");
}

}  // namespace raysum::detail::gpu::footprints
