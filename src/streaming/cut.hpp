// How a mapping is cut to fit a device. Choosing that is pure: it touches no device.
//
// The output is cut into tiles. A tile stays on the device while the pieces of the input that reach it pass through, so
// it is written once, by one device, and its sums have one order.
#pragma once

#include <optional>
#include <vector>

#include "src/streaming/layers.hpp"
#include "src/streaming/reach.hpp"

namespace raysum::detail {

struct Cut {
  Extents tile{};         ///< Those at the far ends are smaller.
  Index capacity = 0;     ///< The most elements of a piece of the input.
  Index views = 0;        ///< The most of a piece.
  bool is_whole = false;  ///< One tile and one piece, which need one buffer each. Else there are two each.
  Index bytes = 0;        ///< Of buffers, tables and workspace on one device.
  double seconds = 0;     ///< A rough guess, for choosing.
};

/// What a cut is chosen for.
struct Equipment {
  Traits traits;
  bool stages_input = false;  ///< Whether that array is copied to the device, or used where it lies.
  bool stages_output = false;
  int devices = 1;
};

class Cutter {
 public:
  Cutter(const Mapping& mapping, Index members, const Equipment& equipment);

  [[nodiscard]] Cut whole() const;

  /// The quickest that fits `limit` bytes.
  [[nodiscard]] std::optional<Cut> best(Index limit) const;

  /// The least limit that `best` has a cut for.
  [[nodiscard]] Index least_bytes() const;

  [[nodiscard]] Index tiles(const Cut& cut) const;
  [[nodiscard]] Region tile(const Cut& cut, Index index) const;

  /// Disjoint, and together all that reaches the tile. None if nothing does.
  [[nodiscard]] std::vector<Region> pieces(const Cut& cut, const Region& tile) const;

  /// The elements that the filter needs room for.
  [[nodiscard]] Index filtered_size(const Cut& cut) const;

 private:
  /// Of an array: across the layers, and the two within one.
  struct Axes {
    int across, outer, inner;
  };

  /// What a tile needs of the input.
  struct Demand {
    Region largest;
    double mean = 0;
  };

  [[nodiscard]] std::vector<Extents> tile_shapes() const;
  [[nodiscard]] std::vector<Index> thicknesses(Index total) const;
  [[nodiscard]] Demand demand(const Cut& cut) const;
  [[nodiscard]] std::vector<Cut> cuts_with(const Extents& tile) const;
  [[nodiscard]] Index bytes(const Cut& cut) const;
  [[nodiscard]] double seconds(const Cut& cut, const Demand& demand) const;
  [[nodiscard]] double padding(const Cut& cut, const Demand& demand) const;
  void add_pieces(const Cut& cut, const Region& tile, const Region& within, std::vector<Region>& pieces) const;

  Mapping mapping_;
  Equipment equipment_;
  Extents input_, output_;
  Layers layers_;
  Axes input_axes_{}, output_axes_{};
  Reach reach_;
};

}  // namespace raysum::detail
