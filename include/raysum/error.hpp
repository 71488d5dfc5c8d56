#pragma once

#include <cstddef>
#include <stdexcept>
#include <string>
#include <string_view>

#include "raysum/types.hpp"

namespace raysum {

enum class ErrorKind {
  invalid_argument,    ///< The call cannot be meant. Nothing was written.
  out_of_memory,       ///< Host or device memory is exhausted. A later call may succeed.
  device_unavailable,  ///< No driver, no such device, or a build without CUDA.
  device_failure,      ///< A CUDA call failed. A later call may succeed.
  restart_required,    ///< A fault has poisoned the CUDA context of this process.
};

/// What every function outside `raysum::cuda` throws.
class RAYSUM_API Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}

  /// An error whose message is the name of an argument, a space and a complaint: "cutoff", "is 2, but must be ...".
  Error(ErrorKind kind, const std::string& argument, const std::string& complaint)
      : std::runtime_error(argument + " " + complaint), kind_(kind), argument_length_(argument.size()) {}

  [[nodiscard]] ErrorKind kind() const noexcept { return kind_; }

  /// The name of the argument at fault, with which `what()` then starts. It is empty if there is no single one.
  [[nodiscard]] std::string_view argument() const noexcept { return {what(), argument_length_}; }

  /// What the message says after the name of the argument, or else all of it.
  [[nodiscard]] const char* complaint() const noexcept {
    return argument_length_ == 0 ? what() : what() + argument_length_ + 1;
  }

 private:
  ErrorKind kind_;
  std::size_t argument_length_ = 0;
};

}  // namespace raysum
