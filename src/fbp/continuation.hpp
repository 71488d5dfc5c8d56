// How filtered back projection continues an object that reaches beyond the detector. It does so linearly, and from the
// outermost pixels alone, so that nothing changes where those see air.
#pragma once

#include <array>
#include <functional>
#include <vector>

#include "src/fbp/detector_line.hpp"

namespace raysum::detail {

/// Beyond either end, a line falls from its last value to 0 like the chords of a centred cylinder.
class Overhang {
 public:
  /// The cylinder is wider than `width` by `pixels` on each side. Both may have fractions.
  Overhang(double width, double pixels) : width_(width), pixels_(pixels) {}

  /// For an object that is 1.5 times as wide as the field of view, which takes `width` pixels of these lines.
  static Overhang usual(const std::vector<DetectorLine>& lines, double width);

  /// The distance from the last pixel at which the line has reached 0.
  [[nodiscard]] Index end() const;

  /// What the overhang of a line that ends in 1 adds to the filtered pixels `first` to `first + count - 1`. They count
  /// inwards from the line's last pixel. `tap(d)` is what a pixel adds to the one that lies d further in.
  [[nodiscard]] std::vector<double> filtered(const std::function<double(Index)>& tap, Index first, Index count) const;

 private:
  [[nodiscard]] double value(Index distance) const;

  double width_;
  double pixels_;
};

/// How often the first line and the last must be repeated, for every view to reach all of the field of view between
/// the heights at which those lines cross the axis. Each number is the same for any band of lines that ends there.
/// `margin` is how far above and below itself a voxel reads, as a length. Without one, level parallel rays need none.
std::array<Index, 2> repeats_to_fill_field_of_view(const std::vector<DetectorLine>& lines, double margin);

}  // namespace raysum::detail
