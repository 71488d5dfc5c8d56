#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "src/backend/backend.hpp"

namespace raysum::detail {

/// The back ends of one projector and its subsets, one per device, and the choice among them. Safe to use from several
/// threads. Choosing the CPU takes no lock, since a forked child could inherit that lock while it is held.
class Backends {
 public:
  /// Throws where the options name a CUDA device that cannot be used.
  explicit Backends(const ProjectorOptions& options);
  Backends(const Backends&) = delete;
  Backends& operator=(const Backends&) = delete;
  ~Backends() { delete why_no_gpu_.load(); }

  /// The back ends for a call on host arrays: one for each listed device. The result is valid as long as this object.
  std::span<Backend* const> for_host_arrays();

  /// The one back end for a call whose device arrays lie on this GPU.
  std::span<Backend* const> for_gpu(int index);

  [[nodiscard]] const ProjectorOptions& options() const { return options_; }
  [[nodiscard]] Backend& cpu() const { return *cpu_; }

  [[nodiscard]] bool is_cpu(const Backend& backend) const { return &backend == cpu_; }

  /// The CUDA back ends made so far.
  std::vector<Backend*> made_for_gpus();

  /// Names the devices and kernels that serve host arrays, and the reason if no GPU could be used.
  std::string describe(const Geometry& geometry);

 private:
  Backend* own(std::unique_ptr<Backend> backend);

  ProjectorOptions options_;
  std::vector<std::unique_ptr<Backend>> owned_;  ///< The CPU's comes first.
  Backend* cpu_;
  std::vector<Backend*> listed_;                          ///< A GPU that is named again has another back end.
  std::atomic<const std::string*> why_no_gpu_ = nullptr;  ///< Owned. Set once, so that results repeat.
  std::mutex mutex_;                                      ///< Guards `cuda_` and `owned_`, which only grow.
  std::map<int, Backend*> cuda_;
};

}  // namespace raysum::detail
