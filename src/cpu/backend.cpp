// The CPU back end: the choice of kernels. It holds nothing that changes, so calls need no lock.
#include "src/backend/backend.hpp"

#include <cmath>
#include <optional>

#include "src/cpu/buffer.hpp"
#include "src/cpu/direct/row_norms.hpp"
#include "src/cpu/direct/spreading.hpp"
#include "src/cpu/filter.hpp"
#include "src/cpu/general/general.hpp"
#include "src/cpu/slice_sharing/slice_groups.hpp"
#include "src/cpu/slice_sharing/slice_sharing.hpp"
#include "src/cpu/upright/sheets.hpp"
#include "src/cpu/vector_step.hpp"
#include "src/cpu/view_sums.hpp"
#include "src/support/host_memory.hpp"
#include "src/support/message.hpp"

namespace raysum::detail {
namespace cpu {
namespace {

// Sets each element to `value(a, b, c, d)`.
template <class Value>
void assign(const Machine& machine, const Output& array, Value value) {
  machine.for_each(array.shape[0] * array.shape[1], static_cast<double>(array.size()) / 4, [&](Index plane) {
    const Index a = plane / array.shape[1];
    const Index b = plane % array.shape[1];
    for (Index c = 0; c < array.shape[2]; ++c) {
      for (Index d = 0; d < array.shape[3]; ++d) array(a, b, c, d) = value(a, b, c, d);
    }
  });
}

std::optional<SliceStack> usable_stack(const Geometry& geometry, Operation operation) {
  std::optional<SliceStack> stack = as_slice_stack(geometry, operation);
  if (stack && !can_pack(*stack)) stack.reset();
  return stack;
}

const char* family_of(const Geometry& geometry) {
  if (usable_stack(geometry, Operation::forward)) return "slice-sharing";
  if (!sheet_axis(geometry)) return "general";
  return geometry.planar ? "fan" : "upright cone";
}

class CpuJob final : public Job {
 public:
  explicit CpuJob(Machine machine) : machine_(machine) {}

  void set_limit(Index /*bytes*/) override {}  // the kernels' buffers follow the size of a piece

  float* allocate(Index count) override { return count == 0 ? nullptr : buffers_.emplace_back(count).data(); }

  void upload(const Input& host, float* to) override { assign(machine_, contiguous(to, host.shape), host); }

  void download(const float* from, const Output& host) override {
    assign(machine_, host, contiguous(from, host.shape));
  }

  std::function<void()> upload_later(const Input& host, float* to) override {
    return [this, host, to] { upload(host, to); };
  }

  std::function<void()> download_later(const float* from, const Output& host) override {
    return [this, from, host] { download(from, host); };
  }

  void apply(const SharedGeometry& shared, Operation operation, const Input& input, const Output& output,
             bool accumulate) override {
    const Geometry geometry = geometry_for(operation, *shared);
    const std::optional<SliceStack> stack = usable_stack(geometry, operation);
    if (!accumulate) assign(machine_, output, [](auto... /*index*/) { return 0.F; });
    if (operation == Operation::spreading) {
      spread(machine_, geometry, input, output);
    } else if (operation == Operation::squared_row_norms) {
      stack ? squared_row_norms(machine_, *stack, output) : squared_row_norms(machine_, geometry, output);
    } else if (stack) {
      operation == Operation::forward ? forward_project(machine_, *stack, input, output)
                                      : back_project(machine_, *stack, input, output);
    } else if (const std::optional<int> up = sheet_axis(geometry)) {
      project_sheets(machine_, geometry, *up, operation, input, output);
    } else if (operation == Operation::interpolating) {
      interpolate_views(machine_, geometry, input, output);
    } else {
      trace_rays(machine_, geometry, operation, input, output);
    }
  }

  void filter_rows(const SharedRowFilter& filter, const Input& input, const Output& output) override {
    cpu::filter_rows(machine_, *filter, input, output);
  }

  std::vector<Sums> run(const VectorStep& step, const std::vector<Factors>& factors) override {
    return run_step(machine_, step, factors);
  }

  std::vector<ViewSums> sum_views(const Geometry& geometry, double tolerance, const Input& volume,
                                  const Input& projections) override {
    return cpu::sum_views(machine_, geometry, tolerance, volume, projections);
  }

  void set_poll(std::function<void()> poll) override {
    machine_.interruption = &interruption_.emplace(std::move(poll));
  }
  void pause() override { machine_.checkpoint(); }
  [[nodiscard]] double updates_at_once(const Geometry& /*geometry*/) const override { return INFINITY; }
  [[nodiscard]] Index memory_bytes() const override { return host_memory_bytes(); }

  void finish(bool /*wait*/) override {}  // every step is complete on return

 private:
  Machine machine_;
  std::vector<Buffer> buffers_;
  std::optional<Interruption> interruption_;
};

class CpuBackend final : public Backend {
 public:
  explicit CpuBackend(int threads) : machine_{chosen_instruction_set(), threads} {}

  std::unique_ptr<Job> begin(const Stream* /*stream*/) override { return std::make_unique<CpuJob>(machine_); }

  void synchronize() override {}

  // The rest is for the caller's arrays.
  [[nodiscard]] Index spare_bytes() const override { return host_memory_bytes() / 4; }

  [[nodiscard]] Traits traits(const Geometry& geometry, Operation /*operation*/,
                              const RowFilter* /*filter*/) const override {
    const bool shares = usable_stack(geometry, Operation::forward).has_value();
    return {.updates_per_second = (shares ? 8e9 : 7e8) * machine_.most_threads(), .run = shares ? 64 : 32};
  }

  [[nodiscard]] Index workspace_bytes() const override { return 0; }

  [[nodiscard]] std::string describe(const Geometry& geometry) const override {
    const int threads = machine_.most_threads();
    return text("cpu (", name_of(machine_.instructions), ", ", threads, threads == 1 ? " thread" : " threads", "), ",
                family_of(geometry), " kernels");
  }

 private:
  Machine machine_;
};

}  // namespace
}  // namespace cpu

std::unique_ptr<Backend> make_cpu_backend(const ProjectorOptions& options) {
  return std::make_unique<cpu::CpuBackend>(options.threads);
}

}  // namespace raysum::detail
