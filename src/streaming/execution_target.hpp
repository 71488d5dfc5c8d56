// Runs a projection on the caller's arrays: whole or in tiles, on one device or several.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "src/streaming/tile_planner.hpp"

namespace raysum::detail {

/// The devices that run a call, and what it may use of them.
struct ExecutionTarget {
  std::span<Backend* const> backends;
  bool is_gpu = false;
  bool stages_input = false;  ///< Whether that array lies on the host while the work is on GPUs.
  bool stages_output = false;
  const Stream* stream = nullptr;  ///< As in `Backend::begin`.
  Index limit = kNoLimit;          ///< The caller's `memory_limit`, in bytes for each device.
  int backends_per_device = 1;     ///< More than 1 if the caller has listed a device repeatedly.
  std::function<void()> poll{};

  /// What each back end may use now, for a call on arrays of that many bytes.
  [[nodiscard]] Index usable_bytes(Index array_bytes) const;

  [[nodiscard]] TilePlanner planner(const Mapping& mapping, Index members) const;

  /// Throws for a call that needs `least` bytes for each back end and has only `usable`.
  [[noreturn]] void refuse_memory(Index usable, Index least) const;

  /// Refuses now what `apply` would refuse for any of these. `enough` is a limit that the caller knows to suffice.
  void require_room(const std::vector<Mapping>& mappings, Index members, Index array_bytes,
                    Index enough = kNoLimit) const;

  /// Runs the projection. If an array lies on the host, the result is complete on return.
  void apply(const Mapping& mapping, const Input& input, const Output& output, bool accumulate) const;

  /// `apply` for one mapping, as a function. This object must outlive it.
  [[nodiscard]] Apply prepare(const Mapping& mapping) const {
    return [this, mapping](const Input& input, const Output& output, bool accumulate) {
      apply(mapping, input, output, accumulate);
    };
  }
};

}  // namespace raysum::detail
