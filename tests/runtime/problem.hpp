// Problems, pitched arrays and calls that the tests of the stream contract share.
#pragma once

#include <cstddef>
#include <vector>

#include "raysum/cuda.hpp"
#include "raysum/fbp.hpp"
#include "src/geometry/geometry.hpp"
#include "tests/runtime/rig.hpp"

namespace raysum::testing {

using detail::Operation;

inline constexpr Operation kOperations[] = {Operation::forward, Operation::adjoint, Operation::interpolating,
                                            Operation::squared_row_norms};

inline constexpr double kTolerance = 1e-3;  // these tests look for missing or misplaced work, not at rounding

struct Problem {
  Grid grid;
  Scan scan;
  Model model = Model::joseph;

  /// Noise, the same at every call.
  [[nodiscard]] std::vector<float> input(Operation operation) const;
  [[nodiscard]] std::vector<double> expected(Operation operation) const;
};

/// The FBP of the problem's noise, from host array to host array.
std::vector<float> reconstructed(const Problem& problem, const Projector& projector, const FbpOptions& options = {});

std::vector<double> half_turn(Index views);

/// Over half a turn, with a row for each slice.
Problem upright(Index slices, Index width, Index views);

/// Small, and for the general kernels.
Problem tilted();

/// With enough slices for the upright kernels, from a source whose rays have two dominant axes.
Problem cone(Index width, Index views);

/// Small, and for the general kernels.
Problem rolled_cone();

/// Small, and under the footprint model: a cone in several slabs, and a rolled parallel beam whose slices share
/// weights.
Problem footprint_cone();
Problem footprint_roll();

/// About the least that spreads over several streams in both directions.
inline Problem spread() { return upright(66, 5, 80); }
inline Problem spread_cone() { return cone(33, 17); }

/// In elements.
struct Padding {
  Index line = 0;
  Index plane = 0;  ///< Whole lines.
  Index guard = 0;  ///< Before and after the array.
};

/// A device array whose padding is NaN. Values go in and come out in the C order of its shape, whatever the layout.
class PitchedArray {
 public:
  PitchedArray(Rig& rig, Shape shape, Padding padding = {}, cuda::Layout layout = cuda::Layout::views);

  void set(const std::vector<float>& values) const;

  /// Throws if the padding has been written.
  [[nodiscard]] std::vector<float> get() const;

  [[nodiscard]] cudaPitchedPtr pointer() const { return pointer_; }
  [[nodiscard]] OutputView view() const { return {data(), shape_, strides_, Device::cuda()}; }
  [[nodiscard]] float* data() const { return static_cast<float*>(pointer_.ptr); }
  [[nodiscard]] Index size() const;

 private:
  [[nodiscard]] std::size_t position(Index element) const;

  Rig& rig_;
  Shape shape_;
  Shape strides_;
  Index guard_;
  Index allocated_;
  cudaPitchedPtr pointer_{};
};

/// One operation on one problem, with its input in place and its output full of NaN.
class Call {
 public:
  Call(Rig& rig, Problem problem, Operation operation, Padding padding = {}, cuda::Layout layout = cuda::Layout::views);

  [[nodiscard]] bool pitched(cuda::Options options = {}) const;
  void prepared(const Projector& projector, const CallOptions& options = {}) const;

  /// From host array to host array.
  [[nodiscard]] std::vector<float> on_host(const Projector& projector) const;

  [[nodiscard]] Projector projector(int streams = 0) const;
  [[nodiscard]] const PitchedArray& input() const { return is_back(operation_) ? projections_ : volume_; }
  [[nodiscard]] const PitchedArray& output() const { return is_back(operation_) ? volume_ : projections_; }

  /// The output, which is left full of NaN again.
  [[nodiscard]] std::vector<float> take() const;

  /// Against the oracle.
  [[nodiscard]] double error_of(const std::vector<float>& result) const;

 private:
  void apply(const Projector& projector, const InputView& from, const OutputView& to, CallOptions options) const;

  Problem problem_;
  Operation operation_;
  cuda::Layout layout_;
  PitchedArray volume_;
  PitchedArray projections_;
};

/// Sixteen threads, from a cold start: each with a geometry and a filter of its own, and all on one shared projector.
/// Returns how many results differ from those of the same calls made one by one.
int mismatches_among_threads(Rig& rig, const Problem& shared);

}  // namespace raysum::testing
