// Turning a Python buffer or a DLPack capsule into an array view.
#pragma once

#include <pybind11/pybind11.h>

#include <algorithm>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "python/glue/dlpack.hpp"
#include "src/prepare/any_array.hpp"
#include "src/support/message.hpp"

namespace raysum::python {

/// Someone else's array, kept alive. Python owns it, so its memory is handed back with the GIL held.
struct Borrowed {
  std::shared_ptr<void> owner;
  OutputView unchecked;               ///< Its strides count elements of `type`.
  std::optional<ElementType> type{};  ///< Empty for any that the core does not read.
  bool is_complex = false;
  bool is_read_only = false;
  bool is_copy = false;

  [[nodiscard]] bool is_float32() const { return type == ElementType::float32; }

  [[nodiscard]] bool is_aligned() const {
    const auto bytes = static_cast<std::uintptr_t>(detail::bytes_of(type.value_or(ElementType::float32)));
    return reinterpret_cast<std::uintptr_t>(unchecked.data()) % bytes == 0;
  }

  [[nodiscard]] const OutputView& view() const {
    if (!is_float32() || !is_aligned()) throw pybind11::type_error("The array does not hold aligned float32 values.");
    return unchecked;
  }

  [[nodiscard]] ImagesView images() const {
    if (!type) throw pybind11::type_error("The array holds a type that the core does not read.");
    return {unchecked.data(), *type, unchecked.shape(), unchecked.strides(), unchecked.device()};
  }
};

/// From DLPack's code for a kind of number, and its size.
inline std::optional<ElementType> type_of(std::uint8_t code, Index bits) {
  static const std::map<std::pair<std::uint8_t, Index>, ElementType> kTypes{
      {{dlpack::kFloat, 32}, ElementType::float32},   {{dlpack::kFloat, 16}, ElementType::float16},
      {{dlpack::kUnsigned, 8}, ElementType::uint8},   {{dlpack::kUnsigned, 16}, ElementType::uint16},
      {{dlpack::kUnsigned, 32}, ElementType::uint32}, {{dlpack::kInt, 16}, ElementType::int16},
      {{dlpack::kInt, 32}, ElementType::int32}};
  const auto found = kTypes.find({code, bits});
  return found == kTypes.end() ? std::nullopt : std::optional(found->second);
}

inline std::optional<ElementType> type_of(const pybind11::buffer_info& buffer) {
  const std::string letter = buffer.format.substr(buffer.format.starts_with('<') ? 1 : 0);
  for (const auto& [letters, code] : {std::pair<std::string, std::uint8_t>{"ef", dlpack::kFloat},
                                      {"BHIL", dlpack::kUnsigned},
                                      {"hil", dlpack::kInt}}) {
    if (letter.size() == 1 && letters.find(letter) != std::string::npos) return type_of(code, 8 * buffer.itemsize);
  }
  return std::nullopt;
}

inline Borrowed borrow_buffer(const pybind11::buffer& buffer) {
  auto info = std::make_shared<pybind11::buffer_info>(buffer.request());
  Shape strides(info->strides.begin(), info->strides.end());
  for (Index& stride : strides) stride /= std::max<Index>(info->itemsize, 1);
  return {.owner = info,
          .unchecked = {static_cast<float*>(info->ptr), {info->shape.begin(), info->shape.end()}, std::move(strides)},
          .type = type_of(*info),
          .is_read_only = info->readonly};
}

inline Device device_of(const dlpack::Tensor& tensor) {
  switch (tensor.device_type) {
    case dlpack::kCpu:
    case dlpack::kCudaHost:
      return Device::cpu();
    case dlpack::kCuda:
      return Device::cuda(tensor.device_id);
    case dlpack::kCudaManaged:  // Its device_id means nothing.
      return Device::cuda();
    default:
      throw pybind11::buffer_error(
          detail::text("its device type is ", tensor.device_type, ", not host or CUDA memory"));
  }
}

inline OutputView view_of(const dlpack::Tensor& tensor) {
  auto* const data = reinterpret_cast<float*>(static_cast<char*>(tensor.data) + tensor.byte_offset);
  Shape shape(tensor.shape, tensor.shape + tensor.ndim);
  if (tensor.strides == nullptr) return {data, std::move(shape), device_of(tensor)};
  Shape strides(tensor.strides, tensor.strides + tensor.ndim);
  // Going through bytes restores a negative stride that its producer divided as an unsigned number.
  const Index bytes = std::max(tensor.type_bits / 8, 1);
  for (Index& stride : strides) stride = static_cast<Index>(static_cast<std::uint64_t>(stride) * bytes) / bytes;
  return {data, std::move(shape), std::move(strides), device_of(tensor)};
}

/// Takes over the tensor of a capsule, which then no longer frees it. Null if the capsule holds something else.
template <class Managed>
std::shared_ptr<Managed> consume(pybind11::handle capsule) {
  if (PyCapsule_IsValid(capsule.ptr(), Managed::kName) == 0) return nullptr;
  auto* const managed = static_cast<Managed*>(PyCapsule_GetPointer(capsule.ptr(), Managed::kName));
  PyCapsule_SetName(capsule.ptr(), Managed::kUsedName);
  return {managed, [](Managed* done) {
            const pybind11::error_scope pending;  // A deleter may run Python code.
            if (done->deleter != nullptr) done->deleter(done);
          }};
}

inline Borrowed borrow_tensor(std::shared_ptr<void> owner, const dlpack::Tensor& tensor, std::uint64_t flags) {
  return {.owner = std::move(owner),
          .unchecked = view_of(tensor),
          .type = tensor.type_lanes == 1 ? type_of(tensor.type_code, tensor.type_bits) : std::nullopt,
          .is_complex = tensor.type_code == dlpack::kComplex,
          .is_read_only = (flags & dlpack::kReadOnly) != 0,
          .is_copy = (flags & dlpack::kCopied) != 0};
}

inline Borrowed borrow_capsule(pybind11::handle capsule) {
  if (const auto legacy = consume<dlpack::Legacy>(capsule)) return borrow_tensor(legacy, legacy->tensor, 0);
  const auto versioned = consume<dlpack::Versioned>(capsule);
  if (!versioned) throw pybind11::buffer_error("its __dlpack__ returned no unused DLPack capsule");
  if (versioned->major != dlpack::kMajorVersion) {
    throw pybind11::buffer_error(
        detail::text("it uses DLPack ", versioned->major, ".", versioned->minor, ", but Raysum reads 1.x and older"));
  }
  return borrow_tensor(versioned, versioned->tensor, versioned->flags);
}

}  // namespace raysum::python
