#include "src/geometry/view_gradient.hpp"
#include "src/operators/batch_array.hpp"
#include "src/operators/device_choice.hpp"
#include "src/operators/operator.hpp"

namespace raysum {

using namespace detail;

namespace {

// Gives their full length to the axes that an array is broadcast over, which have length 1 in a `BatchArray`.
Input broadcast(Input array, const Index (&shape)[4]) {
  for (int axis = 0; axis < 4; ++axis) {
    if (array.shape[axis] != shape[axis]) array.stride[axis] = 0;
    array.shape[axis] = shape[axis];
  }
  return array;
}

std::vector<ViewSums> sum_views(const Operator& a, const Geometry& geometry, const InputView& volume,
                                const InputView& projections, Index batch, Stream stream) {
  const int ndim = a.grid().ndim();
  const BatchArray<const float> x("volume", volume, Space::volume, volume.shape(), ndim);
  const BatchArray<const float> g("projections", projections, Space::projections, projections.shape(), ndim);
  DeviceChoice choice(a.options());
  const bool x_on_gpu = choice.add("volume", volume.device(), x.first());
  const bool g_on_gpu = choice.add("projections", projections.device(), g.first());
  const ExecutionTarget target = choice.target(a.backends(), stream, !x_on_gpu, !g_on_gpu);

  const std::unique_ptr<WorkQueue> queue = target.backends.front()->begin(target.stream);
  const Input voxels =
      broadcast(x.as_input(*queue, target.stages_input), {batch, geometry.size[2], geometry.size[1], geometry.size[0]});
  const Input pixels =
      broadcast(g.as_input(*queue, target.stages_output), {batch, geometry.views(), geometry.rows, geometry.cols});
  std::vector<ViewSums> sums = queue->sum_views(geometry, rounding_tolerance(a.grid()), voxels, pixels);
  queue->finish(/*wait=*/true);
  return sums;
}

}  // namespace

std::vector<ViewGradient> Projector::geometry_gradient(const InputView& volume, const InputView& projections,
                                                       Stream stream) const {
  return reporting_memory([&] {
    const Operator& a = *operator_;
    const SharedGeometry geometry = a.josephs_geometry();
    const Index batch = members_of(a.shapes(), volume, projections);
    std::vector<ViewGradient> gradients(a.scan().views());
    if (batch == 0) return gradients;
    const std::vector<ViewSums> sums = sum_views(a, *geometry, volume, projections, batch, stream);
    for (Index view = 0; view < a.scan().views(); ++view)
      gradients[view] = view_gradient(a.grid(), a.scan(), *geometry, view, sums[view]);
    return gradients;
  });
}

}  // namespace raysum
