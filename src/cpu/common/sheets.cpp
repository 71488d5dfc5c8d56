#include "src/cpu/common/sheets.hpp"

#include <algorithm>
#include <optional>

#include "src/cpu/buffer.hpp"

namespace raysum::detail::cpu {
namespace {

constexpr int kMarginLines = 2;  // of zeros, on either side of the pillars and of a strip

// The same memory from one member on, with the members of a fan beam's batch along `axis`.
template <class T>
Strided<T> from_member(Strided<T> array, Index member, bool planar, int axis) {
  array.data += member * array.stride[0];
  if (planar) array.stride[axis] = array.stride[0];
  return array;
}

// Short rows that lie far apart escape the processor's own prefetching.
constexpr int kRowsAhead = 6;

RAYSUM_HD void prefetch(const float* row, int length, Index stride) {
  constexpr int kFloatsPerLine = 16;
  for (int i = 0; i < length; i += kFloatsPerLine) __builtin_prefetch(row + i * stride);
  if (length > 0) __builtin_prefetch(row + (length - 1) * stride);
}

// Visits each voxel of a brick and its place in the pillars.
template <class T, class Visit>
void for_each_voxel(const Strided<T>& volume, const Pillars& pillars, Visit visit) {
  const Box& box = pillars.box;
  for (int y = 0; y < box[1].size(); ++y) {
    for (int z = 0; z < box[2].size(); ++z) {
      T* voxel = &volume(0, box[2].begin + z, box[1].begin + y, box[0].begin);
      if (z + kRowsAhead < box[2].size())
        prefetch(voxel + kRowsAhead * volume.stride[1], box[0].size(), volume.stride[3]);
      float* packed = pillars.first + z * pillars.stride[2] + y * pillars.stride[1];
      for (int x = 0; x < box[0].size(); ++x) visit(voxel[x * volume.stride[3]], packed[x * pillars.stride[0]]);
    }
  }
}

// Visits the pixel of each ray of a strip, and the ray's place in the strip.
template <class T, class Visit>
void for_each_ray(const Geometry& geometry, const Strided<T>& projections, const Strip& strip, Visit visit) {
  const Window& window = strip.window;
  for (int first = window.cols.begin; first < window.cols.end; first += kStripCols) {
    const int count = std::min(kStripCols, window.cols.end - first);
    Index offsets[kStripCols];
    for (int j = 0; j < count; ++j) offsets[j] = (first + j) / geometry.subcols * projections.stride[3];
    for (int row = 0; row < window.rows.size(); ++row) {
      T* pixels = &projections(0, strip.view, (window.rows.begin + row) / geometry.subrows, 0);
      if (row + kRowsAhead * geometry.subrows < window.rows.size()) {
        prefetch(pixels + kRowsAhead * projections.stride[2] + offsets[0], count / geometry.subcols,
                 projections.stride[3]);
      }
      float* rays = strip.column(first) + row;
      for (int j = 0; j < count; ++j) visit(pixels[offsets[j]], rays[j * strip.pitch]);
    }
  }
}

// The packed arrays of one task, and the calls of the kernel on them.
class Brick {
 public:
  Brick(InstructionSet instructions, const Geometry& geometry, int up, Operation operation, const BrickTask& task,
        SheetKernel kernel)
      : instructions_(instructions),
        geometry_(geometry),
        operation_(operation),
        kernel_(kernel),
        pillars_{task.box, up, {}, nullptr} {
    if (geometry.planar) pillars_.box[up] = {0, task.members};
    Index floats = kernel.pitch(pillars_.box[up].size());
    Index first = 0;
    for (int axis = 0; axis < 3; ++axis) {
      pillars_.stride[axis] = axis == up ? 1 : floats;
      if (axis == up) continue;
      first += kMarginLines * floats;
      floats *= (task.box[axis].size() + 2 * kMarginLines) | 1;  // odd, to spread over the sets of the cache
    }
    voxels_ = Buffer(floats);
    std::fill_n(voxels_.data(), floats, 0.F);
    pillars_.first = voxels_.data() + first;
  }

  void load(const Input& volume) const {
    for_each_voxel(volume, pillars_, [](float voxel, float& packed) { packed = voxel; });
  }

  void add_to(const Output& volume) const {
    for_each_voxel(volume, pillars_, [](float& voxel, float packed) { voxel += packed; });
  }

  void project(int view, Window window, const Input& input, const Output& output) {
    if (geometry_.planar) window.rows = pillars_.box[pillars_.up];
    if (operation_ == Operation::interpolating) return project_strip(view, window, input, output);
    // Strips lie at fixed columns, so that the rays of a pixel add up in one order however tasks are cut.
    for (int first = window.cols.begin / kStripCols * kStripCols; first < window.cols.end; first += kStripCols) {
      project_strip(view, {window.rows, intersection(window.cols, {first, first + kStripCols})}, input, output);
    }
  }

 private:
  void project_strip(int view, const Window& window, const Input& input, const Output& output) {
    const Index pitch = kernel_.pitch(window.rows.size());
    const Index floats = (window.cols.size() + 2 * kMarginLines) * pitch;
    if (floats > ray_capacity_) rays_ = Buffer(ray_capacity_ = floats);
    std::fill_n(rays_.data(), floats, 0.F);
    const Strip strip{view, window, pitch, rays_.data() + kMarginLines * pitch};
    const bool forward = operation_ == Operation::forward;
    if (!forward) for_each_ray(geometry_, input, strip, [](float pixel, float& ray) { ray = pixel; });
    kernel_.project(instructions_, geometry_, operation_, pillars_, strip);
    if (forward) for_each_ray(geometry_, output, strip, [](float& pixel, float ray) { pixel += ray; });
  }

  InstructionSet instructions_;
  const Geometry& geometry_;
  Operation operation_;
  SheetKernel kernel_;
  Pillars pillars_;
  Buffer voxels_{0};
  Buffer rays_{0};
  Index ray_capacity_ = 0;
};

}  // namespace

void project_sheets(const Machine& machine, const Geometry& geometry, int up, Operation operation,
                    const BrickShape& shape, SheetKernel (*kernel_for)(Index members), const Input& input,
                    const Output& output) {
  const bool forward = operation == Operation::forward;
  for_each_task(machine, geometry, operation, input.shape[0], shape, [&](const BrickTask& task) {
    const Input from = from_member(input, task.first_member, geometry.planar, forward ? 1 : 2);
    const Output to = from_member(output, task.first_member, geometry.planar, forward ? 2 : 1);
    std::optional<Brick> brick;
    for (int view = task.views.begin; view < task.views.end; ++view) {
      const Window window = window_of(geometry, view, task);
      if (window.empty()) continue;
      machine.checkpoint();
      if (!brick) {
        brick.emplace(machine.instructions, geometry, up, operation, task, kernel_for(task.members));
        if (forward) brick->load(from);
      }
      brick->project(view, window, from, to);
    }
    if (brick && !forward) brick->add_to(to);
  });
}

}  // namespace raysum::detail::cpu
