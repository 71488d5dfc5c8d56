// The GPU's kernel families, and the order in which they are asked.
//
// A family is one folder under cuda/families, which holds its kernels and plans and defines its `Family`. To add one,
// write that folder and name its descriptor at the end of this file. What several families use lies in `common`.
#pragma once

#include <array>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "cuda/support/plan.hpp"

namespace raysum::detail::gpu {

/// How a family would do one operation on one geometry. Making an offer is cheap, and leaves the work to `make_plan`.
struct Offer {
  const char* name;  ///< As `Projector::describe` prints it.

  /// Is called at most once, while the geometry and the options of the offer are alive.
  std::function<std::unique_ptr<Plan>()> make_plan;

  // These two guide the cutting of a large problem into pieces.
  double updates_per_second = 7e11;  ///< Voxels times views, on an H200.
  Index slices_at_once = 64;         ///< The slices or rows that the kernels take at a time. A multiple of 4.

  /// If the family's most frugal plan needs more than that of `kGeneral`: raises the bytes in `traits` to match.
  void (*raise_least_bytes)(const Geometry& geometry, Traits& traits) = nullptr;
};

struct Family {
  /// Returns nothing if the family does not serve this operation on this geometry, which is the result of
  /// `geometry_for(operation, ...)`.
  std::optional<Offer> (*offer)(const Geometry& geometry, Operation operation, const PlanOptions& options);

  /// Every kernel that its plans may launch on such a device.
  std::vector<KernelInfo> (*kernels)(const DeviceLimits& device);

  /// The values of RAYSUM_KERNELS that force it. The tuned families before it in the table are then not asked.
  std::array<std::string_view, 3> switches{};

  /// A tuned family pays with more launches for its speed. It is asked only for the forward and the two back
  /// projections, and only if the `Load` is worth those launches.
  bool is_tuned = true;
};

extern const Family kFootprintNorms, kFootprint, kDirect, kSliceSharing, kUpright, kShadow, kGeneral;

/// The first family that makes an offer gets the work. `kFootprintNorms` and `kFootprint` together serve all of the
/// footprint model, and `kDirect` and `kGeneral` all of Joseph's.
inline constexpr std::array kFamilies{&kFootprintNorms, &kFootprint, &kDirect, &kSliceSharing,
                                      &kUpright,        &kShadow,    &kGeneral};

}  // namespace raysum::detail::gpu
