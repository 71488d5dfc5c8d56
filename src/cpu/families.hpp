// The CPU's kernel families, and the order in which they are asked.
//
// A family is one folder under src/cpu, which holds its kernels and defines its `Family`. To add one, write that folder
// and name its descriptor at the end of this file. What several families use lies in src/cpu/common.
#pragma once

#include <array>
#include <functional>

#include "src/cpu/machine.hpp"
#include "src/geometry/geometry.hpp"
#include "src/support/strided.hpp"

namespace raysum::detail::cpu {

/// Adds the result of one operation on one geometry to `output`. It may refer to that geometry, so must not outlive it.
using Plan = std::function<void(const Machine& machine, const Input& input, const Output& output)>;

/// Whether this is the forward projection or one of the two back projections, which the tuned families all serve.
constexpr bool is_projection(Operation operation) {
  return operation == Operation::forward || operation == Operation::adjoint || operation == Operation::interpolating;
}

struct Family {
  const char* name;  ///< As `Projector::describe` prints it.

  /// Returns an empty plan if the family does not serve this operation on this geometry, which is the result of
  /// `geometry_for(operation, ...)`.
  Plan (*plan)(const Geometry& geometry, Operation operation);

  // These two guide the cutting of a large problem into pieces.
  double updates_per_second = 7e8;  ///< Voxels times views, on one thread.
  Index slices_at_once = 32;        ///< The slices or rows that the kernels take at a time. A multiple of 4.
};

extern const Family kFootprintNorms, kFootprint, kSliceSharing, kDirect, kFan, kUpright, kGeneral;

/// The first family that has a plan gets the work. `kFootprintNorms` and `kFootprint` together serve everything under
/// the footprint model, and `kDirect` and `kGeneral` everything under Joseph's.
inline constexpr std::array kFamilies{&kFootprintNorms, &kFootprint, &kSliceSharing, &kDirect, &kFan,
                                      &kUpright,        &kGeneral};

}  // namespace raysum::detail::cpu
