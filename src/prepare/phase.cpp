// Paganin's filter, 1 / (1 + l^2 k^2) on the transmissions, with l^2 = distance x wavelength x delta / beta / (4 pi).
//
// The left half of a padded image is the real part of a complex one, and the right half its imaginary part. Along the
// rows that is the remainder modulo X^half - i, so a transform with a twist of a quarter turn gives the spectrum of the
// real rows at no further cost. What wraps around them changes its sign, which does not matter behind the padding.
#include "src/prepare/phase.hpp"

#include <cmath>
#include <numbers>

#include "src/prepare/fourier.hpp"
#include "src/prepare/step_call.hpp"
#include "src/support/message.hpp"

namespace raysum {
namespace detail {
namespace {

constexpr double kKevMetres = 1.239841984e-9;  // a photon's energy times its wavelength
constexpr double kLongestFilter = 400;         // pixels
constexpr double kHighestEnergy = 1000;        // keV
constexpr Index kCacheLineFloats = 16;
constexpr Index kNarrowestStrip = 64;

void check_filter_length(double length) {
  if (length <= kLongestFilter) return;
  refuse_argument("delta_beta", "makes the filter smooth over ", std::round(length), " pixels, but it can take ",
                  kLongestFilter, " at most. Check the units of the energy, the distance and the pixel size.");
}

// Rows lie an odd number of cache lines apart, so that those of a strip spread over the whole cache.
ComplexArray allocate_complex(PassQueue& queue, Extent extent) {
  const Index pitch = (ceil_div(extent.k, kCacheLineFloats) | 1) * kCacheLineFloats;
  const auto plane = [&] { return queue.allocate({extent.i, extent.j, pitch}).columns(0, extent.k); };
  return {plane(), plane()};
}

ComplexArray some_columns(const ComplexArray& array, Index first, Index count) {
  return {array.re.columns(first, count), array.im.columns(first, count)};
}

// How many transforms of `length` are taken through all their stages together: on the CPU, those that fit its cache.
Index strip_width(const PassQueue& queue, Index length) {
  return greater(queue.task_floats() / (2 * length) / kCacheLineFloats * kCacheLineFloats, kNarrowestStrip);
}

class PaganinFilter {
 public:
  PaganinFilter(PassQueue& queue, Extent images, FilterLengths lengths)
      : top_(images.j > 1 ? filter_reach(lengths.rows) : 0),
        left_(filter_reach(lengths.cols)),
        down_(queue, {fourier_length(images.j + 2 * top_), 0}),
        across_(queue, {fourier_length(ceil_div<Index>(images.k, 2) + left_), 0.25}),
        lengths_(lengths) {
    if (images.j == 1) lengths_.rows = 0;
  }

  [[nodiscard]] Index padded_pixels() const { return down_.axis().length * 2 * across_.axis().length; }

  void operator()(const Block& block) const {
    const Index views = block.in.extent.i;
    const ComplexArray images = allocate_complex(block.queue, {views, down_.axis().length, across_.axis().length});
    const Index width = strip_width(block.queue, views * down_.axis().length);
    for (Index first = 0; first < across_.axis().length; first += width)
      start_columns(block, some_columns(images, first, width), first - left_);
    filter_rows(block.queue, images);
    for (Index first = 0; first < across_.axis().length; first += width)
      finish_columns(block, some_columns(images, first, width), first - left_);
  }

 private:
  // `column` is that of the image at which the strip's real part starts.
  void start_columns(const Block& block, const ComplexArray& strip, Index column) const {
    for (const auto& [part, first] : {std::pair{strip.re, column}, {strip.im, column + across_.axis().length}})
      block.queue.run(part.extent, PadTransmissions{block.in, part, static_cast<int>(-top_), static_cast<int>(first)});
    down_.forward(block.queue, strip);
  }

  void finish_columns(const Block& block, const ComplexArray& strip, Index column) const {
    down_.inverse(block.queue, strip);
    const auto most_gain =
        static_cast<float>(std::log1p(std::pow(std::numbers::pi * std::hypot(lengths_.rows, lengths_.cols), 2)));
    for (auto [part, start] : {std::pair{strip.re, column}, {strip.im, column + across_.axis().length}}) {
      const Index first = greater<Index>(start, 0);
      const Index count = lesser(start + part.extent.k, block.out.extent.k) - first;
      if (count <= 0) continue;
      part.data += top_ * part.stride_j + first - start;
      const Target out = block.out.columns(first, count);
      block.queue.run(out.extent, RetrievedIntegrals{part, block.in.columns(first, count), out, most_gain});
    }
  }

