// Forward projection and its adjoint in any geometry. Patches of 4 x 4 rays step through a brick, once for each
// dominant axis. The brick is held as cells, each with copies of the 2 x 2 voxels that bilinear interpolation needs at
// one place of a plane. So a step of a ray reads, or adds to, a single vector.
#include <algorithm>
#include <cstring>
#include <optional>

#include "src/cpu/buffer.hpp"
#include "src/cpu/common/bricks.hpp"
#include "src/cpu/common/simd.hpp"
#include "src/cpu/general/general.hpp"

namespace raysum::detail::cpu {
namespace {

constexpr int kBrickSide = 32;
constexpr int kBundleRows = 64;
constexpr int kTogether = 8;  // rays whose sums or values stay in registers

using Corners = Register<4>::Type;

// In each plane of `axis`, cell (i, j) has the voxels i - 1 and i along q, and j - 1 and j along r, of the brick.
// The first `kPatchSize` cells belong to no plane: rays step there while they are outside.
class Cells {
 public:
  Cells(const Box& brick, int dominant)
      : box(brick),
        axis(dominant),
        q(axis == 0 ? 1 : 0),
        r(axis == 2 ? 1 : 2),
        row_pitch(box[q].size() + 2),
        plane_pitch(row_pitch * (box[r].size() + 2)),
        values_(floats()) {
    std::fill_n(values_.data(), floats(), 0.F);
  }

  [[nodiscard]] float* data() const { return values_.data(); }

  void load(const Input& volume, Index member) const {
    for_each_voxel(volume, member, [](float voxel, float& a, float& b, float& c, float& d) { a = b = c = d = voxel; });
  }

  void add_to(const Output& volume, Index member) const {
    for_each_voxel(volume, member, [](float& voxel, float a, float b, float c, float d) { voxel += a + b + c + d; });
  }

  Box box;
  int axis, q, r;
  int row_pitch, plane_pitch;

 private:
  [[nodiscard]] Index floats() const { return Index{4} * (kPatchSize + plane_pitch * box[axis].size()); }

  // Visits a voxel and the four corners that stand for it.
  template <class T, class Visit>
  void for_each_voxel(const Strided<T>& volume, Index member, Visit visit) const {
    Index step[3];
    step[axis] = 4 * plane_pitch;
    step[q] = 4;
    step[r] = 4 * row_pitch;
    for (int z = 0; z < box[2].size(); ++z) {
      for (int y = 0; y < box[1].size(); ++y) {
        T* voxel = &volume(member, box[2].begin + z, box[1].begin + y, box[0].begin);
        float* cell = data() + 4 * kPatchSize + z * step[2] + y * step[1];
        for (int x = 0; x < box[0].size(); ++x, cell += step[0]) {
          visit(voxel[x * volume.stride[3]], cell[3], cell[4 + 2], cell[4 * row_pitch + 1], cell[4 * row_pitch + 4]);
        }
      }
    }
  }

