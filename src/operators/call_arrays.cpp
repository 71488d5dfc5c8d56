#include "src/operators/call_arrays.hpp"

#include <algorithm>
#include <string>

#include "src/geometry/checks.hpp"
#include "src/operators/array_checks.hpp"
#include "src/support/notation.hpp"

namespace raysum::detail {
namespace {

bool ends_with(const Shape& shape, const Shape& tail) {
  return shape.size() >= tail.size() && std::equal(tail.rbegin(), tail.rend(), shape.rbegin());
}

std::string axes_of(Space space, bool flat) {
  if (space == Space::volume) return flat ? axes_text({"ny", "nx"}) : axes_text({"nz", "ny", "nx"});
  return flat ? axes_text({"views", "cols"}) : axes_text({"views", "rows", "cols"});
}

std::string shape_hint(Space space, const Shape& shape, Shape needed) {
  const bool flat = needed.size() == 2;
  if (space == Space::volume) {
    std::ranges::reverse(needed);
    return ends_with(shape, needed) ? "\nIf x is its first axis, pass it transposed." : "";
  }
  std::swap(needed[0], needed[1]);
  if (!ends_with(shape, needed)) return "";
  const char* axes = flat ? "-2, -1" : "-3, -2";
  return text("\nIf it holds ", flat ? "a view in each column" : "sinograms", ", pass projections.swapaxes(",
              shape.size() == needed.size() ? "0, 1" : axes, ").");
}

// Returns the lengths of the batch axes.
template <class T>
Shape check_axes(const Argument<T>& argument, const Shapes& shapes) {
  const Shape& shape = argument.view->shape();
  const bool is_volume = argument.space == Space::volume;
  const Shape& needed = is_volume ? shapes.volume : shapes.projections;
  if (!ends_with(shape, needed)) {
    refuse_argument(argument.name(), "has shape ", shape_text(shape), ", but this ", is_volume ? "grid" : "scan",
                    " needs ", axes_of(argument.space, needed.size() == 2), " = ", shape_text(needed), ".",
                    shape_hint(argument.space, shape, needed));
  }
  if (std::ranges::min(shape) < 0) {
    refuse_argument(argument.name(), "has shape ", shape_text(shape), ", but no size can be negative.");
  }
  check_view(argument.name(), *argument.view);
  return {shape.begin(), shape.end() - std::ssize(needed)};
}

template <class T>
Shape check_axes(const Argument<const float>& first, const Argument<T>& second, const Shapes& shapes) {
  const Shape first_batch = check_axes(first, shapes);
  Shape batch = check_axes(second, shapes);
  if (first_batch != batch) {
    refuse_argument(second.name(), "has shape ", shape_text(second.view->shape()), " with batch axes ",
                    shape_text(batch), ", but must have those of ", first.name(), ", ", shape_text(first_batch), ".");
  }
  return batch;
}

template <class T>
NamedArray named(const Argument<T>& argument) {
  return detail::named(argument.name(), *argument.view);
}

// The first member of the batch. Axes of length 1 get the strides of a contiguous array, whatever they came with.
template <class T>
Strided<T> first_member(const Argument<T>& argument, Index ndim) {
  Strided<T> array{argument.view->data(), {1, 1, 1, 1}, {}};
  std::size_t from = argument.view->shape().size();
  Index dense = 1;
  for (int axis = 3; axis >= 0; --axis) {
    if (axis > 0 && (ndim == 3 || axis != missing_axis(argument.space)))
      array.shape[axis] = argument.view->shape()[--from];
    array.stride[axis] = array.shape[axis] > 1 ? argument.view->strides()[from] : dense;
    dense *= array.shape[axis];
  }
  return array;
}

}  // namespace

void check_view(const char* name, const InputView& view) {
  if (view.strides().size() != view.shape().size()) {
    refuse_argument(name, "has strides ", shape_text(view.strides()), ", but needs one for each axis of its shape ",
                    shape_text(view.shape()), ".");
  }
  if (view.device().kind() == Device::Kind::automatic) {
    refuse_argument(name, "has Device::automatic(), but an array must say where it lives: cpu() or cuda().");
  }
}

Index members_of(const Shapes& shapes, const InputView& volume, const InputView& projections) {
  const Argument<const float> first{Space::volume, &volume};
  const Shape batch = check_axes(first, Argument<const float>{Space::projections, &projections}, shapes);
  if (std::ranges::count(batch, 0) > 0) return 0;
  check_memory(named(first));
  return product(batch);
}

CallArrays::CallArrays(const Shapes& shapes, const std::optional<Argument<const float>>& input,
                       const Argument<float>& output) {
  const Shape batch = input ? check_axes(*input, output, shapes) : check_axes(output, shapes);
  if (std::ranges::count(batch, 0) > 0) return;
  check_memory(named(output));
  check_writable(named(output));
  output_ = first_member(output, std::ssize(shapes.volume));
  if (input) {
    check_memory(named(*input));
    check_disjoint(named(*input), named(output));
    input_ = first_member(*input, std::ssize(shapes.volume));
  }

  // Neighbouring axes merge where both arrays allow it. The back end takes the longest, and the rest are looped over.
  for (std::size_t axis = 0; axis < batch.size(); ++axis) {
    if (batch[axis] == 1) continue;
    BatchAxis inner{batch[axis], input ? input->view->strides()[axis] : 0, output.view->strides()[axis]};
    if (!looped_.empty() && looped_.back().input_stride == inner.length * inner.input_stride &&
        looped_.back().output_stride == inner.length * inner.output_stride) {
      inner.length *= looped_.back().length;
      looped_.pop_back();
    }
    looped_.push_back(inner);
  }
  if (const auto longest = std::ranges::max_element(looped_, {}, &BatchAxis::length); longest != looped_.end()) {
    input_.shape[0] = output_.shape[0] = longest->length;
    input_.stride[0] = longest->input_stride;
    output_.stride[0] = longest->output_stride;
    looped_.erase(longest);
  }
  batches_ = 1;
  for (const BatchAxis& axis : looped_) batches_ *= axis.length;
}

Index CallArrays::offset(Index index, Index BatchAxis::*stride) const {
  Index sum = 0;
  for (const BatchAxis& axis : looped_) {
    sum += index % axis.length * (axis.*stride);
    index /= axis.length;
  }
  return sum;
}

Input CallArrays::input(Index index) const {
  Input array = input_;
  array.data += offset(index, &BatchAxis::input_stride);
  return array;
}

Output CallArrays::output(Index index) const {
  Output array = output_;
  array.data += offset(index, &BatchAxis::output_stride);
  return array;
}

}  // namespace raysum::detail
