// Checks the arrays of a public call, which have any number of axes, and turns them into the 4D ones of the back ends.
#pragma once

#include <optional>
#include <vector>

#include "raysum/array_view.hpp"
#include "src/support/strided.hpp"

namespace raysum::detail {

enum class Space { volume, projections };

/// The axis of a `Strided` array that has length 1 in a 2D problem.
constexpr int missing_axis(Space space) { return space == Space::volume ? 1 : 2; }

/// Refuses a view without a stride for each axis, or without a device.
void check_view(const char* name, const InputView& view);

/// An array of a public call, and what it should hold.
template <class T>
struct Argument {
  Space space;
  const ArrayView<T>* view;

  [[nodiscard]] const char* name() const { return space == Space::volume ? "volume" : "projections"; }
};

/// The shapes of one member of a batch, as a caller passes it.
struct Shapes {
  Shape volume, projections;
};

/// The number of members in the batch of a call that reads both arrays. Refuses shapes that do not fit.
Index members_of(const Shapes& shapes, const InputView& volume, const InputView& projections);

/// The checked arrays of one call, as batches of equal shape that each have a single batch axis.
/// There is one batch if the strides of the leading axes let them merge, and none if one of those axes is empty.
class CallArrays {
 public:
  CallArrays(const Shapes& shapes, const std::optional<Argument<const float>>& input, const Argument<float>& output);

  [[nodiscard]] Index batches() const { return batches_; }

  /// The arrays of one batch. In a call without input, the input has no data.
  [[nodiscard]] Input input(Index index) const;
  [[nodiscard]] Output output(Index index) const;

 private:
  struct BatchAxis {
    Index length;
    Index input_stride;
    Index output_stride;
  };

  [[nodiscard]] Index offset(Index index, Index BatchAxis::*stride) const;

  Input input_;
  Output output_;
  std::vector<BatchAxis> looped_;
  Index batches_ = 0;
};

}  // namespace raysum::detail
