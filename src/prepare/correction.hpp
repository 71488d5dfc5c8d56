// The two halves of `line_integrals`, for a caller that corrects many blocks of views with the same flats.
#pragma once

#include <optional>

#include "raysum/prepare.hpp"

namespace raysum::detail {

/// The shape that the frames of both have together. It has no, one or two axes.
Shape frame_shape(const FlatsAndDarks& references);

/// Writes the mean dark and the open beam, which is NaN in dead pixels. `out` is 2 frames, with 1 for missing axes.
void open_beam(const FlatsAndDarks& references, const OutputView& out, const PrepareOptions& options);

/// What `correct` takes in place of flats and darks.
struct KnownBeam {
  InputView dark, beam;  ///< Of `frame_shape`, as `open_beam` makes them.
  bool has_flats;

  /// For a beam that changes: a later one, and how far each view lies on the way to it.
  std::optional<InputView> later_beam{}, shares{};

  std::optional<InputView> levels{};  ///< What is taken from each view's line integrals.
  std::optional<std::pair<Index, Index>> air_columns{};
};

void correct(const ImagesView& counts, const KnownBeam& known, const OutputView& out, const PrepareOptions& options);

}  // namespace raysum::detail
