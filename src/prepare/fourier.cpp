#include "src/prepare/fourier.hpp"

#include <limits>

namespace raysum::detail {
namespace {

template <bool kIsInverse>
void run_fourier_stage(PassQueue& queue, const ComplexArray& values, const Source& roots) {
  const auto [count, length, lanes] = values.re.extent;
  const Index radix = roots.extent.k;
  const Extent extent{count, length / radix, lanes};
  const auto part = static_cast<int>(extent.j / roots.extent.j);
  if (radix == 2) queue.run(extent, FourierStage<2, kIsInverse>{values, roots, part});
  if (radix == 3) queue.run(extent, FourierStage<3, kIsInverse>{values, roots, part});
  if (radix == 4) queue.run(extent, FourierStage<4, kIsInverse>{values, roots, part});
}

}  // namespace

Index fourier_length(Index least) {
  Index best = std::numeric_limits<Index>::max();
  for (Index threes = 1; threes < 3 * least; threes *= 3) {
    Index length = threes;
    while (length < least) length *= 2;
    best = lesser(best, length);
  }
  return best;
}

FourierPlan::FourierPlan(PassQueue& queue, FourierAxis axis) : axis_(axis) {
  for (Index size = axis.length; size > 1; size /= FourierAxis::radix(size)) {
    const Target roots = queue.allocate({2, axis.length / size, FourierAxis::radix(size)});
    queue.run({1, roots.extent.j, roots.extent.k}, FourierRoots{axis, size, roots});
    roots_.push_back(roots);
  }
}

void FourierPlan::forward(PassQueue& queue, const ComplexArray& values) const {
  for (const Source& roots : roots_) run_fourier_stage<false>(queue, values, roots);
}

void FourierPlan::inverse(PassQueue& queue, const ComplexArray& values) const {
  for (std::size_t stage = roots_.size(); stage-- > 0;) run_fourier_stage<true>(queue, values, roots_[stage]);
}

}  // namespace raysum::detail
