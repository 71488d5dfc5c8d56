// What both plans of the footprint family launch around step 1.
#pragma once

#include <array>

#include "cuda/families/footprint/kernels.hpp"
#include "cuda/support/plan.hpp"

namespace raysum::detail::gpu::footprints {

template <class T>
Box<T> box_of(const Strided<T>& array, Index member, const std::array<int, 3>& axes = {1, 2, 3}) {
  Box<T> box{array.data + member * array.stride[0], {}, {}};
  for (int k = 0; k < 3; ++k) {
    box.size[k] = static_cast<int>(array.shape[axes[k]]);
    box.stride[k] = array.stride[axes[k]];
  }
  return box;
}

/// The projections, whether they are the input or the output.
Box<float> pixels_of(const Operands& operands, Index member, bool forward);

void clear_member(Dispatcher& dispatcher, const Output& output, Index member);
void survey_member(Dispatcher& dispatcher, const Input& input, Index member, Survey* survey);

Placement placement_of(const VirtualDetector& detector, Index offset);

/// The length of the fewest equal parts that are no longer than `most`, or than 1.
int even_part(int length, Index most);

/// How some virtual detectors pass through steps 2 and 3, or their transposes: a few at a time.
class Resampling {
 public:
  Resampling() = default;

  /// The longest has `nz` cells along z. The workspace is under half a piece, or else that of one.
  Resampling(int detectors, int nz, int cols, Index piece_bytes);

  [[nodiscard]] Index workspace_bytes() const { return bytes_for(at_once_); }

  /// On stream 0. The means, edges and columns of `arguments` are set here.
  void to_pixels(Dispatcher& dispatcher, const ResampleArguments& arguments, std::byte* workspace) const;
  void to_cells(Dispatcher& dispatcher, const ResampleArguments& arguments, std::byte* workspace,
                Storage storage) const;

 private:
  [[nodiscard]] Index edges() const { return Index{ceil_div(nz_, kLines)} * (cols_ + 1); }  // of one virtual detector
  [[nodiscard]] Index bytes_for(int detectors) const;

  template <class Launch>
  void for_each_part(Dispatcher& dispatcher, ResampleArguments arguments, std::byte* workspace, Launch steps) const;

  int detectors_ = 0;
  int nz_ = 0;
  int cols_ = 0;
  int at_once_ = 0;
};

}  // namespace raysum::detail::gpu::footprints
