// What the plans of all kernel families are made of.
#pragma once

#include <algorithm>
#include <type_traits>
#include <vector>

#include "cuda/support/plan.hpp"
#include "src/support/message.hpp"

namespace raysum::detail::gpu {

/// Every array in a table or a workspace starts at a multiple of 256 bytes.
inline Index aligned(Index bytes) { return ceil_div<Index>(bytes, 256) * 256; }

inline LaunchShape launch_shape(Index blocks, int threads, unsigned shared_bytes, Index members = 1) {
  if (blocks > 0x7FFFFFFF) refuse("The arrays are too large for one GPU: a launch would need ", blocks, " blocks.");
  return {static_cast<unsigned>(blocks), static_cast<unsigned>(threads), shared_bytes, static_cast<unsigned>(members)};
}

/// Part `index` of `whole`, cut into `parts` of nearly equal size.
inline Range part_of(Range whole, int index, int parts) {
  const auto edge = [&](Index i) { return whole.begin + static_cast<int>(i * whole.size() / parts); };
  return {edge(index), edge(index + 1)};
}

/// Cuts a batch into runs of as many members as fit a budget, but one at least.
class MemberRuns {
 public:
  MemberRuns(Index batch, Index member_bytes, Index budget)
      : count_(ceil_div(batch, greater<Index>(budget / member_bytes, 1))),
        members_(ceil_div(batch, count_)),
        member_bytes_(member_bytes) {}

  [[nodiscard]] Index count() const { return count_; }
  [[nodiscard]] Index members() const { return members_; }
  [[nodiscard]] Index first(Index run) const { return run * members_; }
  [[nodiscard]] Index bytes() const { return aligned(members_ * member_bytes_); }

  template <class T>
  [[nodiscard]] Strided<T> of(Strided<T> array, Index run) const {
    return array.members(first(run), lesser(members_, array.shape[0] - first(run)));
  }

 private:
  Index count_;
  Index members_;
  Index member_bytes_;
};

/// Where an array lies in a plan's table.
template <class T>
struct TableArray {
  Index offset = 0;

  [[nodiscard]] const T* in(const Operands& operands) const {
    return reinterpret_cast<const T*>(operands.table + offset);
  }
};

class PlanWithTable : public Plan {
 public:
  [[nodiscard]] std::span<const std::byte> table() const final { return bytes_; }

 protected:
  template <class T>
  TableArray<T> add_to_table(const std::vector<T>& values) {
    static_assert(std::is_trivially_copyable_v<T> && sizeof(T) % 4 == 0);
    return {add_to_table(std::as_bytes(std::span(values))).offset};
  }

  TableArray<std::byte> add_to_table(std::span<const std::byte> bytes) {
    const Index offset = aligned(std::ssize(bytes_));
    bytes_.resize(offset + bytes.size());
    std::ranges::copy(bytes, bytes_.begin() + offset);
    return {offset};
  }

 private:
  std::vector<std::byte> bytes_;
};

/// What comes next on `stream` waits for all that `leader` has been given so far.
inline void follow(Dispatcher& dispatcher, int stream, int leader, int event) {
  dispatcher.record(leader, event);
  dispatcher.wait(stream, event);
}

/// How many buffers `run_stages` takes turns with.
inline int stage_buffers(int streams, Index stages) { return streams > 1 && stages > 1 ? 2 : 1; }

/// Stream 0 runs `pack(stage, buffer)`, a stage ahead where it can, and then
/// every stream runs `project(stage, buffer, stream)` on its own part of the output.
template <class Pack, class Project>
void run_stages(Dispatcher& dispatcher, int streams, Index stages, Pack pack, Project project) {
  const int buffers = stage_buffers(streams, stages);
  const auto event = [](int buffer, int stream) { return buffer * kMaxStreams + stream; };
  const auto fill = [&](Index stage) {
    const auto buffer = static_cast<int>(stage % buffers);
    for (int stream = 1; stream < streams && stage >= buffers; ++stream) dispatcher.wait(0, event(buffer, stream));
    pack(stage, buffer);
    if (streams > 1) dispatcher.record(0, event(buffer, 0));
  };
  for (Index stage = 0, filled = 0; stage < stages; ++stage) {
    for (; filled < lesser(stage + buffers, stages); ++filled) fill(filled);
    const auto buffer = static_cast<int>(stage % buffers);
    for (int stream = 0; stream < streams; ++stream) {
      if (stream > 0) dispatcher.wait(stream, event(buffer, 0));
      project(stage, buffer, stream);
      if (stream > 0 && stage + buffers < stages) dispatcher.record(stream, event(buffer, stream));
    }
  }
}

}  // namespace raysum::detail::gpu
