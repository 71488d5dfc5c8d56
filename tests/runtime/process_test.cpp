// The life of a process on the fake device: projectors that come and go, the caller's context, and a fork.
#include <unistd.h>

#include <functional>
#include <memory>
#include <tuple>
#include <vector>

#include "cuda/runtime/runtime.hpp"
#include "tests/kernels/emulator.hpp"
#include "tests/runtime/expectations.hpp"
#include "tests/runtime/fake_cuda.hpp"
#include "tests/runtime/problem.hpp"

namespace raysum::testing {
namespace {

TEST(Rebuilding, AProjectorLeavesNothingOnTheDevice) {
  FakeCuda fake;
  for (const Problem& problem : {upright(3, 5, 4), tilted(), cone(3, 2)}) {
    for (const Operation operation : kOperations) {
      const Call call(fake, problem, operation);
      {
        const Projector projector = call.projector();
        call.prepared(projector);
        std::ignore = call.on_host(projector);
        EXPECT_GT(fake.pooled_bytes(), 0);
      }
      EXPECT_EQ(fake.pooled_bytes(), 0);
      EXPECT_EQ(fake.resources(), 0U);
    }
  }
}

// The work is on device 0, and the caller on device 1 or on none.
TEST(CurrentContext, SurvivesEveryEntryPointAndEveryFailure) {
  const Problem problem = upright(1, 2, 2);
  using Entry = std::function<void(const Call&, const Projector&)>;
  const std::pair<const char*, Entry> entries[] = {
      {"pitched", [](const Call& call, const Projector&) { std::ignore = call.pitched(); }},
      {"prepared",
       [](const Call& call, const Projector& a) {
         call.prepared(a.subset({1, 0}));
       }},
      {"host arrays", [](const Call& call, const Projector& a) { std::ignore = call.on_host(a); }},
      {"fbp", [](const Call& call, const Projector& a) { fbp(a, call.input().view(), call.output().view()); }},
      {"solver", [](const Call& call,
                    const Projector& a) { sirt(a, call.input().view(), call.output().view(), {.iterations = 1}); }},
      {"gradient", [](const Call& call, const Projector& a) {
         std::ignore = a.geometry_gradient(call.output().view(), call.input().view());
       }}};
  for (const auto& [name, entry] : entries) {
    for (std::size_t k = 0;; ++k) {
      const int current = k % 2 == 0 ? 1 : -1;
      SCOPED_TRACE(::testing::Message() << name << ", call " << k);
      FakeCuda fake({.run_kernel = run_emulated, .capabilities = {90, 90}});
      const Call call(fake, problem, Operation::adjoint);
      fake.make_current(current);
      fake.fail_after(k, false);
      bool threw = false;
      try {
        const Projector projector(problem.grid, problem.scan, {.device = Device::cuda(0), .threads = 1});
        entry(call, projector);
        ASSERT_EQ(fake.device_in_context(), current);
        std::ignore = projector.synchronize();
        release_cached_memory();
      } catch (const Error&) {
        threw = true;
      }
      ASSERT_EQ(fake.device_in_context(), current);
      ASSERT_TRUE(call.input().get() == problem.input(Operation::adjoint));
      if (fake.heal()) continue;
      EXPECT_FALSE(threw);
      EXPECT_GT(k, 20U);
      break;
    }
  }
}

TEST(Fork, TheChildIsRefusedAndCallsNoCuda) {
  const auto child = [] {
    FakeCuda fake;
    const Call call(fake, tilted(), Operation::forward);
    auto inherited = std::make_unique<Projector>(call.projector());
    call.prepared(*inherited);
    fake.take_trace();
    detail::gpu::runtime().note_fork();

    const bool refused = throws(ErrorKind::device_unavailable, "forked", [&] { call.prepared(*inherited); }) &&
                         failed_with(inherited->synchronize(), "forked") && failed_with(call.pitched(), "forked");
    const bool on_cpu = gpus().empty() && Projector(tilted().grid, tilted().scan).describe().starts_with("cpu");
    inherited.reset();
    release_cached_memory();
    // What it has inherited is never freed, which the fake would hold against it.
    _exit(refused && on_cpu && fake.take_trace().empty() ? 0 : 1);
  };
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(child(), ::testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace raysum::testing