  Buffer values_;
};

// Rays in the coordinates of the cells. Each counts the planes from `begin` to before `end`.
template <int kCount>
struct alignas(64) Rays {
  float q[kCount], r[kCount];
  float q_slope[kCount], r_slope[kCount];
  float weight[kCount];
  int begin[kCount], end[kCount];
};

using Bundle = Rays<kBundleRows>;  // neighbouring rays of one detector column
using Patch = Rays<kPatchSize>;    // 4 x 4 rays, column by column

// Fills a bundle with these rows of one column. Rays that miss the brick, have another dominant axis, or only fill up
// the last patch get no planes.
template <class View>
void aim(const View& given, Range rows, int col, bool wanted, const Cells& cells, Bundle& rays) {
  const View view = straightened(given, col);
  const int axis = cells.axis;
  const int q = cells.q;
  const int r = cells.r;
  const Range own = cells.box[axis];
  const Range qs = cells.box[q];
  const Range rs = cells.box[r];
  const int count = wanted ? rows.size() : 0;
  const int padded = ceil_div(rows.size(), 8) * 8;
  for (int i = 0; i < padded; ++i) {
    const Ray ray = ray_at(view, rows.begin + i, col);
    const double q_slope = component(ray.slope, q);
    const double r_slope = component(ray.slope, r);
    const double at_q = component(ray.origin, q) + own.begin * q_slope - (qs.begin - 1);
    const double at_r = component(ray.origin, r) + own.begin * r_slope - (rs.begin - 1);
    const Range ahead{clamped(ray.planes.begin, own.begin, own.end) - own.begin,
                      clamped(ray.planes.end, own.begin, own.end) - own.begin};
    const Range planes =
        steps_between(at_q, q_slope, 0, qs.size() + 1, steps_between(at_r, r_slope, 0, rs.size() + 1, ahead));
    const int hits =
        mask_if_below(planes.begin, planes.end) & mask_if_below(i, count) & mask_if_below(ray.axis ^ axis, 1);
    rays.q[i] = static_cast<float>(clamped<double>(at_q, -4 * kBrickSide, 4 * kBrickSide));
    rays.r[i] = static_cast<float>(clamped<double>(at_r, -4 * kBrickSide, 4 * kBrickSide));
    rays.q_slope[i] = static_cast<float>(q_slope);
    rays.r_slope[i] = static_cast<float>(r_slope);
    rays.weight[i] = static_cast<float>(ray.weight);
    rays.begin[i] = (planes.begin & hits) | (kBrickSide & ~hits);
    rays.end[i] = planes.end & hits;
  }
}

Patch patch_of(const Bundle (&bundles)[kPatchSide], int row) {
  Patch patch;
  for (int col = 0; col < kPatchSide; ++col) {
    const auto copy = [&](const auto* from, auto* to) {
      std::memcpy(to + col * kPatchSide, from + row, kPatchSide * sizeof *to);
    };
    copy(bundles[col].q, patch.q);
    copy(bundles[col].r, patch.r);
    copy(bundles[col].q_slope, patch.q_slope);
    copy(bundles[col].r_slope, patch.r_slope);
    copy(bundles[col].weight, patch.weight);
    copy(bundles[col].begin, patch.begin);
    copy(bundles[col].end, patch.end);
  }
  return patch;
}

// The cells that the rays of a patch meet in one plane, and the weights of their corners.
struct alignas(64) Step {
  float weights[4 * kPatchSize];
  unsigned offset[kPatchSize];  // in floats
};

struct Steps {
  Step list[kBrickSide];
  int count;
};

void list_steps(const Patch& patch, const Cells& cells, Steps& steps) {
  int begin = kBrickSide;
  int end = 0;
  for (int ray = 0; ray < kPatchSize; ++ray) {
    begin = lesser(begin, patch.begin[ray]);
    end = greater(end, patch.end[ray]);
  }
  steps.count = end - begin;
  const int row_pitch = cells.row_pitch;
  for (int plane = begin; plane < end; ++plane) {
    Step& step = steps.list[plane - begin];
    const int first_cell = kPatchSize + plane * cells.plane_pitch;
#pragma omp simd
    for (int ray = 0; ray < kPatchSize; ++ray) {
      const float q = patch.q[ray] + static_cast<float>(plane) * patch.q_slope[ray];
      const float r = patch.r[ray] + static_cast<float>(plane) * patch.r_slope[ray];
      const auto i = static_cast<int>(q);
      const auto j = static_cast<int>(r);
      const float right = q - static_cast<float>(i);
      const float up = r - static_cast<float>(j);
      const int inside = mask_if_below(plane, patch.end[ray]) & ~mask_if_below(plane, patch.begin[ray]);
      step.offset[ray] = 4 * (((first_cell + j * row_pitch + i) & inside) | (ray & ~inside));
      step.weights[4 * ray] = (1 - right) * (1 - up);
      step.weights[4 * ray + 1] = right * (1 - up);
      step.weights[4 * ray + 2] = (1 - right) * up;
      step.weights[4 * ray + 3] = right * up;
    }
  }
}

Corners corners_at(const float* values) {
  Corners corners;
  std::memcpy(&corners, values, sizeof corners);
  return corners;
}

void gather(const Steps& steps, const float* cells, PerOutput<float>& totals) {
  for (int first = 0; first < kPatchSize; first += kTogether) {
    Corners sums[kTogether] = {};
    for (int index = 0; index < steps.count; ++index) {
      const Step& step = steps.list[index];
#pragma GCC unroll 8
      for (int i = 0; i < kTogether; ++i) {
        sums[i] += corners_at(step.weights + 4 * (first + i)) * corners_at(cells + step.offset[first + i]);
      }
    }
#pragma GCC unroll 8
    for (int i = 0; i < kTogether; ++i) totals[first + i] = (sums[i][0] + sums[i][2]) + (sums[i][1] + sums[i][3]);
  }
}

void scatter(const Steps& steps, const PerOutput<float>& values, float* cells) {
  for (int first = 0; first < kPatchSize; first += kTogether) {
    Corners own[kTogether];
#pragma GCC unroll 8
    for (int i = 0; i < kTogether; ++i) own[i] = Corners{} + values[first + i];
    for (int index = 0; index < steps.count; ++index) {
      const Step& step = steps.list[index];
#pragma GCC unroll 8
      for (int i = 0; i < kTogether; ++i) {
        float* cell = cells + step.offset[first + i];
        const Corners sum = corners_at(cell) + corners_at(step.weights + 4 * (first + i)) * own[i];
        std::memcpy(cell, &sum, sizeof sum);
      }
    }
  }
}

// The pixels of one view of one member. The adjoint reads `from`, and the forward projection adds to `to`.
struct Pixels {
  const float* from;
  float* to;
  Index row_stride, col_stride;
};

// The pixel of the patch's ray (i, j) is at `row_offsets[i] + col_offsets[j]`.
void trace_patch(const Patch& patch, const Cells& cells, const Pixels& pixels, const Index* row_offsets,
                 const Index* col_offsets) {
  Steps steps;
  list_steps(patch, cells, steps);
  if (steps.count <= 0) return;
  const auto for_each_hit = [&](auto visit) {
    for (int ray = 0; ray < kPatchSize; ++ray) {
      visit(ray, row_offsets[ray % kPatchSide] + col_offsets[ray / kPatchSide]);
    }
  };
  PerOutput<float> values;
  if (pixels.to != nullptr) {
    gather(steps, cells.data(), values);
    for_each_hit([&](int ray, Index pixel) { pixels.to[pixel] += patch.weight[ray] * values[ray]; });
  } else {
    for_each_hit([&](int ray, Index pixel) { values[ray] = patch.weight[ray] * pixels.from[pixel]; });
    scatter(steps, values, cells.data());
  }
}

void trace_window(InstructionSet instructions, const Geometry& geometry, int view, const Window& window,
                  const Cells& cells, const Pixels& pixels) {
  vectorised(instructions, [&](auto /*width*/) {
    for (int row = window.rows.begin; row < window.rows.end; row += kBundleRows) {
      const Range rows{row, std::min(row + kBundleRows, window.rows.end)};
      Index row_offsets[kBundleRows];
      for (int i = 0; i < kBundleRows; ++i) {
        row_offsets[i] = std::min(row + i, rows.end - 1) / geometry.subrows * pixels.row_stride;
      }
      // Patches lie at fixed columns, so that the rays of a pixel add up in one order however tasks are cut.
      for (int first = window.cols.begin / kPatchSide * kPatchSide; first < window.cols.end; first += kPatchSide) {
        Bundle bundles[kPatchSide];
        Index col_offsets[kPatchSide];
        for (int j = 0; j < kPatchSide; ++j) {
          const int col = clamped(first + j, window.cols.begin, window.cols.end - 1);
          col_offsets[j] = col / geometry.subcols * pixels.col_stride;
          geometry.visit([&](const auto& views) { aim(views[view], rows, col, col == first + j, cells, bundles[j]); });
        }
        for (int i = 0; i < rows.size(); i += kPatchSide) {
          trace_patch(patch_of(bundles, i), cells, pixels, row_offsets + i, col_offsets);
        }
      }
    }
  });
}

}  // namespace

void trace_rays(const Machine& machine, const Geometry& geometry, Operation operation, const Input& input,
                const Output& output) {
  const bool forward = operation == Operation::forward;
  const BrickShape shape{{kBrickSide, kBrickSide, kBrickSide}, 1};
  for_each_task(machine, geometry, operation, input.shape[0], shape, [&](const BrickTask& task) {
    const Index member = task.first_member;
    for (int axis = 0; axis < 3; ++axis) {
      std::optional<Cells> cells;
      for (int view = task.views.begin; view < task.views.end; ++view) {
        const Window window = may_dominate(geometry, view, task.box, axis) ? window_of(geometry, view, task) : Window{};
        if (window.empty()) continue;
        machine.checkpoint();
        if (!cells) {
          cells.emplace(task.box, axis);
          if (forward) cells->load(input, member);
        }
        trace_window(machine.instructions, geometry, view, window, *cells,
                     forward ? Pixels{nullptr, &output(member, view, 0, 0), output.stride[2], output.stride[3]}
                             : Pixels{&input(member, view, 0, 0), nullptr, input.stride[2], input.stride[3]});
      }
      if (cells && !forward) cells->add_to(output, member);
    }
  });
}

}  // namespace raysum::detail::cpu
