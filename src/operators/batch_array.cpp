#include "src/operators/batch_array.hpp"

#include <algorithm>

#include "src/operators/array_checks.hpp"
#include "src/support/notation.hpp"

namespace raysum::detail {

template <class T>
BatchArray<T>::BatchArray(const char* name, const ArrayView<T>& view, Space space, const Shape& full, int ndim)
    : own_shape_(view.shape()),
      full_(full),
      strides_(full.size()),
      batch_axes_(static_cast<int>(full.size()) - ndim),
      missing_axis_(ndim == 3 ? 0 : missing_axis(space)),
      first_{view.data(), {1, 1, 1, 1}, {}} {
  const auto fits = [](Index own, Index needed) { return own == needed || own == 1; };
  if (own_shape_.size() > full.size() || !std::equal(own_shape_.rbegin(), own_shape_.rend(), full.rbegin(), fits)) {
    refuse_argument(name, "has shape ", shape_text(own_shape_), ", but must broadcast to that of the ",
                    space == Space::volume ? "volume, " : "projections, ", shape_text(full), ".");
  }
  check_view(name, view);
  check_memory(named(name, view));
  for (std::size_t back = 1; back <= own_shape_.size(); ++back) {
    if (own_shape_.end()[-back] > 1) strides_.end()[-back] = view.strides().end()[-back];
  }
  for (int axis = 1, from = batch_axes_; axis < 4; ++axis) {
    if (axis == missing_axis_) continue;
    first_.stride[axis] = strides_[from];
    first_.shape[axis] = strides_[from] == 0 ? 1 : full[from];
    ++from;
  }
}

template <class T>
Index BatchArray<T>::members() const {
  Index count = 1;
  bool differ = false;
  for (int axis = 0; axis < batch_axes_; ++axis) {
    count *= full_[axis];
    differ |= strides_[axis] != 0;
  }
  return differ ? count : 1;
}

template <class T>
std::optional<Strided<T>> BatchArray<T>::whole() const {
  Strided<T> array = first_;
  if (members() == 1) return array;
  for (int axis = batch_axes_ - 1; axis >= 0; --axis) {
    if (full_[axis] == 1) continue;
    if (array.shape[0] == 1) array.stride[0] = strides_[axis];
    if (strides_[axis] != array.shape[0] * array.stride[0]) return std::nullopt;
    array.shape[0] *= full_[axis];
  }
  return array;
}

template <class T>
template <class Action>
void BatchArray<T>::for_each_run(Action action) const {
  if (const std::optional<Strided<T>> all = whole()) return action(0, *all);
  for (Index member = 0; member < members(); ++member) {
    Strided<T> one = first_;
    Index rest = member;
    for (int axis = batch_axes_ - 1; axis >= 0; rest /= full_[axis--]) one.data += rest % full_[axis] * strides_[axis];
    action(member, one);
  }
}

template <class T>
Input BatchArray<T>::as_input(WorkQueue& queue, bool needs_upload) const {
  if (const std::optional<Strided<T>> all = whole(); all && !needs_upload) return all->read_only();
  Output copy = contiguous(queue.allocate(size()), {members(), first_.shape[1], first_.shape[2], first_.shape[3]});
  for_each_run([&](Index member, const Strided<T>& from) {
    float* const to = copy.data + member * first_.size();
    if (needs_upload) return queue.upload(from.read_only(), to);
    queue.copy(from, contiguous(to, from.shape));
  });
  for (int axis = 1; axis < 4; ++axis) copy.stride[axis] *= copy.shape[axis] > 1 ? 1 : 0;
  return copy.read_only();
}

template <class T>
void BatchArray<T>::copy_from(WorkQueue& queue, bool needs_download,
                              const Input& from) const requires std::is_same_v<T, float> {
  for_each_run([&](Index member, const Output& to) {
    const float* const values = from.data + member * first_.size();
    if (needs_download) return queue.download(values, to);
    queue.copy(contiguous(values, to.shape), to);
  });
}

template <class T>
Shape BatchArray<T>::position(At at) const {
  Shape index(batch_axes_);
  for (int axis = batch_axes_ - 1; axis >= 0; at.member /= full_[axis--]) index[axis] = at.member % full_[axis];
  for (int axis = 1; axis < 4; ++axis) {
    if (axis != missing_axis_) index.push_back(at.along(axis));
  }
  index.erase(index.begin(), index.end() - std::ssize(own_shape_));
  std::ranges::transform(index, own_shape_, index.begin(), [](Index i, Index length) { return length == 1 ? 0 : i; });
  return index;
}

// One by one, since clang 14 would instantiate `copy_from` for an input too.
template class BatchArray<float>;
template BatchArray<const float>::BatchArray(const char*, const InputView&, Space, const Shape&, int);
template Index BatchArray<const float>::members() const;
template std::optional<Input> BatchArray<const float>::whole() const;
template Input BatchArray<const float>::as_input(WorkQueue&, bool) const;
template Shape BatchArray<const float>::position(At) const;

}  // namespace raysum::detail