  // The rows of all views are filtered alike, so that even those of a sinogram fill the vectors.
  void filter_rows(PassQueue& queue, const ComplexArray& images) const {
    const Index rows = images.re.extent.i * images.re.extent.j;
    const Index length = across_.axis().length;
    const float* const of_rows = squares(queue, down_.axis(), lengths_.rows, rows);
    const float* const of_columns = squares(queue, across_.axis(), lengths_.cols, length);
    const Index width = lesser(strip_width(queue, length), rows);
    const ComplexArray transposed = allocate_complex(queue, {1, length, width});
    for (Index first = 0; first < rows; first += width) {
      const ComplexArray strip = some_columns(transposed, 0, rows - first);
      const auto some_rows = [&](const Target& plane) {
        return Target{&plane(0, first, 0), {1, strip.re.extent.k, length}, 0, plane.stride_j};
      };
      const ComplexArray band{some_rows(images.re), some_rows(images.im)};
      queue.run(strip.re.extent, TransposeComplex{band, strip});
      across_.forward(queue, strip);
      queue.run(strip.re.extent,
                DampFrequencies{strip, of_columns, of_rows + first, 2 / static_cast<float>(padded_pixels())});
      across_.inverse(queue, strip);
      queue.run(band.re.extent, TransposeComplex{strip, band});
    }
  }

  static const float* squares(PassQueue& queue, FourierAxis axis, double length, Index count) {
    const Target table = queue.allocate({1, 1, count});
    queue.run(table.extent, SquaredFrequencies{axis, length, table});
    return table.data;
  }

  Index top_, left_;  // the padding before the image; that after it is at least as wide
  FourierPlan down_, across_;
  FilterLengths lengths_;
};

}  // namespace

FilterLengths filter_lengths(const PhaseSetup& setup) {
  for (const auto& [name, value] : {std::pair{"delta_beta", setup.delta_beta},
                                    {"energy", setup.energy},
                                    {"propagation_distance", setup.propagation_distance},
                                    {"pixel_size", setup.pixel_height},
                                    {"pixel_size", setup.pixel_width},
                                    {"magnification", setup.magnification}}) {
    if (!(value > 0 && std::isfinite(value))) refuse_argument(name, "is ", value, ", but must be positive and finite.");
  }
  if (setup.energy > kHighestEnergy)
    refuse_argument("energy", "is ", setup.energy, ", but must be in keV, and at most ", kHighestEnergy, ".");
  // At the sample, the distance and the pixels are both smaller by the magnification.
  const double fringe_area = kKevMetres / setup.energy * setup.propagation_distance * setup.magnification;
  const double length = std::sqrt(fringe_area * setup.delta_beta / (4 * std::numbers::pi));
  const FilterLengths lengths{length / setup.pixel_height, length / setup.pixel_width};
  check_filter_length(greater(lengths.rows, lengths.cols));
  return lengths;
}

// The weight is exp(-d / l) / 2, and the kink of the response at the Nyquist frequency adds a ripple that falls as 1 /
// d^2.
Index filter_reach(double length) {
  check_filter_length(length);
  const double ripple = std::pow(length / (1 + std::pow(std::numbers::pi * length, 2)), 2);
  return static_cast<Index>(std::ceil(std::hypot(11 * length, std::sqrt(ripple / 1e-5))));
}

void retrieve_phase(const ImagesView& projections, FilterLengths lengths, const OutputView& out,
                    const PrepareOptions& options) {
  const Extent images = checked_projections(projections);
  const StepCall call({{"projections", projections}}, out, projections.shape(), options);
  const PaganinFilter filter(call.queue(), images, lengths);
  const double growth = static_cast<double>(filter.padded_pixels()) / static_cast<double>(images.j * images.k);
  call.run({.works_in_place = true, .work_per_pixel = 2.2 * growth}, std::cref(filter));
}

}  // namespace detail

Index phase_halo_rows(const PhaseSetup& setup) { return detail::filter_reach(detail::filter_lengths(setup).rows); }

void retrieve_phase(const ImagesView& projections, const PhaseSetup& setup, const OutputView& out,
                    const PrepareOptions& options) {
  detail::retrieve_phase(projections, detail::filter_lengths(setup), out, options);
}

}  // namespace raysum
