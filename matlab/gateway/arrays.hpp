// Volumes and projections. A MATLAB array of size [nx ny nz batch] is the C array (batch, nz, ny, nx).
#pragma once

#include <optional>
#include <vector>

#include "matlab/gateway/value.hpp"
#include "raysum/array_view.hpp"
#include "raysum/grid.hpp"
#include "raysum/prepare.hpp"
#include "raysum/scan.hpp"

namespace raysum::matlab {

/// Borrows an array of class single, and converts any other real one.
class InputArray {
 public:
  /// The first form takes any size, for an array that is broadcast. The others check the size.
  explicit InputArray(const Value& value);
  InputArray(const Value& volume, const Grid& grid);
  InputArray(const Value& projections, const Scan& scan);

  [[nodiscard]] InputView view() const { return {borrowed_ != nullptr ? borrowed_ : converted_.data(), shape_}; }
  [[nodiscard]] const Shape& batch() const { return batch_; }

 private:
  InputArray(const Value& value, const Shape& needed, const char* axes);

  const float* borrowed_ = nullptr;
  std::vector<float> converted_;
  Shape shape_;
  Shape batch_;
};

/// For the preparing steps: borrows the integers that they read, too.
class InputImages {
 public:
  /// Gives back the trailing sizes of 1 that MATLAB has dropped, up to `least_axes`.
  InputImages(const Value& value, std::size_t least_axes);

  [[nodiscard]] ImagesView view() const;
  [[nodiscard]] const Shape& shape() const { return shape_; }

 private:
  const mxArray* array_;
  std::optional<ElementType> integers_;
  std::optional<InputArray> floats_;  // where it holds no such integers
  Shape shape_;
};

struct OutputArray {
  OutputArray(const Shape& batch, const Shape& item);

  mxArray* array;
  OutputView view;
};

}  // namespace raysum::matlab
