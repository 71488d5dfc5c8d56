// For ThreadSanitizer, which cannot follow the emulator's fibers: here kernels do nothing.
#include <cstdio>
#include <exception>
#include <vector>

#include "tests/runtime/fake_cuda.hpp"
#include "tests/runtime/problem.hpp"

namespace {

// With a thread for each back end, for each copy, and for each lane of a copy.
void split_calls() {
  using namespace raysum;
  const auto [grid, scan, model] = testing::upright(24, 16, 16);
  const Projector projector(
      grid, scan,
      {.threads = 2, .memory_limit = 48'000, .devices = {Device::cuda(0), Device::cuda(1), Device::cuda(0)}});
  std::vector<float> volume(grid.size());
  std::vector<float> projections(scan.size());
  projector.forward_project({volume.data(), grid.shape()}, {projections.data(), scan.shape()}, {.accumulate = true});
  fbp(projector, {projections.data(), scan.shape()}, {volume.data(), grid.shape()});
}

}  // namespace

int main() {
  using namespace raysum::testing;
  try {
    for (int round = 0; round < 4; ++round) {
      FakeCuda fake;
      // No kernel fills the results, so there is nothing to compare. The sanitizer sets the exit code.
      mismatches_among_threads(fake, round == 0 ? upright(66, 2, 80) : tilted());
    }
    FakeCuda fake({.capabilities = {90, 90}});
    split_calls();
    require(fake.peak_bytes(1) > 0, "the calls are split over both devices");
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
