// The preparing steps on a device whose calls fail.
#include <cstdint>

#include "tests/runtime/expectations.hpp"
#include "tests/runtime/fake_cuda.hpp"
#include "tests/runtime/problem.hpp"

namespace raysum::testing {
namespace {

TEST(PreparingOnADevice, AnyFailureIsReportedAndLeavesNothingBehind) {
  const Shape shape{3, 4, 5};
  const std::vector<std::uint16_t> counts(60, 100);
  for (std::size_t calls = 0;; ++calls) {
    FakeCuda fake;
    const PitchedArray out(fake, shape);
    const auto correct = [&] {
      line_integrals({counts.data(), shape}, {.flats = ImagesView{counts.data(), shape}}, out.view(),
                     {.threads = 1, .memory_limit = 200});
    };
    correct();
    const std::size_t resources = fake.resources();
    fake.fail_after(calls, calls % 2 == 0);
    bool has_thrown = false;
    try {
      correct();
    } catch (const Error&) {
      has_thrown = true;
    }
    const bool has_failed = fake.heal();
    ASSERT_EQ(has_thrown, has_failed) << calls;
    EXPECT_EQ(fake.resources(), resources) << calls;
    EXPECT_EQ(fake.pooled_bytes(), 0) << calls;
    if (!has_failed) break;
  }
}

}  // namespace
}  // namespace raysum::testing
