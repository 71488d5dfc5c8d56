#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "raysum/array_view.hpp"
#include "raysum/device.hpp"
#include "raysum/grid.hpp"
#include "raysum/scan.hpp"
#include "raysum/sparse_matrix.hpp"
#include "raysum/types.hpp"

namespace raysum {

namespace detail {
class Operator;
}

struct ProjectorOptions {
  Device device = Device::automatic();
  Precision precision = Precision::fast;

  /// By default one ray for each pixel, and more where voxels inside the beam would fall between the rays.
  std::optional<Supersampling> supersampling{};

  int threads = 0;  ///< CPU threads; 0 takes every core that the process may use.
  int streams = 0;  ///< The most CUDA streams to spread a call over; 0 lets Raysum choose.

  /// The most bytes that a call holds on each device. Host arrays that do not fit pass through in pieces.
  /// 0 is what is free at the time of the call.
  Index memory_limit = 0;

  /// In place of `device`: several GPUs, each with its index, over which the pieces of host arrays are spread.
  std::vector<Device> devices{};

  /// The interpolating back projection, and so `fbp`, averages n x n x n evenly spaced points of each voxel (n x n in
  /// 2D).
  int voxel_supersampling = 1;

  /// By default the footprint model for 3D scans whose slices cannot share weights, where it serves. `Precision::exact`
  /// and supersampling of either kind keep Joseph's.
  std::optional<Model> model{};
};

struct CallOptions {
  bool accumulate = false;   ///< Adds to the output instead of overwriting it.
  bool interpolate = false;  ///< The interpolating back projection instead of the adjoint, or forward its transpose.
  Stream stream = nullptr;   ///< With device arrays, the call is ordered like a kernel on this stream.

  /// Runs several times a second in the calling thread during a long call on host arrays, so that it can throw.
  /// The exception passes through, and leaves any values in the output.
  std::function<void()> poll{};
};

/// The gradient of a number with respect to the vectors of one view. It is 0 for those that the scan lacks.
struct ViewGradient {
  Vec3 ray{};
  Vec3 source{};
  Vec3 center{};
  Vec3 u{};
  Vec3 v{};

  friend bool operator==(const ViewGradient&, const ViewGradient&) = default;
};

/// The projection of one grid along one scan, prepared for many calls.
///
/// With device arrays a call forks from and joins `CallOptions::stream` by events, and returns without waiting.
/// With a host array it returns when the result is there. Concurrent calls are safe. Copies and subsets share their
/// resources, and the last one to go waits for the projector's own streams.
class RAYSUM_API Projector {
 public:
  Projector(const Grid& grid, const Scan& scan, const ProjectorOptions& options = {});
  Projector(const Projector&) = default;
  Projector& operator=(const Projector&) = default;
  ~Projector() = default;

  [[nodiscard]] const Grid& grid() const;
  [[nodiscard]] const Scan& scan() const;

  /// As they were given, but with the `model` and the `supersampling` that were chosen.
  [[nodiscard]] const ProjectorOptions& options() const;

  /// The projector of `scan().subset(views)`, made without preparing the scan again. It shares this one's streams and
  /// workspace, so calls on the two run in turn on a GPU. Either may outlive the other.
  [[nodiscard]] Projector subset(const std::vector<Index>& views) const;

  /// The projector of the same grid and `options()` along another scan. It shares streams and workspace like a subset.
  [[nodiscard]] Projector with_scan(const Scan& scan) const;

  /// Line integrals in world units, by the projector's model.
  void forward_project(const InputView& volume, const OutputView& projections, const CallOptions& call = {}) const;

  /// The exact transpose of `forward_project`, or the interpolating back projection.
  void back_project(const InputView& projections, const OutputView& volume, const CallOptions& call = {}) const;

  /// The diagonal of A A': for each pixel, the sum of its squared weights.
  void squared_row_norms(const OutputView& projections, const CallOptions& call = {}) const;

  /// The forward projection as a matrix on the host: pixels by voxels, both in C order.
  [[nodiscard]] SparseMatrix matrix() const;

  /// For each view, the gradient of <A volume, projections> with respect to its vectors, summed over the batch. For
  /// the gradient of a loss, pass as `projections` its gradient with respect to A volume. On a kink of the
  /// interpolation, the mean of both slopes counts. Device arrays are read after the work in `stream`; the call waits.
  /// A is by Joseph's model, so a projector that was asked for the footprint model refuses.
  [[nodiscard]] std::vector<ViewGradient> geometry_gradient(const InputView& volume, const InputView& projections,
                                                            Stream stream = nullptr) const;

  /// Waits for this projector's own streams. After false, `last_error()` has the cause.
  [[nodiscard]] bool synchronize() const noexcept;

  /// The bytes of device memory that this projector, its parent and their subsets hold together for tables and
  /// workspace.
  [[nodiscard]] Index workspace_bytes() const;

  /// For people and logs: the device and the kernels that a call on host arrays uses, and why no GPU if the
  /// automatic device found none. The wording may change.
  [[nodiscard]] std::string describe() const;

 private:
  friend class detail::Operator;
  std::shared_ptr<const detail::Operator> operator_;
};

/// The first cause of this thread's latest call that returned false; empty after one that returned true.
/// The text is valid until this thread's next call that returns a boolean.
RAYSUM_API const char* last_error() noexcept;

}  // namespace raysum
