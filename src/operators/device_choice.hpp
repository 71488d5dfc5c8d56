#pragma once

#include <optional>

#include "src/operators/backends.hpp"
#include "src/streaming/execution_target.hpp"

namespace raysum::detail {

/// Chooses where a call runs, from where its arrays lie.
class DeviceChoice {
 public:
  /// `owner` is what messages say the options belong to.
  explicit DeviceChoice(const ProjectorOptions& options, const char* owner = "projector")
      : options_(options), owner_(owner) {}

  /// Returns whether the array lies on a GPU. Refuses one on another device than the projector's or the other arrays'.
  bool add(const char* name, Device stated, const Input& array);

  [[nodiscard]] bool has_gpu() const { return gpu_.has_value(); }
  [[nodiscard]] std::optional<int> gpu() const { return gpu_; }

  /// The devices that run the call. `stream` must outlive the result.
  [[nodiscard]] ExecutionTarget target(Backends& backends, const Stream& stream, bool input_on_host,
                                       bool output_on_host) const;

 private:
  const ProjectorOptions& options_;
  const char* owner_;
  std::optional<int> gpu_;
  const char* first_on_gpu_ = nullptr;
};

}  // namespace raysum::detail
