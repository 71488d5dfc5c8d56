// Where C++ ends and the interpreter begins. No exception leaves `mexFunction` unless the interpreter threw it.
#pragma once

#include <mex.h>

#include <exception>
#include <span>
#include <string>
#include <vector>

namespace raysum::matlab {

/// Does what `inputs` ask. The interpreter frees the arrays that are not returned, also after an error.
std::vector<mxArray*> run(std::span<const mxArray* const> inputs);

/// What the interpreter threw through one of our calls to it, such as Ctrl-C. It is thrown again at the boundary.
struct InterpreterException {
  std::exception_ptr cause;
};

template <class Call>
auto in_interpreter(Call call) {
  try {
    return call();
  } catch (...) {
    throw InterpreterException{std::current_exception()};
  }
}

}  // namespace raysum::matlab
