// Messages in MATLAB's terms: sizes with the innermost axis first, and indices from 1.
#pragma once

#include <string>

#include "raysum/error.hpp"
#include "raysum/types.hpp"

namespace raysum::matlab {

/// An error of the gateway itself, which needs no translation.
class Refusal : public Error {
  using Error::Error;
};

[[noreturn]] void refuse(const std::string& message);

/// "[5 4 3]" for the C++ shape (3, 4, 5).
std::string size_text(const Shape& shape);

/// Rewrites the shapes and indices in a message of the C++ library. Points and directions stay as they are.
std::string translated(std::string message);

}  // namespace raysum::matlab
