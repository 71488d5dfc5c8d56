// Entry points for code that already owns pitched device memory.
//
// `xsize` and `pitch` are bytes, and planes lie `pitch * ysize` apart. A plane of the volume is one z slice.
// Each call spreads its work over non-blocking streams that it creates, synchronizes and checks every one of them
// before it destroys it, and waits for nothing else on the device. After false, `last_error()` has the first cause.
#pragma once

#include <cuda_runtime_api.h>

#include <optional>

#include "raysum/raysum.hpp"

namespace raysum::cuda {

/// What a plane of the projections holds. It is never guessed. In 2D either is one plane of (views, cols).
enum class Layout {
  views,      ///< (views, rows, cols)
  sinograms,  ///< (rows, views, cols)
};

struct Options {
  Layout layout = Layout::views;
  Precision precision = Precision::fast;
  std::optional<Supersampling> supersampling{};  ///< As in `ProjectorOptions`.
  bool accumulate = false;                       ///< Adds to the output instead of overwriting it.
  bool interpolate = false;  ///< For `back_project`: the interpolating back projection instead of the adjoint.
  int streams = 0;           ///< The most streams to create; 0 lets Raysum choose.

  /// The call starts after the work now in this stream. The default follows the default stream and no other.
  cudaStream_t after = cudaStreamPerThread;

  std::optional<Model> model{};  ///< As in `ProjectorOptions`.
};

/// Reads `volume` and writes `projections`.
[[nodiscard]] RAYSUM_API bool forward_project(cudaPitchedPtr volume, cudaPitchedPtr projections, const Grid& grid,
                                              const Scan& scan, const Options& options = {}) noexcept;

/// Reads `projections` and writes `volume`.
[[nodiscard]] RAYSUM_API bool back_project(cudaPitchedPtr volume, cudaPitchedPtr projections, const Grid& grid,
                                           const Scan& scan, const Options& options = {}) noexcept;

/// Writes the diagonal of A A' to `projections`.
[[nodiscard]] RAYSUM_API bool squared_row_norms(cudaPitchedPtr projections, const Grid& grid, const Scan& scan,
                                                const Options& options = {}) noexcept;

using raysum::last_error;

}  // namespace raysum::cuda
