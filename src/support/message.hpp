// Building error messages.
#pragma once

#include <locale>
#include <sstream>
#include <string>
#include <vector>

#include "raysum/error.hpp"
#include "raysum/notation.hpp"
#include "raysum/types.hpp"

namespace raysum::detail {

template <class... Parts>
std::string text(const Parts&... parts) {
  std::ostringstream out;
  out.imbue(std::locale::classic());
  (out << ... << parts);
  return out.str();
}

template <class T>
std::string list_text(const std::vector<T>& values, Punctuation marks) {
  std::string out = marks.open;
  for (std::size_t k = 0; k < values.size(); ++k) out += text(k > 0 ? marks.separator : "", values[k]);
  return out + marks.close;
}

/// "(1, 2, 3)" in every language. Shapes and indices differ among those: see src/support/notation.hpp.
template <class T>
std::string tuple_text(const std::vector<T>& values) {
  return list_text(values, {"(", ", ", ")"});
}

inline std::string tuple_text(Vec3 v) { return tuple_text(std::vector{v.x, v.y, v.z}); }

/// Refuses a call. Say what came, what was expected and the likely cause.
template <class... Parts>
[[noreturn]] void refuse(const Parts&... parts) {
  throw Error(ErrorKind::invalid_argument, text(parts...));
}

/// Refuses a call with a message whose subject is one argument: `refuse_argument("cutoff", "is ", 2, ", but ...")`.
/// The error carries the name, so that the command line can show its flag instead.
template <class... Parts>
[[noreturn]] void refuse_argument(const std::string& name, const Parts&... complaint) {
  throw Error(ErrorKind::invalid_argument, name, text(complaint...));
}

}  // namespace raysum::detail
