#include <algorithm>

#include "raysum/prepare.hpp"
#include "src/prepare/step_call.hpp"
#include "src/support/message.hpp"

namespace raysum {

void linearize(const ImagesView& projections, const std::vector<double>& coefficients, const OutputView& out,
               const PrepareOptions& options) {
  using namespace detail;
  checked_projections(projections);
  const auto fits = [](double coefficient) { return std::abs(coefficient) <= FLT_MAX; };
  if (std::ssize(coefficients) > Polynomial::kMostCoefficients || !std::ranges::all_of(coefficients, fits)) {
    refuse_argument("coefficients", "is ", tuple_text(coefficients), ", but must be at most ",
                    Polynomial::kMostCoefficients, " finite numbers.");
  }
  StepCall({{"projections", projections}}, out, projections.shape(), options)
      .run({.works_in_place = true}, [&](const Block& block) {
        Polynomial pass{block.in, block.out, {}};
        std::ranges::transform(coefficients, pass.coefficients, [](double each) { return static_cast<float>(each); });
        block.queue.run(block.out.extent, pass);
      });
}

}  // namespace raysum
