#include "cuda/dispatch/choice.hpp"

#include <algorithm>
#include <stdexcept>
#include <string>

#include "cuda/families/common/band.hpp"
#include "cuda/families/slice_sharing/kernels.hpp"
#include "src/support/message.hpp"

namespace raysum::detail::gpu {
namespace {

// A batch of up to this many 2D images shares no weights: it would fill only a quarter of the narrowest group.
constexpr Index kMaxLoneImages = kNarrowGroup / 4;

// In voxels times rays per pixel times views. By estimate, these take a GPU about as long as the host needs for the
// launches that the next family adds.
constexpr double kMaxTinyUpdates = 2e6;
constexpr double kMaxSmallUpdates = 2e7;
constexpr double kMaxSmallFootprintUpdates = 5e6;  // whose float32 kernel is slow

constexpr Index kMostFootprintPiece = Index{3} << 29;  // so that arrays can fill most of a card

bool is_worth_tuning(Operation operation, Load load) {
  if (operation == Operation::forward) return load == Load::large;
  return load != Load::tiny && is_back(operation);
}

// The one place where kernels are chosen.
Offer first_offer(const Geometry& geometry, Operation operation, const PlanOptions& options) {
  bool has_reached_forced = options.forced.empty();
  for (const Family* const family : kFamilies) {
    has_reached_forced = has_reached_forced || std::ranges::count(family->switches, options.forced) > 0;
    if (family->is_tuned && !(has_reached_forced && is_worth_tuning(operation, options.load))) continue;
    if (std::optional<Offer> offer = family->offer(geometry, operation, options)) return std::move(*offer);
  }
  throw std::logic_error("No kernel family serves this operation.");
}

}  // namespace

Load load_of(const Geometry& geometry, Index batch) {
  const auto voxels = static_cast<double>(geometry.voxels());
  const double steps = static_cast<double>(geometry.rows) * geometry.cols * std::ranges::max(geometry.size);
  const double updates =
      std::max(voxels, steps) * geometry.subrows * geometry.subcols * geometry.views() * static_cast<double>(batch);
  if (updates > (geometry.model() == Model::joseph ? kMaxSmallUpdates : kMaxSmallFootprintUpdates)) return Load::large;
  return updates > kMaxTinyUpdates || std::ranges::max(geometry.size) > kMaxBandPlanes ? Load::small : Load::tiny;
}

bool is_batched(const Geometry& geometry, Index batch) {
  return batch > (geometry.planar && geometry.subcols == 1 ? kMaxLoneImages : 1);
}

// Under the footprint model each piece of a slab is resampled on its own, so a piece is a quarter of both arrays.
Index ample_piece_bytes(const Geometry& geometry) {
  if (geometry.model() == Model::joseph) return PlanOptions{}.piece_bytes;
  return std::clamp(geometry.voxels() + geometry.pixels(), PlanOptions{}.piece_bytes, kMostFootprintPiece);
}

std::string_view forced_by(std::string_view value) {
  if (value.empty() || value == "large") return {};
  std::string known;
  for (const Family* const family : kFamilies) {
    for (const std::string_view name : family->switches) {
      if (name == value) return name;
      if (!name.empty()) known += text(", ", name);
    }
  }
  refuse("RAYSUM_KERNELS is \"", value, "\", but must be large", known, " or empty.");
}

Offer chosen_offer(const Geometry& geometry, Operation operation, const PlanOptions& options) {
  // `geometry_for` copies, which a tiny call would notice.
  Offer offer = interpolates(operation) ? first_offer(geometry_for(operation, geometry), operation, options)
                                        : first_offer(geometry, operation, options);
  offer.make_plan = nullptr;
  return offer;
}

std::unique_ptr<Plan> make_plan(const Geometry& geometry, Operation operation, const PlanOptions& options) {
  const Geometry rays = geometry_for(operation, geometry);
  return first_offer(rays, operation, options).make_plan();
}

}  // namespace raysum::detail::gpu
