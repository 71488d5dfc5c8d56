// The schedule of the kernels that walk rays through packed bands of planes.
#pragma once

#include <optional>
#include <vector>

#include "cuda/families/common/band.hpp"
#include "cuda/support/plan_parts.hpp"

namespace raysum::detail::gpu {

/// Packs the input band by band. A view stays on one stream, and meets the bands in one order whatever the streams.
class BandPlan : public PlanWithTable {
 public:
  [[nodiscard]] Needs needs(Index batch) const override;
  void enqueue(Dispatcher& dispatcher, const Operands& operands) const override;

 protected:
  /// One band, and the views that one stream walks through it.
  struct BandLaunch {
    int stream;
    BandOrder order;
    Range planes;
    const float* data;
    Input source;  ///< What the band holds: (member, plane, line, element).
    Index first_member;
    const BandView* views;
    int view_count;

    template <class T>
    [[nodiscard]] Strided<T> members_of(Strided<T> array) const {
      return array.members(first_member, source.shape[0]);
    }
  };

  /// With an `upright` axis, that is the element axis of every band.
  BandPlan(const Geometry& geometry, std::optional<int> upright, const PlanOptions& options);

  virtual void launch(Dispatcher& dispatcher, const Operands& operands, const BandLaunch& band) const = 0;

  /// The largest band of one member.
  [[nodiscard]] Index band_bytes() const { return band_bytes_; }

 private:
  struct Stage {
    BandOrder order;
    std::vector<Range> blocks;  // of the table's views, by stream
    Range planes;
  };

  Index piece_bytes_;
  std::vector<Stage> stages_;
  TableArray<BandView> views_;
  int streams_ = 1;
  Index band_bytes_ = 0;
};

}  // namespace raysum::detail::gpu
