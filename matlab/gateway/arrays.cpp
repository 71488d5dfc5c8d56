#include "matlab/gateway/arrays.hpp"

#include <algorithm>

#include "matlab/gateway/results.hpp"
#include "src/geometry/checks.hpp"
#include "src/support/notation.hpp"

namespace raysum::matlab {
namespace {

Shape joined(Shape batch, const Shape& item) {
  batch.insert(batch.end(), item.begin(), item.end());
  return batch;
}

std::string size_hint(const Shape& shape, const Shape& needed) {
  if (shape.back() == detail::product(needed)) return " Reshape it, or see as_function for columns.";
  if (std::is_permutation(needed.rbegin(), needed.rend(), shape.rbegin())) return " Permute its axes.";
  return "";
}

}  // namespace

InputArray::InputArray(const Value& value) {
  value.require_real("a real, full array in the host's memory");
  shape_ = value.shape();
  if (mxIsSingle(value.array())) {
    borrowed_ = static_cast<const float*>(mxGetData(value.array()));
  } else {
    converted_ = value.elements<float>();
  }
}

InputArray::InputArray(const Value& value, const Shape& needed, detail::Space space) : InputArray(value) {
  while (shape_.size() < needed.size()) shape_.insert(shape_.begin(), 1);
  if (!std::equal(needed.rbegin(), needed.rend(), shape_.rbegin())) {
    detail::refuse(value.name(), " has size ", detail::shape_text(shape_), ", but ",
                   detail::needed_shape_text(space, needed), ".", size_hint(shape_, needed));
  }
  batch_.assign(shape_.begin(), shape_.end() - std::ssize(needed));
}

InputArray::InputArray(const Value& volume, const Grid& grid)
    : InputArray(volume, grid.shape(), detail::Space::volume) {}

InputArray::InputArray(const Value& projections, const Scan& scan)
    : InputArray(projections, scan.shape(), detail::Space::projections) {}

OutputArray::OutputArray(const Shape& batch, const Shape& item)
    : array(new_array(joined(batch, item), mxSINGLE_CLASS)),
      view(static_cast<float*>(mxGetData(array)), joined(batch, item)) {}

}  // namespace raysum::matlab
