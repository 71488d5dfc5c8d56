#include "matlab/gateway/value.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <limits>

#include "matlab/gateway/messages.hpp"

namespace raysum::matlab {
namespace {

constexpr double kLargestInteger = 0x1p53;

bool is_integer(double value) { return std::abs(value) <= kLargestInteger && value == std::floor(value); }

bool is_real(const mxArray* array) {
  return (mxIsNumeric(array) || mxIsLogical(array)) && !mxIsComplex(array) && !mxIsSparse(array);
}

bool is_text(const mxArray* array) {
  return mxIsChar(array) && mxGetNumberOfDimensions(array) == 2 && mxGetM(array) <= 1;
}

bool is_object(const mxArray* array) {
  if (!mxIsStruct(array) || mxGetNumberOfElements(array) != 1) return false;
  const mxArray* kind = mxGetField(array, 0, "kind");
  return kind != nullptr && is_text(kind);
}

std::string number_text(double value) {
  std::array<char, 32> text{};
  std::snprintf(text.data(), text.size(), "%.10g", value);
  return text.data();
}

std::string list_text(const std::vector<std::string>& names) {
  std::string text;
  for (const std::string& name : names) text += (text.empty() ? "'" : ", '") + name + "'";
  return text;
}

std::string description(const Value& value) {
  const mxArray* array = value.array();
  if (is_text(array)) return "'" + value.text().substr(0, 60) + "'";
  if (is_object(array)) return "a " + value.field("kind").text();
  const std::string class_name = mxGetClassName(array);
  if (!mxIsNumeric(array) && !mxIsLogical(array) && !mxIsChar(array) && !mxIsCell(array))
    return "of class " + class_name;
  Shape shape = value.shape();
  if (is_real(array) && shape.size() <= 2 && !mxIsEmpty(array) && mxGetNumberOfElements(array) <= 4 &&
      mxGetM(array) == 1) {
    std::string text;
    for (const double each : value.elements<double>()) text += (text.empty() ? "" : " ") + number_text(each);
    return (mxIsLogical(array) ? "the logical " : "") + (shape.empty() ? text : "[" + text + "]");
  }
  while (shape.size() < 2) shape.insert(shape.begin(), 1);
  return std::string("a ") + (mxIsSparse(array) ? "sparse " : "") + (mxIsComplex(array) ? "complex " : "") +
         class_name + " array of size " + size_text(shape);
}

template <class To, class From>
std::vector<To> converted(const mxArray* array) {
  const std::size_t count = mxGetNumberOfElements(array);
  if (count == 0) return {};
  const auto* data = static_cast<const From*>(mxGetData(array));
  return std::vector<To>(data, data + count);
}

}  // namespace

bool Value::is_empty() const { return is_real(array_) && mxGetM(array_) == 0 && mxGetN(array_) == 0; }

Shape Value::shape() const {
  const mwSize* sizes = mxGetDimensions(array_);
  Shape shape(sizes, sizes + mxGetNumberOfDimensions(array_));
  while (!shape.empty() && shape.back() == 1) shape.pop_back();
  return flipped(shape);
}

void Value::refuse(const std::string& expected) const {
  matlab::refuse(name_ + " is " + description(*this) + ", but must be " + expected + ".");
}

void Value::require_real(const std::string& expected) const {
  if (!is_real(array_)) refuse(expected);
}

template <class T>
std::vector<T> Value::elements() const {
  switch (is_real(array_) ? mxGetClassID(array_) : mxUNKNOWN_CLASS) {
    case mxDOUBLE_CLASS:
      return converted<T, double>(array_);
    case mxSINGLE_CLASS:
      return converted<T, float>(array_);
    case mxLOGICAL_CLASS:
    case mxUINT8_CLASS:
      return converted<T, std::uint8_t>(array_);
    case mxINT8_CLASS:
      return converted<T, std::int8_t>(array_);
    case mxUINT16_CLASS:
      return converted<T, std::uint16_t>(array_);
    case mxINT16_CLASS:
      return converted<T, std::int16_t>(array_);
    case mxUINT32_CLASS:
      return converted<T, std::uint32_t>(array_);
    case mxINT32_CLASS:
      return converted<T, std::int32_t>(array_);
    case mxUINT64_CLASS:
      return converted<T, std::uint64_t>(array_);
    case mxINT64_CLASS:
      return converted<T, std::int64_t>(array_);
    default:
      refuse("real numbers in a full array");
  }
}

template std::vector<float> Value::elements() const;
template std::vector<double> Value::elements() const;

double Value::number() const {
  if (!is_real(array_) || mxIsLogical(array_) || !shape().empty()) refuse("one real number");
  return elements<double>().front();
}

int Value::count() const {
  const double value = number();
  if (!is_integer(value) || value < 1 || value > std::numeric_limits<int>::max()) refuse("a positive integer");
  return static_cast<int>(value);
}

Index Value::bytes() const {
  const double value = number();
  if (!(value >= 1 && value <= 0x1p62)) refuse("a positive number of bytes");
  return static_cast<Index>(value);
}

bool Value::flag() const {
  const double value = is_real(array_) && shape().empty() ? elements<double>().front() : -1;
  if (value != 0 && value != 1) refuse("true or false");
  return value == 1;
}

std::string Value::text() const {
  if (!is_text(array_)) refuse("text");
  char* characters = mxArrayToString(array_);
  if (characters == nullptr) return {};
  std::string text = characters;
  mxFree(characters);
  return text;
}

std::size_t Value::choice(std::initializer_list<const char*> names) const {
  const std::vector<std::string> all(names.begin(), names.end());
  const auto found = is_text(array_) ? std::find(all.begin(), all.end(), text()) : all.end();
  if (found == all.end()) refuse("one of " + list_text(all));
  return found - all.begin();
}

Device Value::device(const std::string& expected) const {
  const std::string name = mxIsChar(array_) ? text() : "";
  if (name == "auto") return Device::automatic();
  if (name == "cpu") return Device::cpu();
  if (name == "cuda") return Device::cuda();
  const std::string index = name.starts_with("cuda:") ? name.substr(5) : "";
  if (index.empty() || index.size() > 9 || index.find_first_not_of("0123456789") != std::string::npos) refuse(expected);
  return Device::cuda(std::stoi(index));
}

std::vector<double> Value::numbers() const {
  if (!is_real(array_) || mxIsLogical(array_) || mxIsEmpty(array_) || shape().size() > 2 ||
      (mxGetM(array_) > 1 && mxGetN(array_) > 1)) {
    refuse("a real number, or a row or column of them");
  }
  return elements<double>();
}

std::vector<Index> Value::integers() const {
  const std::vector<double> values = numbers();
  if (!std::all_of(values.begin(), values.end(), is_integer)) refuse("whole numbers");
  return {values.begin(), values.end()};
}

std::vector<std::vector<double>> Value::columns() const {
  if (!is_real(array_) || mxIsEmpty(array_) || shape().size() > 2) refuse("a real vector, or a column for each view");
  const std::vector<double> values = elements<double>();
  const Index length = mxGetM(array_) == 1 ? std::ssize(values) : static_cast<Index>(mxGetM(array_));
  std::vector<std::vector<double>> columns;
  for (auto first = values.begin(); first != values.end(); first += length) columns.emplace_back(first, first + length);
  return columns;
}

std::vector<Vec3> Value::vectors(int ndim) const {
  const bool is_matrix = is_real(array_) && !mxIsEmpty(array_) && shape().size() <= 2;
  if (!is_matrix || shape().empty() || shape().front() != ndim)
    refuse(std::string(ndim == 2 ? "[x y]" : "[x y z]") + ", or one such row for each view");
  const std::vector<double> values = elements<double>();
  std::vector<Vec3> vectors(values.size() / ndim);
  for (std::size_t row = 0; row < vectors.size(); ++row)
    vectors[row] = {values[row], values[row + vectors.size()], ndim == 2 ? 0 : values[row + 2 * vectors.size()]};
  return vectors;
}

std::vector<Index> Value::indices(Index count) const {
  std::vector<Index> indices;
  if (mxIsLogical(array_)) {
    const std::vector<double> mask = elements<double>();
    if (std::ssize(mask) != count) refuse("indices, or a mask of length " + std::to_string(count));
    for (Index index = 0; index < count; ++index) {
      if (mask[index] != 0) indices.push_back(index);
    }
    if (indices.empty()) matlab::refuse(name_ + " selects nothing, but must select at least one.");
    return indices;
  }
  for (const Index index : integers()) {
    if (index < 1 || index > count) {
      matlab::refuse(name_ + " holds " + std::to_string(index) + ", but must be from 1 to " + std::to_string(count) +
                     ".");
    }
    indices.push_back(index - 1);
  }
  return indices;
}

void Value::require_object(const std::string& class_name) const {
  if (!is_object(array_) || field("kind").text() != class_name) refuse("a " + class_name);
}

Value Value::field(const char* name) const {
  const mxArray* found = mxGetField(array_, 0, name);
  if (found == nullptr) matlab::refuse(name_ + " lacks its " + name + ".");
  return {found, name};
}

std::vector<const mxArray*> Value::cells() const {
  if (!mxIsCell(array_)) refuse("a cell array");
  std::vector<const mxArray*> cells(mxGetNumberOfElements(array_));
  for (std::size_t place = 0; place < cells.size(); ++place) {
    cells[place] = mxGetCell(array_, place);
    if (cells[place] == nullptr) cells[place] = mxCreateDoubleMatrix(0, 0, mxREAL);  // never assigned
  }
  return cells;
}

Value Arguments::next(const char* name) {
  if (rest_.empty()) refuse(std::string(name) + " is missing.");
  Value value(rest_.front(), name);
  rest_ = rest_.subspan(1);
  return value;
}

std::optional<Value> Arguments::next_if_given(const char* name) {
  if (rest_.empty() || is_text(rest_.front())) return std::nullopt;
  Value value = next(name);
  return value.is_empty() ? std::nullopt : std::optional(std::move(value));
}

std::string Arguments::name_at(std::size_t place) const {
  const Value name(rest_[place], "An argument");
  if (!is_text(name.array())) name.refuse("the name of an option");
  if (place + 1 == rest_.size()) refuse("The option '" + name.text() + "' has no value.");
  return name.text();
}

std::optional<Value> Arguments::option(const char* name) {
  known_.emplace_back(name);
  std::optional<Value> found;
  for (std::size_t place = 0; place < rest_.size(); place += 2) {
    if (name_at(place) == name) found.emplace(rest_[place + 1], name);
  }
  return found && !found->is_empty() ? found : std::nullopt;
}

Value Arguments::required(const char* name) {
  const std::optional<Value> value = option(name);
  if (!value) refuse("The option '" + std::string(name) + "' is missing, but has no default.");
  return *value;
}

void Arguments::finish() const {
  if (known_.empty() && !rest_.empty()) refuse("The call has too many arguments.");
  for (std::size_t place = 0; place < rest_.size(); place += 2) {
    const std::string name = name_at(place);
    if (std::find(known_.begin(), known_.end(), name) == known_.end())
      refuse("There is no option '" + name + "'. The options are " + list_text(known_) + ".");
  }
}

}  // namespace raysum::matlab
