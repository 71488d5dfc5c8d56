// Piece by piece on one stream: load, convolve, store. The workspace holds two buffers of a piece each.
#include <bit>
#include <cstdint>

#include "cuda/filter/kernels.hpp"
#include "cuda/filter/plans.hpp"
#include "cuda/support/plan_parts.hpp"
#include "src/support/fft.hpp"

namespace raysum::detail::gpu {
namespace {

constexpr Index kLeastTransform = 16;

// The next of five sizes in each octave. They have small prime factors, and few transforms are ever planned.
Index rounded_up(Index size) {
  const Index eighth = greater<Index>(static_cast<Index>(std::bit_floor(static_cast<std::uint64_t>(size))) / 8, 1);
  const Index eighths = ceil_div(size, eighth);
  return (eighths > 10 ? eighths + eighths % 2 : eighths) * eighth;
}

class FilterPlan final : public PlanWithTable {
 public:
  FilterPlan(const RowFilter& filter, Convolution convolution, const PlanOptions& options)
      : layout_(filter.layout),
        fourier_(convolution == Convolution::fourier),
        views_(std::ssize(filter.views)),
        lists_(std::ssize(filter.taps)),
        pitch_(fourier_ ? static_cast<int>(rounded_up(greater(Index{2} * layout_.length, kLeastTransform)))
                        : layout_.length),
        most_rows_(greater<Index>(options.piece_bytes / 2 / sizeof(float) / pitch_, 1)),
        factors_(add_to_table(filter.views)),
        profiles_(add_to_table(filter.profiles)),
        taps_(add_to_table(fourier_ ? spectra_of(filter) : taps_of(filter))) {}

  [[nodiscard]] Needs needs(Index batch) const override {
    const int rows = piece_rows(batch);
    return {.workspace_bytes = static_cast<std::size_t>(2 * buffer_bytes(rows)),
            .transforms = fourier_ ? TransformShape{pitch_, rows} : TransformShape{}};
  }

  void enqueue(Dispatcher& dispatcher, const Operands& operands) const override {
    const Index batch = operands.input.shape[0];
    const Index total = batch * views_ * layout_.rows;
    const int rows = piece_rows(batch);
    auto* const loaded = reinterpret_cast<float*>(operands.workspace);
    auto* const other = reinterpret_cast<float*>(operands.workspace + buffer_bytes(rows));
    // Only a spectrum needs the two more floats that a buffer has for each row.
    auto* const edges = reinterpret_cast<RowEdges*>(loaded + Index{rows} * pitch_);
    for (Index first = 0; first < total; first += rows) {
      const auto count = static_cast<int>(lesser<Index>(rows, total - first));
      const int filled = fourier_ ? rows : count;  // a transform takes a whole piece
      dispatcher.launch(0, load_rows_kernel(), warp_per_row(filled),
                        {operands.input,
                         {loaded, first, filled, pitch_},
                         layout_,
                         factors_.in(operands),
                         profiles_.in(operands),
                         edges});
      if (fourier_) {
        dispatcher.transform(0, {{pitch_, rows}, Direction::to_complex, loaded, other, operands.work_area});
        dispatcher.launch(0, scale_spectra_kernel(), warp_per_row(count),
                          {{other, first, count, pitch_ + 2}, taps_.in(operands), total / lists_});
        dispatcher.transform(0, {{pitch_, rows}, Direction::to_real, loaded, other, operands.work_area});
      } else {
        convolve(dispatcher, {loaded, first, count, pitch_}, other, taps_.in(operands), total / lists_);
      }
      dispatcher.launch(0, store_rows_kernel(), warp_per_row(count),
                        {operands.output,
                         {fourier_ ? loaded : other, first, count, pitch_},
                         layout_,
                         factors_.in(operands),
                         profiles_.in(operands),
                         edges});
    }
  }

 private:
  static LaunchShape warp_per_row(int rows) { return launch_shape(ceil_div(rows, kRowWarps), 32 * kRowWarps, 0); }

  static std::vector<float> taps_of(const RowFilter& filter) {
    std::vector<float> all;
    for (const std::vector<double>& taps : filter.taps) all.insert(all.end(), taps.begin(), taps.end());
    return all;
  }

  [[nodiscard]] std::vector<float> spectra_of(const RowFilter& filter) const {
    const CosineTransform transform(pitch_ / 2);
    std::vector<float> all;
    for (const std::vector<double>& taps : filter.taps) {
      for (const double factor : transform(taps)) all.push_back(static_cast<float>(factor / pitch_));
    }
    return all;
  }

  [[nodiscard]] int piece_rows(Index batch) const {
    const Index total = batch * views_ * layout_.rows;
    return static_cast<int>(rounded_up(ceil_div(total, ceil_div(total, most_rows_))));
  }

  [[nodiscard]] Index buffer_bytes(Index rows) const { return aligned(rows * (pitch_ + 2) * Index{sizeof(float)}); }

  // One launch for each run of rows that share their taps.
  void convolve(Dispatcher& dispatcher, const RowPiece& piece, float* target, const float* taps,
                Index rows_per_list) const {
    for (Index done = 0; done < piece.count;) {
      const Index list = (piece.first + done) / rows_per_list;
      const Index rows = lesser<Index>((list + 1) * rows_per_list - piece.first, piece.count) - done;
      const Index blocks = ceil_div(pitch_, kFilterThreads) * ceil_div<Index>(rows, kFilterLines);
      dispatcher.launch(
          0, convolve_rows_kernel(), launch_shape(blocks, kFilterThreads, kFilterSharedBytes),
          {piece.data + done * pitch_, target + done * pitch_, taps + list * pitch_, static_cast<int>(rows), pitch_});
      done += rows;
    }
  }

  RowLayout layout_;
  bool fourier_;
  Index views_;
  Index lists_;
  int pitch_;  // of the loaded rows; for a transform, so long that the convolution does not wrap around
  Index most_rows_;
  TableArray<ViewFactors> factors_;
  TableArray<float> profiles_;
  TableArray<float> taps_;  // or their spectra
};

}  // namespace

std::unique_ptr<Plan> make_filter_plan(const RowFilter& filter, Convolution convolution, const PlanOptions& options) {
  if (convolution == Convolution::fused) return make_short_filter_plan(filter);
  return std::make_unique<FilterPlan>(filter, convolution, options);
}

}  // namespace raysum::detail::gpu
