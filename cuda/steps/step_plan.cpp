// A step of a solver, on one stream.
#include "cuda/steps/step_plan.hpp"

#include "cuda/steps/kernels.hpp"
#include "cuda/support/plan_parts.hpp"

namespace raysum::detail::gpu {
namespace {

class StepPlan final : public PlanWithTable {
 public:
  StepPlan(const VectorStep& step, std::span<const Factors> factors, Sums* sums)
      : step_(step), factors_(factors), sums_(sums) {}

  [[nodiscard]] Needs needs(Index /*batch*/) const override { return {}; }

  void enqueue(Dispatcher& dispatcher, const Operands& /*operands*/) const override {
    static const std::vector<KernelInfo> kKernels = all_step_kernels();
    std::visit(
        [&]<class Step>(const Step& step) {
          const Index members = step.over.shape[0];
          StepArguments<Step> arguments{step, {}, 0, step_blocks(step_), sums_};
          for (Index& first = arguments.first_member; first < members; first += kStepMembers) {
            const Index count = std::min<Index>(kStepMembers, members - first);
            for (Index k = 0; k < count; ++k) arguments.factors[k] = factors_of(factors_, first + k);
            dispatcher.launch(0, Kernel<StepArguments<Step>>{kKernels[step_.index()]},
                              launch_shape(count * arguments.blocks, 32 * kStepWarps, kStepSharedBytes), arguments);
          }
        },
        step_);
  }

 private:
  const VectorStep& step_;
  std::span<const Factors> factors_;
  Sums* sums_;
};

}  // namespace

int step_blocks(const VectorStep& step) {
  const Input over = domain_of(step);
  // For a whole batch: several rounds of any GPU, and few sums for the host to add.
  const Index most = ceil_div(kMostPartialSums, std::min<Index>(over.shape[0], kStepMembers));
  return static_cast<int>(std::min(ceil_div<Index>(over.shape[1] * over.shape[2], kStepWarps), most));
}

std::unique_ptr<Plan> make_step_plan(const VectorStep& step, std::span<const Factors> factors, Sums* sums) {
  return std::make_unique<StepPlan>(step, factors, sums);
}

}  // namespace raysum::detail::gpu
