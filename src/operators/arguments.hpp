// From the arrays of a public call to those that back ends take.
#pragma once

#include <optional>
#include <vector>

#include "raysum/array_view.hpp"
#include "src/support/strided.hpp"

namespace raysum::detail {

enum class Space { volume, projections };

/// The axis of a `Strided` array that 2D lacks.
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

/// Of one member, as a caller passes it.
struct Shapes {
  Shape volume, projections;
};

/// The members in the batch of a call that reads both arrays. Refuses shapes that do not fit.
Index members_of(const Shapes& shapes, const InputView& volume, const InputView& projections);

/// The checked arrays of one call, cut into pieces of equal shape that have a single batch axis.
/// There is one piece unless the strides of the leading axes forbid it, and none for an empty batch.
class Arguments {
 public:
  Arguments(const Shapes& shapes, const std::optional<Argument<const float>>& input, const Argument<float>& output);

  [[nodiscard]] Index pieces() const { return pieces_; }

  /// Has no data in a call without input.
  [[nodiscard]] Input input(Index piece) const;
  [[nodiscard]] Output output(Index piece) const;

 private:
  struct BatchAxis {
    Index length;
    Index input_stride;
    Index output_stride;
  };

  [[nodiscard]] Index offset(Index piece, Index BatchAxis::*stride) const;

  Input input_;
  Output output_;
  std::vector<BatchAxis> looped_;
  Index pieces_ = 0;
};

}  // namespace raysum::detail
