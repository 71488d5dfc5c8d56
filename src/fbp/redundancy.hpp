#pragma once

#include <vector>

#include "raysum/fbp.hpp"
#include "src/fbp/detector_line.hpp"
#include "src/fbp/view_weights.hpp"

namespace raysum::detail {

/// Shares each line through the object among the rays that measure it.
///
/// A ray at `offset` from the axis has a conjugate, which runs the other way at `-offset` on the other side of the
/// orbit. Their shares make 1. A ray gives way to its conjugate near a gap in the orbit (Parker's weights) and near the
/// short side of the detector (half acquisition).
class Redundancy {
 public:
  /// Keeps references to both.
  Redundancy(const Orbit& orbit, const std::vector<DetectorLine>& lines);

  /// The angle that a ray stands for, times its share.
  [[nodiscard]] double weight(Index view, double offset) const;

  /// The offset, on the short side, that filtered lines must reach to. It may lie beyond the detector.
  [[nodiscard]] double reach() const { return reach_; }

  /// 1 if the long side lies in the direction of travel, and else -1.
  [[nodiscard]] double long_side() const { return long_side_; }

  [[nodiscard]] bool is_half_acquisition() const { return strength_ * halved_ * doubled_ > 0.5; }

  /// The pixels on each side of the axis, at least 1, in which a ray and its conjugate both meet the detector.
  [[nodiscard]] double shared_pixels() const { return overlap_ / pixel_; }

  /// What the scan lacks for an object within `radius` of the axis.
  [[nodiscard]] FbpReport report(double radius) const;

 private:
  [[nodiscard]] double missing_angle(double radius) const;
  [[nodiscard]] double short_of_a_turn() const;

  const Orbit& orbit_;
  const std::vector<DetectorLine>& lines_;
  std::vector<Coverage> coverages_;
  std::vector<double> parallel_weights_;

  // In offsets of pixel centres. The first two hold for every view.
  double short_end_ = 0, long_end_ = 0;
  double narrowest_ = 0;  // the width of one view
  double pixel_ = 0;
  double overlap_ = 0;     // up to here, a ray and its conjugate both meet the detector
  double transition_ = 0;  // the width before that over which the short side gives way
  double strength_ = 0;    // how far it does
  double halved_ = 0;      // how far it does so all across the overlap
  double doubled_ = 0;     // how far the central ray of some view has a conjugate
  double reach_ = 0;
  double long_side_ = 1;
};

}  // namespace raysum::detail
