#pragma once

#include <functional>
#include <memory>
#include <new>
#include <optional>
#include <stdexcept>
#include <vector>

#include "raysum/error.hpp"
#include "raysum/projector.hpp"
#include "src/backend/backend.hpp"
#include "src/distributed/team.hpp"
#include "src/operators/arguments.hpp"
#include "src/operators/backends.hpp"
#include "src/operators/memo.hpp"

namespace raysum::detail {

/// Runs the body of a public function, which may throw nothing but `Error`.
template <class Work>
auto reporting_memory(Work&& work) {
  try {
    return work();
  } catch (const std::bad_alloc&) {
    throw Error(ErrorKind::out_of_memory, "Out of host memory.");
  } catch (const std::length_error&) {
    throw Error(ErrorKind::out_of_memory, "Out of host memory: a work array is larger than the address space.");
  }
}

/// What a `Projector` holds, and what solvers are written against.
class Operator {
 public:
  Operator(Grid grid, const Scan& scan, const ProjectorOptions& options);

  /// Some views of `whole`, on its back ends. So a job of either can apply both, and any other subset.
  Operator(const Operator& whole, const std::vector<Index>& views);

  /// Another scan of the same grid, likewise on the back ends of `other`.
  Operator(const Operator& other, const Scan& scan);

  static const Operator& of(const Projector& projector) { return *projector.operator_; }

  /// One rank's share of `whole`. Its grid and scan stay whole, but its calls take the rank's parts of the arrays.
  /// `slices` is as for `Team`.
  static Projector shared(const Projector& whole, std::shared_ptr<Communicator> communicator,
                          const std::vector<Index>& slices);

  [[nodiscard]] const Grid& grid() const { return grid_; }
  [[nodiscard]] const Scan& scan() const { return scan_; }
  [[nodiscard]] const ProjectorOptions& options() const { return options_; }
  [[nodiscard]] const Geometry& geometry() const { return *geometry_; }
  [[nodiscard]] const SharedGeometry& shared_geometry() const { return geometry_; }
  [[nodiscard]] Backends& backends() const { return *backends_; }
  [[nodiscard]] Memo& memo() const { return *memo_; }
  [[nodiscard]] const Shapes& shapes() const { return shapes_; }

  /// Null in a process that works alone.
  [[nodiscard]] const Team* team() const { return team_.get(); }

  /// Whether a call has nothing to do. A rank must not skip one.
  [[nodiscard]] bool is_empty(const Arguments& arrays) const;

  /// Checks the arrays, chooses the devices, and runs the mapping there. `call.interpolate` is unused.
  void run(const Mapping& mapping, const std::optional<Argument<const float>>& input, const Argument<float>& output,
           const CallOptions& call) const;

 private:
  [[nodiscard]] Shapes own_shapes() const;

  Grid grid_;
  Scan scan_;
  ProjectorOptions options_;
  SharedGeometry geometry_;
  std::shared_ptr<Backends> backends_;
  std::shared_ptr<const Team> team_;
  Shapes shapes_ = own_shapes();
  std::shared_ptr<Memo> memo_ = std::make_shared<Memo>();
};

}  // namespace raysum::detail
