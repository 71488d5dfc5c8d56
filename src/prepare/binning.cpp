#include "raysum/prepare.hpp"
#include "src/prepare/step_call.hpp"
#include "src/support/notation.hpp"

namespace raysum {

void binned(const ImagesView& projections, const Shape& factors, const OutputView& out, const PrepareOptions& options) {
  using namespace detail;
  const Extent extent = checked_projections(projections);
  Shape shape = projections.shape();
  const Shape detector(shape.end() - (shape.size() == 2 ? 1 : 2), shape.end());
  const Extent bin = extent_of(factors, TwoAxes::image);
  if (factors.size() != detector.size() || bin.j < 1 || bin.j > extent.j || bin.k < 1 || bin.k > extent.k) {
    refuse_argument("factor", "is ", shape_text(factors), ", but must be from 1 to the detector's size, ",
                    shape_text(detector), ".");
  }
  shape.back() /= bin.k;
  shape[shape.size() - 2] /= bin.j;
  StepCall({{"projections", projections}}, out, shape, options).run({.work_per_pixel = 0.5}, [&](const Block& block) {
    Source rows = block.in;
    if (bin.j > 1) {
      const Target sums = block.queue.allocate({rows.extent.i, block.out.extent.j, rows.extent.k});
      block.queue.run(sums.extent, SumRows{rows, sums, bin.j});
      rows = sums;
    }
    block.queue.run(block.out.extent, MergeColumns{rows, block.out, bin.k, static_cast<float>(bin.size())});
  });
}

}  // namespace raysum
