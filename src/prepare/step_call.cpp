#include "src/prepare/step_call.hpp"

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "src/operators/array_checks.hpp"
#include "src/operators/call_arrays.hpp"
#include "src/operators/device_choice.hpp"
#include "src/support/notation.hpp"

namespace raysum::detail {
namespace {

NamedArray memory_of(const NamedImages& images) {
  const ImagesView& view = images.view;
  return {images.name, view.data(), view.shape(), view.strides(), bytes_of(view.type())};
}

bool is_empty(const ImagesView& view) { return std::ranges::count(view.shape(), 0) > 0; }

bool is_same(const ImagesView& a, const ImagesView& b) {
  if (a.data() != b.data() || a.type() != b.type() || a.shape() != b.shape()) return false;
  for (std::size_t axis = 0; axis < a.shape().size(); ++axis) {
    if (a.shape()[axis] > 1 && a.strides()[axis] != b.strides()[axis]) return false;
  }
  return true;
}

// The floats from the array's lowest address to its highest.
Input span_of(const ImagesView& view) {
  Index lowest = 0;
  Index highest = 0;
  for (std::size_t axis = 0; axis < view.shape().size(); ++axis) {
    const Index reach = (view.shape()[axis] - 1) * view.strides()[axis] * bytes_of(view.type());
    (reach < 0 ? lowest : highest) += reach;
  }
  const auto* const first = reinterpret_cast<const float*>(static_cast<const std::byte*>(view.data()) + lowest);
  return contiguous(first, {1, 1, 1, (highest - lowest) / Index{sizeof(float)} + 1});
}

Index words_of(const AnyArray& array) {
  return ceil_div<Index>(array.extent.size() * bytes_of(array.type), sizeof(float));
}

// Whether a host array can be copied to or from a GPU as one run of floats.
bool is_run_of_words(const AnyArray& array) {
  const auto [i, j, k] = array.extent;
  return (k == 1 || array.stride[2] == 1) && (j == 1 || array.stride[1] == k) && (i == 1 || array.stride[0] == j * k) &&
         reinterpret_cast<std::uintptr_t>(array.data) % sizeof(float) == 0 &&
         array.extent.size() * bytes_of(array.type) % Index{sizeof(float)} == 0;
}

Target target_of(const AnyArray& array) {
  return {static_cast<float*>(array.data), array.extent, array.stride[0], array.stride[1]};
}

}  // namespace

StepCall::StepCall(const std::vector<NamedImages>& inputs, const ImagesView& out, const Shape& out_shape,
                   PrepareOptions options)
    : in_(inputs.front().view), out_(out) {
  const ProjectorOptions placement{
      .device = options.device, .threads = options.threads, .memory_limit = options.memory_limit};
  check_options(placement);
  if (out.shape() != out_shape)
    refuse_argument("out", "has shape ", shape_text(out.shape()), ", but the result has ", shape_text(out_shape), ".");

  std::vector<NamedImages> all = inputs;
  all.push_back({"out", out});
  DeviceChoice choice(placement, "call");
  for (const NamedImages& each : all) {
    const ImagesView& view = each.view;
    check_view(each.name, {nullptr, view.shape(), view.strides(), view.device()});
    if (std::ranges::any_of(view.shape(), [](Index length) { return length < 0; }))
      refuse_argument(each.name, "has shape ", shape_text(view.shape()), ", but no length can be negative.");
    if (is_empty(view)) continue;
    check_memory(memory_of(each));
    if (!choice.add(each.name, view.device(), span_of(view))) options.wait = true;
  }
  if (!is_empty(out)) {
    check_writable(memory_of(all.back()));
    for (const NamedImages& input : inputs) {
      const bool is_in_place = &input == &inputs.front() && is_same(input.view, out);
      if (!is_in_place && !is_empty(input.view)) check_disjoint(memory_of(input), memory_of(all.back()));
    }
  }

  gpu_ = choice.gpu();
  if (!gpu_ && options.device.kind() == Device::Kind::cuda)
    gpu_ = options.device.index() >= 0 ? options.device.index() : current_cuda_device();
  queue_ = gpu_ ? make_cuda_pass_queue(options, *gpu_, choice.gpu() ? &options.stream : nullptr)
                : make_cpu_pass_queue(options);
}

bool StepCall::is_at_hand(const AnyArray& array) const {
  return array.is_on_gpu == gpu_.has_value() && array.type == ElementType::float32 &&
         (array.stride[2] == 1 || array.extent.k == 1);
}

AnyArray StepCall::described(const Target& array) const {
  return {array.data, ElementType::float32, array.extent, {array.stride_i, array.stride_j, 1}, gpu_.has_value()};
}

// A single column of `from` is repeated.
void StepCall::load(PassQueue& queue, AnyArray from, const Target& to) const {
  if (gpu_ && !from.is_on_gpu) {
    std::vector<float> packed;
    if (!is_run_of_words(from)) {
      packed.resize(words_of(from));
      copy_on_host(from, {packed.data(), from.type, from.extent});
    }
    float* const words = queue.allocate(words_of(from));
    queue.upload(packed.empty() ? static_cast<const float*>(from.data) : packed.data(), words, words_of(from));
    from = {words, from.type, from.extent};
  }
  if (from.extent.k == 1) from.stride[2] = 0;
  with_type(from.type, [&]<class T>(T /*element*/) { queue.run(to.extent, LoadAsFloat<T>{from.as<const T>(), to}); });
}

void StepCall::store(PassQueue& queue, const Source& from, const AnyArray& to) const {
  const bool is_staged = gpu_ && !to.is_on_gpu;
  const Index words = words_of(to);
  const AnyArray near = is_staged ? AnyArray{queue.allocate(words), to.type, to.extent} : to;
  // The last word may be only partly written, but is copied whole.
  if (is_staged) queue.run({}, Fill{{static_cast<float*>(near.data) + words - 1}, 0});
  with_type(to.type, [&]<class T>(T /*element*/) {
    if constexpr (std::is_constructible_v<Pass, StoreAs<T>>) {
      queue.run(to.extent, StoreAs<T>{from, near.as<T>()});
    } else {
      refuse_argument("out", "must hold float32, float16, uint16 or uint8.");
    }
  });
  if (!is_staged) return;
  if (is_run_of_words(to)) return queue.download(static_cast<float*>(near.data), static_cast<float*>(to.data), words);
  std::vector<float> packed(words);
  queue.download(static_cast<float*>(near.data), packed.data(), words);
  copy_on_host({packed.data(), to.type, to.extent}, to);
}

Source StepCall::whole(const AnyArray& array, Extent extent) const {
  Target floats = target_of(array);
  if (!is_at_hand(array) || array.extent.k != extent.k) {
    floats = queue_->allocate({array.extent.i, array.extent.j, extent.k});
    load(*queue_, array, floats);
  }
  return {floats.data, extent, array.extent.i == 1 ? 0 : floats.stride_i, array.extent.j == 1 ? 0 : floats.stride_j};
}

void StepCall::for_each_block(const AnyArray& in, const AnyArray& out, Blocking blocking, const Work& work) const {
  const auto cut = [&](const AnyArray& array, Index first, Index count) {
    return blocking.needs_sinograms ? array.swapped().part(first, count).swapped() : array.part(first, count);
  };
  // An array that is not at hand takes a copy as floats, and one more in its own type on the way.
  const double copies = (is_at_hand(in) ? 1 : 2) + (is_at_hand(out) ? 1 : 2);
  const double floats = (copies + blocking.work_per_pixel) * static_cast<double>(in.extent.size());
  const Index items = blocking.needs_sinograms ? in.extent.j : in.extent.i;
  const auto fitting = static_cast<Index>(static_cast<double>(queue_->task_floats() * items) / floats);
  const Index block_items = clamped<Index>(fitting, 1, items);

  queue_->share(ceil_div(items, block_items), floats, [&](PassQueue& queue, Index index) {
    const Index first = index * block_items;
    const AnyArray from = cut(in, first, lesser(block_items, items - first));
    const AnyArray to = cut(out, first, lesser(block_items, items - first));
    const Target result = is_at_hand(to) ? target_of(to) : queue.allocate(to.extent);
    Target source = target_of(from);
    if (!is_at_hand(from) || (from.data == result.data && !blocking.works_in_place)) {
      source = blocking.works_in_place ? result : queue.allocate(from.extent);
      load(queue, from, source);
    }
    work({queue, source, result, first});
    if (!is_at_hand(to)) store(queue, result, to);
  });
}

void StepCall::run(Blocking blocking, const Work& work, TwoAxes meaning) const {
  const std::vector<AnyArray> inputs = members_of(in_, meaning);
  const std::vector<AnyArray> outputs = members_of(out_, meaning);
  for (std::size_t member = 0; member < outputs.size(); ++member)
    for_each_block(inputs[member], outputs[member], blocking, work);
  finish();
}

}  // namespace raysum::detail
