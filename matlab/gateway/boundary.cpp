#include "matlab/gateway/boundary.hpp"

#include <algorithm>
#include <array>
#include <cstdio>
#include <new>
#include <stdexcept>

#include "raysum/error.hpp"

namespace raysum::matlab {
namespace {

// It has no destructor, since raising an error may skip them.
struct Failure {
  const char* identifier = nullptr;
  std::array<char, 4096> message{};
};

Failure failure(const char* identifier, const char* message) {
  Failure result{identifier};
  std::snprintf(result.message.data(), result.message.size(), "%s", message);
  return result;
}

const char* identifier_of(ErrorKind kind) {
  switch (kind) {
    case ErrorKind::invalid_argument:
      return "raysum:invalidArgument";
    case ErrorKind::out_of_memory:
      return "raysum:outOfMemory";
    case ErrorKind::device_unavailable:
      return "raysum:deviceUnavailable";
    case ErrorKind::device_failure:
      return "raysum:deviceFailure";
    case ErrorKind::restart_required:
      break;
  }
  return "raysum:restartRequired";
}

Failure attempt(std::span<mxArray*> outputs, std::size_t wanted, std::span<const mxArray* const> inputs) {
  try {
    const std::vector<mxArray*> results = run(inputs);
    if (wanted > results.size()) return failure("raysum:invalidArgument", "The call asks for too many outputs.");
    std::copy_n(results.begin(), std::min(results.size(), outputs.size()), outputs.begin());
    return {};
  } catch (const InterpreterException& exception) {
    std::rethrow_exception(exception.cause);
  } catch (const Error& error) {
    return failure(identifier_of(error.kind()), error.what());
  } catch (const std::bad_alloc&) {
    return failure("raysum:outOfMemory", "The host's memory is exhausted.");
  } catch (const std::exception& error) {
    return failure("raysum:internal", error.what());
  } catch (...) {
    return failure("raysum:internal", "An exception of an unknown type was thrown.");
  }
}

}  // namespace
}  // namespace raysum::matlab

extern "C" RAYSUM_API void mexFunction(int nlhs, mxArray* plhs[], int nrhs, const mxArray* prhs[]) {
  // There is always room for one output, which becomes `ans`.
  const auto failure = raysum::matlab::attempt({plhs, static_cast<std::size_t>(std::max(nlhs, 1))}, nlhs,
                                               {prhs, static_cast<std::size_t>(nrhs)});
  if (failure.identifier != nullptr) mexErrMsgIdAndTxt(failure.identifier, "%s", failure.message.data());
}
