// For the bindings: how messages write shapes and indices. Points and directions are the same in every language.
#pragma once

#include "raysum/types.hpp"

namespace raysum::detail {

struct Punctuation {
  const char *open, *separator, *close;
};

/// The defaults are those of C++ and Python.
struct Notation {
  bool lists_innermost_first = false;
  Index first_index = 0;
  Punctuation shape{"(", ", ", ")"};
};

/// A binding that links its own copy of the core, as MATLAB's does, may set this while no other thread is in a call.
inline constinit Notation notation;

}  // namespace raysum::detail
