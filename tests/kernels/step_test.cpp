// The solvers' steps on the GPU's schedule against the CPU's. The solvers' own tests check the formulas.
#include "cuda/steps/step_plan.hpp"
#include "src/cpu/vector_step.hpp"
#include "tests/kernels/kernel_fixture.hpp"
#include "tests/kernels/machine.hpp"

namespace raysum::testing {
namespace {

using namespace detail;

constexpr int kArrays = 8;

// One of each kind, on arrays that follow each other from `data` on.
std::vector<VectorStep> steps_on(float* data, const Index (&shape)[4]) {
  Output a[kArrays];
  for (int k = 0; k < kArrays; ++k) a[k] = contiguous(data + k * contiguous(data, shape).size(), shape);
  Output shared = a[7];
  shared.shape[0] = 1;
  const Data measured{a[1], shared};
  const Constraints constraints{shared, 0.6F, a[6]};
  const Flux flux{{a[2], {}, a[3]}, {0.5, 0, 2}};
  return {Combine{a[0], a[1], a[0], shared},
          WherePositive{a[0], a[1]},
          AtLeast{a[0], a[1]},
          Products{a[0].read_only(), a[0], a[1], shared},
          Roots{a[0].read_only(), a[0], shared},
          CountOutside{a[0].read_only(), a[0], 0.7F, a[1]},
          Misfit{a[0], a[0], measured, a[2]},
          ReduceMisfit{a[0], a[1], shared},
          Ratio{a[0], measured},
          Update{a[0], a[1], shared, constraints, true},
          DataDual{a[0], a[2], measured, a[3]},
          GradientDual{a[0].read_only(), flux},
          Primal{a[0], a[1], a[4], a[5], flux, 0.3, constraints}};
}

class Steps : public KernelTest {};

TEST_P(Steps, MatchTheCpu) {
  constexpr Index kShapes[][4] = {{2, 3, 7, 165}, {66, 2, 1, 3}};
  for (const auto& shape : kShapes) {
    std::vector<float> start = oracle::noise(kArrays * contiguous<float>(nullptr, shape).size(), 1);
    for (float& value : start) value = 0.5F + std::abs(value);
    std::vector<Factors> factors(shape[0]);
    for (Index member = 0; member < shape[0]; ++member) factors[member] = {0.6 + 0.01 * member, 0.3, 1};
    const std::size_t bytes = start.size() * sizeof(float);
    const auto memory = allocate(bytes);
    const std::vector<VectorStep> steps = steps_on(reinterpret_cast<float*>(memory.get()), shape);
    ASSERT_EQ(steps.size(), std::variant_size_v<VectorStep>);
    for (std::size_t kind = 0; kind < steps.size(); ++kind) {
      SCOPED_TRACE(kind);
      std::vector<float> want = start;
      const std::vector<Sums> want_sums = cpu::run_step({}, steps_on(want.data(), shape)[kind], factors);

      std::vector<Sums> parts(shape[0] * gpu::step_blocks(steps[kind]));
      const auto sums = allocate(parts.size() * sizeof(Sums));
      copy_bytes(memory.get(), start.data(), bytes);
      gpu::make_step_plan(steps[kind], factors, reinterpret_cast<Sums*>(sums.get()))->enqueue(*make_dispatcher(), {});
      std::vector<float> got(start.size());
      copy_bytes(got.data(), memory.get(), bytes);
      EXPECT_LT(oracle::relative_error(got, {want.begin(), want.end()}), 1e-7);
      if (!has_sums(steps[kind])) continue;
      copy_bytes(parts.data(), sums.get(), parts.size() * sizeof(Sums));
      const std::vector<Sums> got_sums = sums_by_member(parts, shape[0]);
      for (Index member = 0; member < shape[0]; ++member) {
        EXPECT_NEAR(got_sums[member].first, want_sums[member].first, 1e-7 * want_sums[member].first);
        EXPECT_NEAR(got_sums[member].second, want_sums[member].second, 1e-7 * want_sums[member].second);
      }
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, Steps, ::testing::Values("general"), name_of_family);

}  // namespace
}  // namespace raysum::testing
