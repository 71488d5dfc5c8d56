// Arrays of any element type, as the preparing steps take them.
#pragma once

#include <cstdint>
#include <vector>

#include "raysum/prepare.hpp"
#include "src/backend/passes/conversion.hpp"

namespace raysum::detail {

/// Calls `visit(T{})` with the C++ type.
template <class Visit>
auto with_type(ElementType type, Visit visit) {
  if (type == ElementType::float16) return visit(Float16{});
  if (type == ElementType::uint8) return visit(std::uint8_t{});
  if (type == ElementType::uint16) return visit(std::uint16_t{});
  if (type == ElementType::uint32) return visit(std::uint32_t{});
  if (type == ElementType::int16) return visit(std::int16_t{});
  if (type == ElementType::int32) return visit(std::int32_t{});
  return visit(float{});
}

inline Index bytes_of(ElementType type) {
  return with_type(type, [](auto element) { return Index{sizeof element}; });
}

/// A checked array of three axes, with any strides, on the host or on the call's GPU.
struct AnyArray {
  void* data = nullptr;
  ElementType type = ElementType::float32;
  Extent extent{};
  Index stride[3] = {extent.j * extent.k, extent.k, 1};
  bool is_on_gpu = false;

  template <class T>
  [[nodiscard]] Stored<T> as() const {
    return {static_cast<T*>(data), {stride[0], stride[1], stride[2]}};
  }

  /// The same memory with the first two axes exchanged.
  [[nodiscard]] AnyArray swapped() const {
    return {data, type, {extent.j, extent.i, extent.k}, {stride[1], stride[0], stride[2]}, is_on_gpu};
  }

  /// `count` values of i, from `first` on.
  [[nodiscard]] AnyArray part(Index first, Index count) const;
};

/// What an array of two axes holds.
enum class TwoAxes { sinogram, image };

/// The last three axes, with 1 for those that are missing. An array of one axis is a row.
Extent extent_of(const Shape& shape, TwoAxes meaning = TwoAxes::sinogram);

/// The 3D arrays along the batch axes. There are none if the array is empty.
std::vector<AnyArray> members_of(const ImagesView& view, TwoAxes meaning = TwoAxes::sinogram);

/// Refuses anything but images or a sinogram that is not empty, and gives its `extent_of`.
Extent checked_projections(const ImagesView& projections);

/// Copies between host arrays of one type and extent.
void copy_on_host(const AnyArray& from, const AnyArray& to);

}  // namespace raysum::detail
