// The footprint family: every geometry under the footprint model, which src/geometry/virtual_detector.hpp defines.
//
// For each group of views, step 1 leads from the volume to their cells, and the resampling from those to the pixels.
// The back projections go the other way. No sum's order depends on the number of threads.
#include <algorithm>

#include "src/cpu/common/blocks.hpp"
#include "src/cpu/families.hpp"
#include "src/cpu/footprint/planes.hpp"
#include "src/cpu/footprint/resampling.hpp"

namespace raysum::detail::cpu {
namespace footprints {
namespace {

constexpr int kTaskCols = 8 * kLanes;

void clear(const Image& image) { std::fill_n(image.memory, image.floats(), 0.F); }

double resampling_work(const Geometry& geometry, const ViewGroup& group) {
  return group.cells + 2. * geometry.rows * geometry.cols * static_cast<double>(group.slabs.size());
}

void project(const Machine& machine, const Geometry& geometry, Operation operation, const Input& volume,
             const Output& projections) {
  const Blocks cols{geometry.cols, kTaskCols};
  for_each_group(geometry, [&](const ViewGroup& group) {
    machine.for_each(std::ssize(group.slabs), group.cells, [&](Index index) { clear(group.slabs[index].cells); });
    add_planes_to_cells(machine, group, voxels_of(volume, 0, group.axes));
    machine.for_each(std::ssize(group.views) * cols.count(), resampling_work(geometry, group), [&](Index task) {
      const Range slabs = group.views[task / cols.count()];
      for (int index = slabs.begin; index < slabs.end; ++index)
        add_cells_to_pixels(machine, operation, group.slabs[index], cols.range(task % cols.count()), projections);
    });
  });
}

void back_project(const Machine& machine, const Geometry& geometry, Operation operation, const Input& projections,
                  const Output& volume) {
  for_each_group(geometry, [&](const ViewGroup& group) {
    machine.for_each(std::ssize(group.slabs), resampling_work(geometry, group), [&](Index index) {
      clear(group.slabs[index].cells);
      add_pixels_to_cells(machine, operation, group.slabs[index], {0, geometry.cols}, projections);
    });
    add_cells_to_planes(machine, group, voxels_of(volume, 0, group.axes));
  });
}

Plan plan(const Geometry& geometry, Operation operation) {
  if (geometry.model() != Model::footprint || operation == Operation::squared_row_norms) return {};
  const auto run = is_back(operation) ? back_project : project;
  return [&geometry, operation, run](const Machine& machine, const Input& input, const Output& output) {
    // As long as there is a member for every thread, the threads need not wait for each other within one.
    const Index members = input.shape[0];
    const Index apart = members - members % machine.most_threads();
    Machine alone = machine;
    alone.threads = 1;
    machine.for_each(apart, 10. * static_cast<double>(input.size() + output.size()), [&](Index member) {
      run(alone, geometry, operation, input.members(member, 1), output.members(member, 1));
    });
    for (Index member = apart; member < members; ++member)
      run(machine, geometry, operation, input.members(member, 1), output.members(member, 1));
  };
}

}  // namespace
}  // namespace footprints

const Family kFootprint{.name = "footprint", .plan = footprints::plan, .updates_per_second = 2e9};

}  // namespace raysum::detail::cpu
