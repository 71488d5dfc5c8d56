#include "tests/runtime/problem.hpp"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <future>
#include <latch>
#include <numbers>
#include <stdexcept>
#include <utility>

#include "src/geometry/checks.hpp"
#include "tests/cpp/footprint_rows.hpp"
#include "tests/cpp/oracle.hpp"

namespace raysum::testing {
namespace {

constexpr std::uint32_t kPaddingBits = 0x7fc12345;  // a NaN that arithmetic on a GPU does not produce
constexpr float kPadding = std::bit_cast<float>(kPaddingBits);

// These problems are small so that the emulator is quick, but they stand for large ones.
[[maybe_unused]] const int kAllLarge = setenv("RAYSUM_KERNELS", "large", 0) + setenv("RAYSUM_FILTER", "cufft", 0);

bool same_bits(const std::vector<float>& a, const std::vector<float>& b) {
  return a.size() == b.size() && std::memcmp(a.data(), b.data(), a.size() * sizeof(float)) == 0;
}

}  // namespace

std::vector<float> Problem::input(Operation operation) const {
  return oracle::noise(is_back(operation) ? scan.size() : grid.size(), 1);
}

std::vector<double> Problem::expected(Operation operation) const {
  if (model == Model::footprint) {
    if (operation == Operation::forward) return oracle::footprint::forward(grid, scan, input(operation));
    if (operation == Operation::squared_row_norms) return oracle::footprint::squared_row_norms(grid, scan);
    const auto back = operation == Operation::adjoint ? oracle::footprint::adjoint : oracle::footprint::interpolating;
    return back(grid, scan, input(operation));
  }
  if (operation == Operation::forward) return oracle::forward(grid, scan, input(operation));
  if (operation == Operation::adjoint) return oracle::adjoint(grid, scan, input(operation));
  if (operation == Operation::interpolating) return oracle::interpolating(grid, scan, input(operation));
  return oracle::squared_row_norms(grid, scan);
}

std::vector<float> reconstructed(const Problem& problem, const Projector& projector, const FbpOptions& options) {
  const std::vector<float> projections = problem.input(Operation::adjoint);
  std::vector<float> volume(problem.grid.size());
  fbp(projector, {projections.data(), problem.scan.shape()}, {volume.data(), problem.grid.shape()}, options);
  return volume;
}

std::vector<double> half_turn(Index views) {
  std::vector<double> angles(views);
  for (Index view = 0; view < views; ++view) angles[view] = std::numbers::pi * (view + 0.3) / views;
  return angles;
}

Problem upright(Index slices, Index width, Index views) {
  return {Grid({slices, width + 1, width}), parallel_beam(half_turn(views), {slices, width + 2})};
}

Problem tilted() { return {Grid({3, 4, 5}), parallel_beam(half_turn(5), {4, 7}, {.tilt = 0.3})}; }

Problem cone(Index width, Index views) {
  std::vector<double> angles(views);
  for (Index view = 0; view < views; ++view) angles[view] = 0.77 + 0.03 * view / views;
  return {Grid({32, width, width}),
          cone_beam(angles, {32, 6}, {.pixel_size = {2, 4}, .source_distance = 90, .detector_distance = 70})};
}

Problem rolled_cone() {
  const Scan scan = cone_beam(half_turn(5), {4, 7}, {.source_distance = 9, .detector_distance = 2, .curved = true});
  return {Grid({3, 4, 5}), scan.rotated(0.2, {.axis = Vec3{0, 1, 0}})};
}

Problem footprint_cone() {
  const Scan scan = cone_beam(half_turn(3), {6, 9}, {.source_distance = 12, .detector_distance = 2});
  return {Grid({5, 7, 8}), scan.corrected({.roll = 0.1}), Model::footprint};
}

Problem footprint_roll() {
  return {Grid({66, 6, 5}), parallel_beam(half_turn(40), {66, 7}).corrected({.roll = 0.01}), Model::footprint};
}

PitchedArray::PitchedArray(Rig& rig, Shape shape, Padding padding, cuda::Layout layout)
    : rig_(rig), shape_(std::move(shape)), guard_(padding.guard) {
  const bool flat = shape_.size() == 2;
  const bool swapped = !flat && layout == cuda::Layout::sinograms;
  const Index pitch = shape_.back() + padding.line;
  const Index lines = shape_[flat || swapped ? 0 : 1] + padding.plane;
  const Index planes = flat ? 1 : shape_[swapped ? 1 : 0];
  strides_ = flat ? Shape{pitch, 1} : Shape{pitch * lines, pitch, 1};
  if (swapped) std::swap(strides_[0], strides_[1]);
  allocated_ = planes * lines * pitch + 2 * guard_;
  pointer_ = {rig.allocate(allocated_) + guard_, pitch * sizeof(float), shape_.back() * sizeof(float),
              static_cast<std::size_t>(lines)};
  set({});
}

Index PitchedArray::size() const { return detail::product(shape_); }

std::size_t PitchedArray::position(Index element) const {
  Index offset = guard_;
  for (std::size_t axis = shape_.size(); axis-- > 0; element /= shape_[axis]) {
    offset += element % shape_[axis] * strides_[axis];
  }
  return offset;
}

void PitchedArray::set(const std::vector<float>& values) const {
  std::vector<float> memory(allocated_, kPadding);
  for (Index element = 0; element < std::ssize(values); ++element) memory[position(element)] = values[element];
  rig_.write(data() - guard_, memory);
}

std::vector<float> PitchedArray::get() const {
  std::vector<float> memory = rig_.read(data() - guard_, allocated_);
  std::vector<float> values(size());
  for (Index element = 0; element < std::ssize(values); ++element) {
    values[element] = std::exchange(memory[position(element)], kPadding);
  }
  if (!same_bits(memory, std::vector<float>(allocated_, kPadding))) throw std::logic_error("The padding was written.");
  return values;
}

Call::Call(Rig& rig, Problem problem, Operation operation, Padding padding, cuda::Layout layout)
    : problem_(std::move(problem)),
      operation_(operation),
      layout_(layout),
      volume_(rig, problem_.grid.shape(), padding),
      projections_(rig, problem_.scan.shape(), padding, layout) {
  input().set(problem_.input(operation));
}

bool Call::pitched(cuda::Options options) const {
  options.layout = layout_;
  if (!options.supersampling) options.supersampling = 1;  // as in the oracle
  options.interpolate = operation_ == Operation::interpolating;
  const auto& [grid, scan, model] = problem_;
  options.model = model;
  if (operation_ == Operation::squared_row_norms) {
    return cuda::squared_row_norms(projections_.pointer(), grid, scan, options);
  }
  const auto entry = is_back(operation_) ? cuda::back_project : cuda::forward_project;
  return entry(volume_.pointer(), projections_.pointer(), grid, scan, options);
}

void Call::apply(const Projector& projector, const InputView& from, const OutputView& to, CallOptions options) const {
  options.interpolate = operation_ == Operation::interpolating;
  if (operation_ == Operation::squared_row_norms) {
    projector.squared_row_norms(to, options);
  } else if (operation_ == Operation::forward) {
    projector.forward_project(from, to, options);
  } else {
    projector.back_project(from, to, options);
  }
}

void Call::prepared(const Projector& projector, const CallOptions& options) const {
  apply(projector, input().view(), output().view(), options);
}

std::vector<float> Call::on_host(const Projector& projector) const {
  const std::vector<float> from = problem_.input(operation_);
  std::vector<float> to(output().size(), kPadding);
  apply(projector, {from.data(), input().view().shape()}, {to.data(), output().view().shape()}, {});
  return to;
}

Projector Call::projector(int streams) const {
  return {problem_.grid,
          problem_.scan,
          {.device = Device::cuda(), .supersampling = 1, .streams = streams, .model = problem_.model}};
}

std::vector<float> Call::take() const {
  std::vector<float> result = output().get();
  output().set({});
  return result;
}

double Call::error_of(const std::vector<float>& result) const {
  return oracle::relative_error(result, problem_.expected(operation_));
}

int mismatches_among_threads(Rig& rig, const Problem& shared) {
  constexpr int kThreads = 16;
  const Projector projector(shared.grid, shared.scan);
  const Problem small = upright(1, 3, 2);
  const Projector filtering[] = {{small.grid, small.scan}, {small.grid, small.scan}};  // which share cuFFT's plans
  struct Worker {
    Call own;
    Call common;
    Stream stream;
    FbpOptions filter;
  };
  std::vector<Worker> workers;
  workers.reserve(kThreads);
  for (int thread = 0; thread < kThreads; ++thread) {
    const Operation operation = kOperations[thread % 4];
    workers.push_back({Call(rig, upright(1 + thread % 3, 3 + thread, 2 + thread % 5), operation),
                       Call(rig, shared, operation),
                       rig.make_stream(),
                       {.response = {{0, 1. + thread % 5}}}});
  }
  const auto work = [&](const Worker& worker) {
    worker.common.prepared(projector, {.stream = worker.stream});
    if (!worker.own.pitched()) throw std::runtime_error(last_error());
    std::vector<float> from_host = worker.common.on_host(projector);
    std::vector<float> filtered = reconstructed(small, filtering[(&worker - workers.data()) % 2], worker.filter);
    rig.synchronize(worker.stream);
    if (projector.workspace_bytes() == 0 || !projector.synchronize()) throw std::runtime_error(last_error());
    return std::vector{worker.own.take(), worker.common.take(), std::move(from_host), std::move(filtered)};
  };

  std::latch start(kThreads);
  std::vector<std::future<std::vector<std::vector<float>>>> running;
  running.reserve(kThreads);
  for (const Worker& worker : workers) {
    running.push_back(std::async(std::launch::async, [&start, &work, &worker] {
      start.arrive_and_wait();
      return work(worker);
    }));
  }
  for (const auto& thread : running) thread.wait();
  int mismatches = 0;
  for (int thread = 0; thread < kThreads; ++thread) {
    mismatches += std::ranges::equal(running[thread].get(), work(workers[thread]), same_bits) ? 0 : 1;
  }
  return mismatches;
}

}  // namespace raysum::testing
