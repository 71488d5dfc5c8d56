#include "matlab/gateway/arrays.hpp"

#include <algorithm>

#include "matlab/gateway/messages.hpp"
#include "matlab/gateway/results.hpp"

namespace raysum::matlab {
namespace {

constexpr const char* kHostArray = "a real, full array in the host's memory";

Shape joined(Shape batch, const Shape& item) {
  batch.insert(batch.end(), item.begin(), item.end());
  return batch;
}

std::string size_hint(const Shape& shape, const Shape& needed) {
  Index elements = 1;
  for (const Index length : needed) elements *= length;
  if (shape.back() == elements) return " Reshape it, or see as_function for columns.";
  if (std::is_permutation(needed.rbegin(), needed.rend(), shape.rbegin())) return " Permute its axes.";
  return "";
}

std::optional<ElementType> integer_type(const mxArray* array) {
  switch (mxGetClassID(array)) {
    case mxUINT8_CLASS:
      return ElementType::uint8;
    case mxUINT16_CLASS:
      return ElementType::uint16;
    case mxUINT32_CLASS:
      return ElementType::uint32;
    case mxINT16_CLASS:
      return ElementType::int16;
    case mxINT32_CLASS:
      return ElementType::int32;
    default:
      return std::nullopt;
  }
}

}  // namespace

InputArray::InputArray(const Value& value) {
  value.require_real(kHostArray);
  shape_ = value.shape();
  if (mxIsSingle(value.array())) {
    borrowed_ = static_cast<const float*>(mxGetData(value.array()));
  } else {
    converted_ = value.elements<float>();
  }
}

InputArray::InputArray(const Value& value, const Shape& needed, const char* axes) : InputArray(value) {
  while (shape_.size() < needed.size()) shape_.insert(shape_.begin(), 1);
  if (!std::equal(needed.rbegin(), needed.rend(), shape_.rbegin())) {
    refuse(value.name() + " has size " + size_text(shape_) + ", but this " + axes + " = " + size_text(needed) + "." +
           size_hint(shape_, needed));
  }
  batch_.assign(shape_.begin(), shape_.end() - std::ssize(needed));
}

InputArray::InputArray(const Value& volume, const Grid& grid)
    : InputArray(volume, grid.shape(), grid.ndim() == 2 ? "grid needs [nx ny]" : "grid needs [nx ny nz]") {}

InputArray::InputArray(const Value& projections, const Scan& scan)
    : InputArray(projections, scan.shape(),
                 scan.ndim() == 2 ? "scan needs [cols views]" : "scan needs [cols rows views]") {}

InputImages::InputImages(const Value& value, std::size_t least_axes) : array_(value.array()) {
  value.require_real(kHostArray);
  integers_ = integer_type(array_);
  if (!integers_) floats_.emplace(value);
  shape_ = value.shape();
  while (shape_.size() < least_axes) shape_.insert(shape_.begin(), 1);
}

ImagesView InputImages::view() const {
  if (floats_) return {floats_->view().data(), shape_};
  const ArrayView<const void> memory(mxGetData(array_), shape_);
  return {memory.data(), *integers_, shape_, memory.strides(), memory.device()};
}

OutputArray::OutputArray(const Shape& batch, const Shape& item)
    : array(new_array(joined(batch, item), mxSINGLE_CLASS)),
      view(static_cast<float*>(mxGetData(array)), joined(batch, item)) {}

}  // namespace raysum::matlab
