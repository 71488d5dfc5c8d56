#include <algorithm>
#include <cstring>

#include "cuda/support/plan_parts.hpp"
#include "cuda/support/table.hpp"

namespace raysum::detail::gpu {

void write_table(Dispatcher& dispatcher, std::span<const std::byte> table, std::byte* to) {
  TableArguments piece{};
  for (std::size_t done = 0; done < table.size(); done += sizeof(piece.words)) {
    const std::size_t bytes = std::min(table.size() - done, sizeof(piece.words));
    piece.to = reinterpret_cast<unsigned*>(to + done);
    piece.count = static_cast<int>(bytes / 4);
    std::memcpy(piece.words, table.data() + done, bytes);
    dispatcher.launch(0, table_kernel(), launch_shape(ceil_div(piece.count, kTableThreads), kTableThreads, 0), piece);
  }
}

}  // namespace raysum::detail::gpu
