#include <cmath>

#include "raysum/prepare.hpp"
#include "src/prepare/step_call.hpp"
#include "src/support/message.hpp"

namespace raysum {

void remove_zingers(const ImagesView& projections, const OutputView& out, double threshold,
                    const PrepareOptions& options) {
  using namespace detail;
  const bool in_sinograms = checked_projections(projections).j <= kZingerMargin;
  if (!(threshold > 0 && std::isfinite(threshold)))
    refuse_argument("threshold", "is ", threshold, ", but must be a positive line integral.");
  const auto work = [&](const Block& block) {
    const Source images = in_sinograms ? block.in.swapped() : block.in;
    const auto [count, rows, cols] = images.extent;
    const Target padded = block.queue.allocate({count, rows + 2 * kZingerMargin, cols + 2 * kZingerMargin});
    block.queue.run(padded.extent, PadForZingers{images, padded});
    block.queue.run(images.extent, ReplaceZingers{padded, in_sinograms ? block.out.swapped() : block.out,
                                                  static_cast<float>(threshold)});
  };
  StepCall({{"projections", projections}}, out, projections.shape(), options)
      .run({.needs_sinograms = in_sinograms, .works_in_place = true, .work_per_pixel = 1.5}, work);
}

}  // namespace raysum
