#include "matlab/gateway/results.hpp"

#include <algorithm>

#include "matlab/gateway/messages.hpp"
#include "raysum/error.hpp"

namespace raysum::matlab {
namespace {

constexpr double kMostElements = 0x1p59;

}  // namespace

mxArray* new_array(const Shape& shape, mxClassID type) {
  std::vector<mwSize> sizes(shape.rbegin(), shape.rend());
  sizes.resize(std::max<std::size_t>(sizes.size(), 2), 1);
  double elements = 1;
  for (const Index length : shape) elements *= static_cast<double>(length);
  mxArray* array = nullptr;
  try {
    if (elements <= kMostElements) array = mxCreateUninitNumericArray(sizes.size(), sizes.data(), type, mxREAL);
  } catch (const std::exception&) {
    array = nullptr;  // That is how Octave fails.
  }
  if (array == nullptr)
    throw Error(ErrorKind::out_of_memory, "There is no memory for a result of size " + size_text(shape) + ".");
  return array;
}

mxArray* doubles(const std::vector<double>& values, const Shape& shape) {
  mxArray* array = new_array(shape, mxDOUBLE_CLASS);
  std::copy(values.begin(), values.end(), static_cast<double*>(mxGetData(array)));
  return array;
}

mxArray* rows(const std::vector<Vec3>& vectors, int ndim) {
  std::vector<double> values;
  for (const auto component : {&Vec3::x, &Vec3::y, &Vec3::z}) {
    for (const Vec3& vector : vectors) values.push_back(vector.*component);
  }
  values.resize(vectors.size() * ndim);
  return doubles(values, {vectors.empty() ? 0 : ndim, std::ssize(vectors)});
}

mxArray* record(std::initializer_list<std::pair<const char*, mxArray*>> fields) {
  std::vector<const char*> names;
  for (const auto& field : fields) names.push_back(field.first);
  mxArray* array = mxCreateStructMatrix(1, 1, static_cast<int>(names.size()), names.data());
  for (const auto& [name, value] : fields) mxSetField(array, 0, name, value);
  return array;
}

mxArray* cell(const Results& arrays) {
  mxArray* array = mxCreateCellMatrix(1, arrays.size());
  for (std::size_t place = 0; place < arrays.size(); ++place) mxSetCell(array, place, arrays[place]);
  return array;
}

}  // namespace raysum::matlab
