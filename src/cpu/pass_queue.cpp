// Passes on the CPU. Threads share a call's tasks, so that a task's arrays stay in one core's cache from pass to pass.
#include "src/backend/pass_queue.hpp"

#include <algorithm>
#include <atomic>
#include <optional>
#include <vector>

#include "src/cpu/buffer.hpp"
#include "src/cpu/machine.hpp"

namespace raysum::detail {
namespace cpu {
namespace {

constexpr Index kPassTaskFloats = Index{1} << 18;
constexpr Index kPassPartElements = Index{1} << 15;

// Rows count (i, j) together.
template <class One>
void run_pass_rows(const One& shared, Extent extent, Index first, Index end) {
  const One pass = shared;  // No store can change a local copy.
  for (Index row = first; row < end; ++row) {
    const Index i = row / extent.j;
    const Index j = row % extent.j;
#pragma omp simd
    for (Index k = 0; k < extent.k; ++k) pass(i, j, k);
  }
}

class CpuPassQueue final : public PassQueue {
 public:
  explicit CpuPassQueue(Machine machine, const std::function<void()>& poll = {}) : machine_(machine) {
    if (poll) machine_.interruption = &interruption_.emplace(poll);
  }

  // The n-th array of a task takes the memory of the n-th of the task before, which spares page faults.
  float* allocate(Index count) override {
    if (used_ == arrays_.size()) arrays_.emplace_back(count, Buffer(count));
    auto& [size, buffer] = arrays_[used_++];
    if (size < count) buffer = Buffer(size = count);
    return buffer.data();
  }

  void upload(const float* host, float* to, Index count) override { std::copy_n(host, count, to); }
  void download(const float* from, float* host, Index count) override { std::copy_n(from, count, host); }

  void run(Extent extent, const Pass& pass) override {
    if (extent.size() == 0) return;
    const Index rows = extent.i * extent.j;
    const Index part_rows = ceil_div(kPassPartElements, extent.k);
    machine_.for_each(ceil_div(rows, part_rows), static_cast<double>(extent.size()), [&](Index part) {
      const Index first = part * part_rows;
      const Index end = lesser(first + part_rows, rows);
      std::visit(
          [&](const auto& one) {
            vectorised(machine_.instructions, [&](auto /*width*/) { run_pass_rows(one, extent, first, end); });
          },
          pass);
    });
  }

  void share(Index count, double elements, const Task& task) override {
    const Index workers = std::min<Index>(machine_.threads_for(elements), count);
    Machine of_worker = machine_;
    of_worker.threads = static_cast<int>(machine_.threads_for(elements) / std::max<Index>(workers, 1));
    std::atomic<Index> next = 0;
    machine_.for_each(workers, elements, [&](Index /*worker*/) {
      CpuPassQueue own(of_worker);
      for (Index index = next++; index < count; index = next++, own.used_ = 0) task(own, index);
    });
  }

  [[nodiscard]] Index task_floats() const override { return kPassTaskFloats; }
  [[nodiscard]] Stream stream() const override { return nullptr; }

  // Every pass is complete on return.
  void synchronize() override {}
  void finish() override {}

 private:
  Machine machine_;
  std::optional<Interruption> interruption_;
  std::vector<std::pair<Index, Buffer>> arrays_;
  std::size_t used_ = 0;
};

}  // namespace
}  // namespace cpu

std::unique_ptr<PassQueue> make_cpu_pass_queue(const PrepareOptions& options) {
  return std::make_unique<cpu::CpuPassQueue>(cpu::Machine{cpu::chosen_instruction_set(), options.threads},
                                             options.poll);
}

}  // namespace raysum::detail
