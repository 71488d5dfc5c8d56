#pragma once

#include "cuda/support/kernel.hpp"

namespace raysum::detail::gpu {

inline constexpr int kTableThreads = 256;
inline constexpr int kTableWords = 4096;

struct TableArguments {
  unsigned* to;
  int count;
  unsigned words[kTableWords];
};

Kernel<TableArguments> table_kernel();

}  // namespace raysum::detail::gpu
