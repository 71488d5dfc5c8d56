#include "src/streaming/pausing.hpp"

#include <algorithm>
#include <cmath>
#include <map>

namespace raysum::detail {

Apply with_pauses(WorkQueue& queue, const Mapping& mapping, double updates_at_once) {
  return [&queue, mapping, updates_at_once, parts_by_count = std::map<Index, std::vector<Mapping>>()](
             const Input& input, const Output& output, bool accumulate) mutable {
    const Index members = output.shape[0];
    const double load = mapping.updates(members) / updates_at_once;
    const auto count = static_cast<Index>(std::clamp<double>(std::ceil(load), 1, mapping.geometry->views()));
    std::vector<Mapping>& parts = parts_by_count[count];  // kept, and with them their plans
    for (Index index = 0; index < count; ++index) {
      const Region pixels = Region::all(mapping.projections(members)).part(1, index, count);
      if (std::ssize(parts) == index) parts.push_back(mapping.piece(Region::all(mapping.volume(members)), pixels));
      if (mapping.is_back()) {
        apply_mapping(queue, parts[index], pixels.of(input), output, accumulate || index > 0, nullptr);
      } else {
        apply_mapping(queue, parts[index], input, pixels.of(output), accumulate, nullptr);
      }
      if (load > 0.1) queue.pause();
    }
  };
}

}  // namespace raysum::detail
