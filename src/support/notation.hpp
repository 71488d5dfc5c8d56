// Shapes and indices for messages, in the `Notation` of the caller's language.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "raysum/notation.hpp"
#include "src/support/message.hpp"

namespace raysum::detail {

/// Anything with an entry for each axis, given in the order of C++: "(3, 4, 5)", or in MATLAB "[5 4 3]".
template <class T>
std::string shape_text(std::vector<T> axes) {
  if (notation.lists_innermost_first) std::ranges::reverse(axes);
  return list_text(axes, notation.shape);
}

/// The same for the names of the axes: "(rows, cols)", or in MATLAB "[cols rows]".
inline std::string axes_text(std::initializer_list<const char*> names) { return shape_text<const char*>(names); }

/// The number by which the caller knows an element, such as a view.
inline Index shown_index(Index index) { return index + notation.first_index; }

/// The indices of an array's element: "(0, 1, 2)", or in MATLAB "(3, 2, 1)".
inline std::string position_text(Shape indices) {
  if (notation.lists_innermost_first) std::ranges::reverse(indices);
  for (Index& index : indices) index = shown_index(index);
  return tuple_text(indices);
}

}  // namespace raysum::detail
