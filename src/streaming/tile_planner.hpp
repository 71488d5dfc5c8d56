// Chooses how a projection is split to fit the memory of a device. The choice is pure: it touches no device.
//
// The output is cut into tiles. A tile stays on the device while the pieces of the input that reach it pass through, so
// it is written once, by one device, and its sums have one order.
#pragma once

#include <optional>
#include <vector>

#include "src/streaming/layers.hpp"
#include "src/streaming/reach.hpp"

namespace raysum::detail {

struct TilePlan {
  Extents tile{};         ///< The shape of a tile. The last along an axis may be smaller.
  Index capacity = 0;     ///< The most elements of a piece of the input.
  Index views = 0;        ///< The most views of a piece.
  bool is_whole = false;  ///< Whether nothing is split. Tiles and pieces then need one buffer each instead of two.
  Index bytes = 0;        ///< The memory for buffers, tables and workspace on one device.
  double seconds = 0;     ///< A rough estimate of the time, by which plans are compared.
};

/// The devices that a plan is made for, and which arrays must be copied to them.
struct DeviceSetup {
  Traits traits;
  bool stages_input = false;  ///< Whether that array is copied to the device, or used where it lies.
  bool stages_output = false;
  int devices = 1;
};

class TilePlanner {
 public:
  TilePlanner(const Mapping& mapping, Index members, const DeviceSetup& setup);

  /// The plan that does not split.
  [[nodiscard]] TilePlan whole() const;

  /// The quickest plan that fits `limit` bytes, if any does.
  [[nodiscard]] std::optional<TilePlan> best(Index limit) const;

  /// The least limit that `best` has a plan for.
  [[nodiscard]] Index least_bytes() const;

  /// The number of tiles, and the region of the output that one of them covers.
  [[nodiscard]] Index tiles(const TilePlan& plan) const;
  [[nodiscard]] Region tile(const TilePlan& plan, Index index) const;

  /// Disjoint regions that together hold all of the input that reaches the tile. There are none if nothing does.
  [[nodiscard]] std::vector<Region> pieces(const TilePlan& plan, const Region& tile) const;

  /// The elements that the filter needs room for.
  [[nodiscard]] Index filtered_size(const TilePlan& plan) const;

 private:
  /// The axis of an array that runs across its layers, and the two axes within a layer.
  struct Axes {
    int across, outer, inner;
  };

  /// What tiles need of the input: the largest region, and the mean number of elements.
  struct Demand {
    Region largest;
    double mean = 0;
  };

  [[nodiscard]] std::vector<Extents> tile_shapes() const;
  [[nodiscard]] std::vector<Index> thicknesses(Index total) const;
  [[nodiscard]] Demand demand(const TilePlan& plan) const;
  [[nodiscard]] std::vector<TilePlan> plans_with(const Extents& tile) const;
  [[nodiscard]] Index bytes(const TilePlan& plan) const;
  [[nodiscard]] double seconds(const TilePlan& plan, const Demand& demand) const;
  [[nodiscard]] double padding(const TilePlan& plan, const Demand& demand) const;
  void add_pieces(const TilePlan& plan, const Region& tile, const Region& within, std::vector<Region>& pieces) const;

  Mapping mapping_;
  DeviceSetup setup_;
  Extents input_, output_;
  Layers layers_;
  Axes input_axes_{}, output_axes_{};
  Reach reach_;
};

}  // namespace raysum::detail
