#pragma once

#include <memory>
#include <vector>

#include "raysum/types.hpp"

namespace raysum {

/// The vectors of a parallel beam: one per view in each list, or a single one that holds for all views.
/// Pixel (r, c) is centred at `center + (c - (cols-1)/2) u + (r - (rows-1)/2) v`.
struct ParallelVectors {
  std::vector<Vec3> ray{};     ///< The direction of the rays, of any length.
  std::vector<Vec3> center{};  ///< The centre of the detector.
  std::vector<Vec3> u{};       ///< From one column to the next.
  std::vector<Vec3> v{};       ///< From one row to the next. Empty in 2D.
};

struct ParallelBeamOptions {
  Values pixel_size = 1.0;   ///< (dv, du), or one number for both.
  Values axis_column{};      ///< The zero-based column on which the rotation axis lands; (cols-1)/2 by default.
  Values axis_row{};         ///< The row on which the orbit's centre lands; (rows-1)/2 by default. 3D only.
  double tilt = 0;           ///< The laminographic tilt in radians. 3D only.
  bool check_angles = true;  ///< Refuses angles or a tilt that are plainly in degrees.
};

/// The vectors of a cone beam, or of a fan beam in 2D; the lists are as in `ParallelVectors`.
struct ConeVectors {
  std::vector<Vec3> source{};
  std::vector<Vec3> center{};
  std::vector<Vec3> u{};
  std::vector<Vec3> v{};

  /// Empty for a flat detector. Else its rows bend towards the source on a cylinder of this radius, which touches the
  /// flat detector along its middle column. The length of `u` is then measured along the arc.
  Values radius{};
};

struct ConeBeamOptions {
  Values pixel_size = 1.0;     ///< (dv, du) at the detector, or one number for both.
  Values source_distance{};    ///< From the axis. Required. Like the next three, one value or one per view.
  Values detector_distance{};  ///< From the axis. Required. It may be 0: rays do not stop at the detector.
  Values axis_column{};        ///< The zero-based column on which the rotation axis lands; (cols-1)/2 by default.
  Values axis_row{};           ///< The row on which the orbit's centre lands; (rows-1)/2 by default. 3D only.
  double rise_per_turn = 0;    ///< Lifts source and detector by `rise_per_turn a / 2 pi` at angle a. 3D only.
  bool curved = false;         ///< Bends the rows on a cylinder around the source; du is then arc length.
  bool check_angles = true;    ///< Refuses angles that are plainly in degrees.
};

/// The line that `Scan::rotated` turns around. Each is one vector, or one per view.
struct Rotation {
  Vectors axis = Vec3{0, 0, 1};  ///< Its direction, of any length. Along z in 2D.
  Vectors center = Vec3{};       ///< A point on it.
  bool check_angles = true;      ///< Refuses an angle that is plainly in degrees.
};

/// How the measured images lie against those of a scan: first rolled, then shifted. Each is one value, or one per view.
struct Correction {
  Values shift_u{};          ///< In pixels, towards higher columns.
  Values shift_v{};          ///< In pixels, towards higher rows. 3D only.
  Values roll{};             ///< In radians around the detector's centre, from u towards v. 3D only.
  bool check_angles = true;  ///< Refuses a roll that is plainly in degrees.
};

enum class Beam { parallel, cone };

/// The rays of a measurement, view by view. Immutable, and cheap to copy.
class RAYSUM_API Scan {
 public:
  Scan(const Scan&) = default;
  Scan& operator=(const Scan&) = default;
  ~Scan() = default;

  [[nodiscard]] Beam beam() const;
  [[nodiscard]] int ndim() const;
  [[nodiscard]] Index views() const;

  /// (rows, cols), or (cols) in 2D.
  [[nodiscard]] const Shape& detector() const;

  /// The shape of the projections: (views, rows, cols), or (views, cols) in 2D.
  [[nodiscard]] Shape shape() const;

  /// The number of measured values.
  [[nodiscard]] Index size() const;

  /// One entry per view, or none where the scan has no such thing; see `ParallelVectors` and `ConeVectors`.
  [[nodiscard]] const std::vector<Vec3>& ray() const;
  [[nodiscard]] const std::vector<Vec3>& source() const;
  [[nodiscard]] const std::vector<Vec3>& center() const;
  [[nodiscard]] const std::vector<Vec3>& u() const;
  [[nodiscard]] const std::vector<Vec3>& v() const;
  [[nodiscard]] const std::vector<double>& radius() const;

  /// These views, in this order. They are zero-based and may repeat.
  [[nodiscard]] Scan subset(const std::vector<Index>& views) const;

  /// With source and detector moved by `offset`, in world units.
  [[nodiscard]] Scan shifted(const Vectors& offset) const;

  /// With source and detector turned by `angle` radians, one value or one per view, by the right-hand rule.
  /// Around z, that adds to the angles of `parallel_beam` and `cone_beam`.
  [[nodiscard]] Scan rotated(const Values& angle, const Rotation& rotation = {}) const;

  /// With each detector moved within its surface, so that the scan fits images that have moved by `correction`.
  [[nodiscard]] Scan corrected(const Correction& correction) const;

  /// With `factor` pixels merged into one: (rows, cols), or one number for both. Bins start at pixel 0, and what is
  /// left over at the end is dropped. Each bin is centred on its pixels.
  [[nodiscard]] Scan binned(const Shape& factor) const;

  bool operator==(const Scan& other) const;

 private:
  struct Data;
  explicit Scan(std::shared_ptr<const Data> data);
  friend Scan parallel_vectors(const Shape& detector, ParallelVectors vectors);
  friend Scan cone_vectors(const Shape& detector, ConeVectors vectors);

  std::shared_ptr<const Data> data_;
};

/// Any parallel-beam scan. `detector` is (rows, cols), or (cols) in 2D.
RAYSUM_API Scan parallel_vectors(const Shape& detector, ParallelVectors vectors);

/// A parallel beam that turns around z. `angles` are in radians, in any order. At angle a and tilt t,
/// `u = du (cos a, sin a, 0)`, `v = dv (-sin a sin t, cos a sin t, cos t)`, `ray = (sin a cos t, -cos a cos t, sin t)`.
RAYSUM_API Scan parallel_beam(const std::vector<double>& angles, const Shape& detector,
                              const ParallelBeamOptions& options = {});

/// Any cone-beam scan, or fan-beam scan in 2D.
RAYSUM_API Scan cone_vectors(const Shape& detector, ConeVectors vectors);

/// A cone beam that turns around z, or a fan beam in 2D. At angle a, `source = source_distance (sin a, -cos a, 0)`,
/// `center = detector_distance (-sin a, cos a, 0)`, `u = du (cos a, sin a, 0)` and `v = dv (0, 0, 1)`.
RAYSUM_API Scan cone_beam(const std::vector<double>& angles, const Shape& detector, const ConeBeamOptions& options);

/// The views of all scans, one after another. They must agree in beam and detector shape, and be all flat or all
/// curved.
RAYSUM_API Scan join_scans(const std::vector<Scan>& scans);

}  // namespace raysum
