#include "cuda/dispatch/budget.hpp"

#include <algorithm>
#include <bit>
#include <cstdint>

#include "cuda/dispatch/choice.hpp"
#include "cuda/families/common/band.hpp"
#include "cuda/filter/kernels.hpp"

namespace raysum::detail::gpu {
namespace {

constexpr Index kFloat = sizeof(float);
constexpr Index kAlignmentBytes = 2048;  // lost between the arrays of a table and a workspace

// Rays that share a pixel can take several times longer each, and a guess too high delays an interrupt.
double updates_per_second(const Offer& offer, const Geometry& geometry, Operation operation) {
  const bool is_supersampled = !interpolates(operation) && geometry.subrows * geometry.subcols > 1;
  return offer.updates_per_second / (is_supersampled ? 4 : 1);
}

}  // namespace

Traits traits_of(const Geometry& geometry, Operation operation, const RowFilter* filter, const PlanOptions& options) {
  const Offer offer = chosen_offer(geometry, operation, options);
  const Index border = Index{2} * kBorder;
  Traits traits{.updates_per_second = updates_per_second(offer, geometry, operation),
                .slices_at_once = offer.slices_at_once,
                .fixed_bytes = kAlignmentBytes +
                               kFloat * border * (border + geometry.size[0] + geometry.size[1] + geometry.size[2]),
                .bytes_per_view = sizeof(ConeRays) + sizeof(Perspective) + 3 * sizeof(BandView)};
  if (offer.raise_least_bytes != nullptr) offer.raise_least_bytes(geometry, traits);
  if (filter == nullptr) return traits;
  const Index line = kFloat * (filter->layout.length + 2);
  const Index padding = filter->layout.padded ? 2 * line : 0;
  const bool has_many_taps = filter->taps.size() > 1;
  const bool views_differ = kFloat * std::ssize(filter->profiles) > 2 * line + padding || has_many_taps;
  traits.fixed_bytes += kAlignmentBytes + 5 * line + padding;
  const Index tables = (views_differ ? 3 * line : 0) + (has_many_taps ? padding : 0);
  traits.bytes_per_view = std::max(traits.bytes_per_view, Index{sizeof(ViewFactors)} + tables);
  return traits;
}

double updates_at_once(const Geometry& geometry, const PlanOptions& options) {
  return 0.2 * updates_per_second(chosen_offer(geometry, Operation::adjoint, options), geometry, Operation::adjoint);
}

std::array<PlanOptions, 6> ways_to_fit(const PlanOptions& options, Index bytes) {
  // Rounded to a few bits, so that budgets which differ a little share their plans.
  const Index half = std::max<Index>(bytes / 2, 32);
  const auto power = static_cast<Index>(std::bit_floor(static_cast<std::uint64_t>(half)));
  const auto with_pieces = [](PlanOptions way, Index piece_bytes) {
    way.piece_bytes = piece_bytes;
    return way;
  };
  PlanOptions one_stream = options;
  one_stream.streams = 1;
  PlanOptions general = one_stream;
  general.forced = "general";
  // Bands need only two pieces, and each band costs every ray its set-up. So pieces of half the budget come first.
  const Index most = std::min(options.piece_bytes, half - half % std::max<Index>(power / 16, 1));
  const Index quarter = std::min(options.piece_bytes, power / 2);
  return {with_pieces(options, most),        with_pieces(options, quarter),
          with_pieces(options, quarter / 4), with_pieces(one_stream, quarter / 16),
          with_pieces(general, quarter),     with_pieces(general, 1)};
}

}  // namespace raysum::detail::gpu
