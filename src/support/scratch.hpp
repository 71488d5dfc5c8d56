#pragma once

#include <cstddef>
#include <memory>
#include <string>

#include "raysum/types.hpp"

namespace raysum::detail {

/// Refuses what is not a folder that can be written.
void check_scratch(const std::string& folder);

/// Floats in a mapped file without a name, so that nothing is left in the folder however the process ends.
class ScratchArray {
 public:
  /// Claims the disk space at once: a full disk would otherwise end the process at some later write.
  ScratchArray(const std::string& folder, Index count);

  [[nodiscard]] float* data() const { return memory_.get(); }

 private:
  struct Unmap {
    std::size_t bytes;
    void operator()(float* memory) const;
  };

  std::unique_ptr<float, Unmap> memory_;
};

}  // namespace raysum::detail
