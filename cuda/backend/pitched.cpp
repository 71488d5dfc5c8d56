// The entry points of raysum/cuda.hpp: an `Executor` that lives for one call.
#include <cstddef>
#include <memory>
#include <optional>
#include <utility>

#include "cuda/backend/executor.hpp"
#include "cuda/runtime/runtime.hpp"
#include "raysum/cuda.hpp"
#include "src/geometry/checks.hpp"
#include "src/geometry/model_choice.hpp"
#include "src/operators/array_checks.hpp"
#include "src/support/last_error.hpp"
#include "src/support/message.hpp"

namespace raysum::detail::gpu {
namespace {

constexpr Index kFloat = sizeof(float);

struct Axis {
  Index length;
  const char* noun;
  const char* advice = "";
};

Output pitched_array(const char* name, const cudaPitchedPtr& memory, Axis planes, Axis lines, Axis elements) {
  const Index line_bytes = elements.length * kFloat;
  for (const auto& [field, bytes] : {std::pair{".pitch", memory.pitch}, std::pair{".xsize", memory.xsize}}) {
    if (std::cmp_greater_equal(bytes, line_bytes)) continue;
    refuse(name, field, " is ", bytes, ", but ", elements.length, " ", elements.noun, " need at least ", line_bytes,
           ". It counts bytes, not elements.");
  }
  if (memory.pitch % kFloat != 0) refuse(name, ".pitch is ", memory.pitch, ", but must be a multiple of 4 bytes.");
  if (memory.xsize > memory.pitch) {
    refuse(name, ".xsize is ", memory.xsize, ", but cannot exceed the pitch of ", memory.pitch, " bytes.");
  }
  if (std::cmp_less(memory.ysize, lines.length)) {
    refuse(name, ".ysize is ", memory.ysize, ", but a plane holds ", lines.length, " ", lines.noun, ".", lines.advice);
  }
  const std::size_t pitch = memory.pitch / kFloat;
  if (pitch > kMaxElements / planes.length / memory.ysize) {
    refuse_argument(name, "has ", planes.length, " ", planes.noun, " of pitch ", memory.pitch, " and ysize ",
                    memory.ysize, ", which overflows: an array spans at most 2^59 elements.");
  }
  const Output array{static_cast<float*>(memory.ptr),
                     {1, planes.length, lines.length, elements.length},
                     {0, static_cast<Index>(pitch * memory.ysize), static_cast<Index>(pitch), 1}};
  check_memory(named(name, array));
  return array;
}

Output volume_array(const cudaPitchedPtr& memory, const Geometry& geometry) {
  return pitched_array("volume", memory, {geometry.size[2], "slices"}, {geometry.size[1], "voxels along y"},
                       {geometry.size[0], "voxels along x"});
}

Output projections_array(const cudaPitchedPtr& memory, const Geometry& geometry, cuda::Layout layout, bool flat) {
  if (layout != cuda::Layout::views && layout != cuda::Layout::sinograms) {
    refuse_argument("layout", "is ", static_cast<int>(layout), ", but must be Layout::views or Layout::sinograms.");
  }
  const Index views = geometry.views();
  const Axis columns{geometry.cols, "columns"};
  if (layout == cuda::Layout::views && !flat) {
    const Axis rows{geometry.rows, "rows", " If the planes are sinograms, pass Layout::sinograms."};
    return pitched_array("projections", memory, {views, "views"}, rows, columns);
  }
  return pitched_array("projections", memory, {geometry.rows, "sinograms"}, {views, "views"}, columns)
      .permuted(2, 1, 3);
}

int device_of_both(const std::optional<Output>& volume, const Output& projections) {
  const int device = cuda_device_of("projections", projections.read_only());
  const int other = volume ? cuda_device_of("volume", volume->read_only()) : device;
  if (other != device) {
    refuse("volume is on cuda:", other, " and projections on cuda:", device, ", but both must be on one GPU.");
  }
  return device;
}

// `volume_memory` is null where the operation has no volume.
void run(Operation operation, const cudaPitchedPtr* volume_memory, const cudaPitchedPtr& projections_memory,
         const Grid& grid, const Scan& scan, const cuda::Options& options) {
  const ProjectorOptions choices{.precision = options.precision,
                                 .supersampling = options.supersampling,
                                 .streams = options.streams,
                                 .model = options.model};
  check_options(choices);
  if (options.interpolate && operation != Operation::interpolating) {
    refuse_argument("interpolate", "is set, but only back_project has an interpolating form.");
  }
  const auto geometry = std::make_shared<const Geometry>(lower_by_model(grid, scan, choices));
  std::optional<Output> volume;
  if (volume_memory != nullptr) volume = volume_array(*volume_memory, *geometry);
  const Output projections = projections_array(projections_memory, *geometry, options.layout, scan.ndim() == 2);

  Input input;
  Output output = projections;
  if (volume && operation == Operation::forward) {
    input = volume->read_only();
    check_disjoint(named("volume", input), named("projections", output));
  } else if (volume) {
    input = projections.read_only();
    output = *volume;
    check_disjoint(named("projections", input), named("volume", output));
  }

  const int device = device_of_both(volume, projections);
  const DeviceGuard guard(runtime().api(), runtime().context(device));
  refuse_capture(runtime().api(), "Options::after", options.after);

  Executor executor(runtime().gpu(device), options.precision, options.streams);
  executor.order(options.after, executor.hub());
  executor.apply(geometry, operation, input, output, options.accumulate);
  check(executor.close());
}

}  // namespace
}  // namespace raysum::detail::gpu

namespace raysum::cuda {

using detail::Operation;
using detail::succeeds;
using detail::gpu::run;

bool forward_project(cudaPitchedPtr volume, cudaPitchedPtr projections, const Grid& grid, const Scan& scan,
                     const Options& options) noexcept {
  return succeeds([&] { run(Operation::forward, &volume, projections, grid, scan, options); });
}

bool back_project(cudaPitchedPtr volume, cudaPitchedPtr projections, const Grid& grid, const Scan& scan,
                  const Options& options) noexcept {
  const Operation operation = options.interpolate ? Operation::interpolating : Operation::adjoint;
  return succeeds([&] { run(operation, &volume, projections, grid, scan, options); });
}

bool squared_row_norms(cudaPitchedPtr projections, const Grid& grid, const Scan& scan,
                       const Options& options) noexcept {
  return succeeds([&] { run(Operation::squared_row_norms, nullptr, projections, grid, scan, options); });
}

}  // namespace raysum::cuda
