// Messages in MATLAB's terms: sizes with the innermost axis first, and indices from 1.
#pragma once

#include <string>

#include "raysum/error.hpp"
#include "raysum/notation.hpp"

namespace raysum::matlab {

/// For the messages of the core.
inline constexpr detail::Notation kNotation{.lists_innermost_first = true, .first_index = 1, .shape = {"[", " ", "]"}};

[[noreturn]] inline void refuse(const std::string& message) { throw Error(ErrorKind::invalid_argument, message); }

/// "[5 4 3]" for the C++ shape (3, 4, 5).
inline std::string size_text(const Shape& shape) {
  std::string text;
  for (const Index length : shape) text.insert(0, " " + std::to_string(length));
  return "[" + text.substr(text.empty() ? 0 : 1) + "]";
}

}  // namespace raysum::matlab
