// The steps between a detector's counts and a reconstruction.
//
// Images are (views, rows, cols), with any axes before those as a batch, or (views, cols) in 2D. A step's output may be
// its input itself, but may not overlap it otherwise.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

#include "raysum/array_view.hpp"

namespace raysum {

enum class ElementType { float32, float16, uint8, uint16, uint32, int16, int32 };

template <class T>
constexpr ElementType element_type() {
  if constexpr (std::is_same_v<T, std::uint8_t>) return ElementType::uint8;
  if constexpr (std::is_same_v<T, std::uint16_t>) return ElementType::uint16;
  if constexpr (std::is_same_v<T, std::uint32_t>) return ElementType::uint32;
  if constexpr (std::is_same_v<T, std::int16_t>) return ElementType::int16;
  if constexpr (std::is_same_v<T, std::int32_t>) return ElementType::int32;
  static_assert(
      sizeof(T) <= 4 && (std::is_same_v<T, float> || std::is_integral_v<T>)&&!(std::is_signed_v<T> && sizeof(T) == 1),
      "Images hold float, or integers of a type that ElementType lists.");
  return ElementType::float32;
}

/// Like an `InputView`, but of any `ElementType`. Host integers travel to a GPU as they are.
class ImagesView : public ArrayView<const void> {
 public:
  /// A contiguous array in C order.
  template <class T>
  ImagesView(const T* data, Shape shape, Device device = Device::cpu())
      : ArrayView(data, std::move(shape), device), type_(element_type<T>()) {}

  template <class T>
  ImagesView(const ArrayView<T>& view)
      : ImagesView(view.data(), element_type<std::remove_const_t<T>>(), view.shape(), view.strides(), view.device()) {}

  ImagesView(const void* data, ElementType type, Shape shape, Shape strides, Device device)
      : ArrayView(data, std::move(shape), std::move(strides), device), type_(type) {}

  [[nodiscard]] ElementType type() const { return type_; }

 private:
  ElementType type_;
};

struct PrepareOptions {
  /// By default a step runs where its arrays lie. With a GPU, host arrays pass through it in pieces.
  Device device = Device::automatic();

  int threads = 0;         ///< CPU threads; 0 takes every core that the process may use.
  Index memory_limit = 0;  ///< The bytes of a GPU's work arrays, unless one image or sinogram needs more. 0 is 512 MiB.

  /// With device arrays, the step is ordered like a kernel on this stream. With a host array too, it waits for its
  /// work.
  Stream stream = nullptr;
  bool wait = false;  ///< Makes it wait in any case.

  std::function<void()> poll{};  ///< As in `CallOptions`.
};

struct FlatsAndDarks {
  /// The open beam: a stack (frames, rows, cols), one frame, one row or a number. A stack is averaged, from three
  /// frames on without each pixel's extremes. Without flats, the counts are taken for transmissions.
  std::optional<ImagesView> flats{};
  std::optional<ImagesView> darks{};  ///< Likewise, with no beam.

  /// The first and the end of a range of columns that see only air. Each view is scaled so that their mean is 0 in
  /// the median row.
  std::optional<std::pair<Index, Index>> air_columns{};
};

/// -log((counts - dark) / (flat - dark)), which is always finite: dead, zero and hot pixels are filled in from their
/// row. `counts` may also be a single row, or a single image beside flats or darks of that shape.
RAYSUM_API void line_integrals(const ImagesView& counts, const FlatsAndDarks& references, const OutputView& out,
                               const PrepareOptions& options = {});

/// The means of `factors` pixels, as (rows, cols) or in 2D (cols): the data for `Scan::binned`.
RAYSUM_API void binned(const ImagesView& projections, const Shape& factors, const OutputView& out,
                       const PrepareOptions& options = {});

inline constexpr double kZingerThreshold = 0.05;

/// Replaces spots of up to 2 x 2 pixels whose line integral is lower than all around it, by over `threshold` and over
/// the noise. Images of one or two rows are compared with the neighbouring views instead.
RAYSUM_API void remove_zingers(const ImagesView& projections, const OutputView& out,
                               double threshold = kZingerThreshold, const PrepareOptions& options = {});

/// An experiment with phase contrast by propagation. Lengths are in metres.
struct PhaseSetup {
  double delta_beta = 0;            ///< Of the material, whose refractive index is 1 - delta + i beta.
  double energy = 0;                ///< In keV.
  double propagation_distance = 0;  ///< From the sample to the detector.
  double pixel_width = 0;           ///< At the detector.
  double pixel_height = pixel_width;
  double magnification = 1;  ///< The distance from the source to the detector, over that to the sample.
};

/// Paganin's method: the line integrals that an object of one material would give without the fringes. They are always
/// finite, and at most -log(1e-6).
RAYSUM_API void retrieve_phase(const ImagesView& projections, const PhaseSetup& setup, const OutputView& out,
                               const PrepareOptions& options = {});

/// How many more rows a band needs on each side, for `retrieve_phase` to give it the values of the whole image.
RAYSUM_API Index phase_halo_rows(const PhaseSetup& setup);

struct RingSetup {
  Index width = 21;

  /// Where the axis lands in every row, so that what is concentric with it stays. By default each row's is estimated.
  std::optional<double> axis_column{};
};

/// Evens out stripes of up to `width / 2` columns, and repairs columns that are stuck or flicker. Each row is treated
/// alone, with its views in any order. A host array must be finite; on a GPU, other values stay as they are.
RAYSUM_API void remove_rings(const ImagesView& projections, const OutputView& out, const RingSetup& setup = {},
                             const PrepareOptions& options = {});

/// Corrects beam hardening: p + C2 p^2 + C3 p^3 + ..., for up to 8 `coefficients` C2, C3, ...
RAYSUM_API void linearize(const ImagesView& projections, const std::vector<double>& coefficients, const OutputView& out,
                          const PrepareOptions& options = {});

}  // namespace raysum
