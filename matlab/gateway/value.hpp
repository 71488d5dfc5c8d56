// Reading the arguments of a call. Each reader refuses a value that cannot be meant, and names it.
#pragma once

#include <mex.h>

#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "raysum/device.hpp"
#include "raysum/types.hpp"

namespace raysum::matlab {

/// An array of the interpreter, which is never written.
class Value {
 public:
  Value(const mxArray* array, std::string name) : array_(array), name_(std::move(name)) {}

  [[nodiscard]] const mxArray* array() const { return array_; }
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] bool is_empty() const;  ///< Whether it is `[]`, which stands for a default.

  /// Its size, outermost axis first, without the trailing ones that MATLAB drops at will.
  [[nodiscard]] Shape shape() const;

  [[noreturn]] void refuse(const std::string& expected) const;
  void require_real(const std::string& expected) const;  ///< Refuses all but full numeric or logical arrays.

  /// The elements of any real array, as `float` or `double`.
  template <class T>
  [[nodiscard]] std::vector<T> elements() const;

  [[nodiscard]] double number() const;
  [[nodiscard]] int count() const;  ///< A positive integer.
  [[nodiscard]] Index bytes() const;
  [[nodiscard]] bool flag() const;
  [[nodiscard]] std::string text() const;
  [[nodiscard]] std::size_t choice(std::initializer_list<const char*> names) const;
  [[nodiscard]] Device device(const std::string& expected) const;

  [[nodiscard]] std::vector<double> numbers() const;  ///< A row or a column.
  [[nodiscard]] std::vector<Index> integers() const;
  [[nodiscard]] std::vector<std::vector<double>> columns() const;  ///< A single row counts as a column.

  /// Reads a matrix with one vector in each row, or a single vector given as a column.
  [[nodiscard]] std::vector<Vec3> vectors(int ndim) const;

  /// Reads a logical mask, or indices from 1 to `count`, and returns indices that count from 0.
  [[nodiscard]] std::vector<Index> indices(Index count) const;

  /// Requires the struct that stands for an object of this class.
  void require_object(const std::string& class_name) const;
  [[nodiscard]] Value field(const char* name) const;
  [[nodiscard]] std::vector<const mxArray*> cells() const;

 private:
  const mxArray* array_;
  std::string name_;
};

/// Positional arguments, followed by pairs of a name and a value.
class Arguments {
 public:
  explicit Arguments(std::span<const mxArray* const> arrays) : rest_(arrays) {}

  Value next(const char* name);

  /// The same, unless it is `[]` or the options begin there.
  std::optional<Value> next_if_given(const char* name);

  /// The value of a named option, unless it is absent or `[]`. If the name is repeated, the last value counts.
  std::optional<Value> option(const char* name);
  Value required(const char* name);

  /// Refuses the names that nobody has asked for.
  void finish() const;

 private:
  [[nodiscard]] std::string name_at(std::size_t place) const;

  std::span<const mxArray* const> rest_;
  std::vector<std::string> known_;
};

/// MATLAB lists the axes of the same memory the other way round.
template <class T>
std::vector<T> flipped(const std::vector<T>& list) {
  return {list.rbegin(), list.rend()};
}

}  // namespace raysum::matlab
