// Checks of arrays and options that every entry point shares. Each throws `ErrorKind::invalid_argument`.
#pragma once

#include <span>

#include "raysum/projector.hpp"
#include "src/support/strided.hpp"

namespace raysum::detail {

/// The memory of an array of any rank, with no axis of length 0, and its name in messages. Holds no copies.
struct NamedArray {
  const char* name;
  const void* data;
  std::span<const Index> shape;
  std::span<const Index> strides;
  Index element_bytes = sizeof(float);
};

template <class T>
NamedArray named(const char* name, const Strided<T>& array) {
  return {name, array.data, array.shape, array.stride};
}

template <class T>
NamedArray named(const char* name, const ArrayView<T>& view) {
  return {name, view.data(), view.shape(), view.strides()};
}

/// Refuses null or misaligned data, and sizes or strides that overflow. The two checks below rely on this one.
void check_memory(const NamedArray& array);

/// Refuses an output in which two indices share an element.
void check_writable(const NamedArray& output);

/// Refuses arrays that share an element. Arrays that only interleave, as in one pitched allocation, pass.
void check_disjoint(const NamedArray& input, const NamedArray& output);

/// Refuses what `lower` does not look at: all but the supersampling.
void check_options(const ProjectorOptions& options);

}  // namespace raysum::detail
