// One call of a preparing step: checks its arrays, chooses the device, and takes the arrays through it in blocks.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "src/backend/pass_queue.hpp"
#include "src/prepare/any_array.hpp"

namespace raysum::detail {

/// An array of a public call, and its name in messages.
struct NamedImages {
  const char* name;
  ImagesView view;
};

/// How a step's work may be cut.
struct Blocking {
  /// Whether a block is some rows of all views, and not some whole views.
  bool needs_sinograms = false;

  /// Whether the passes get the right result if `Block::in` and `Block::out` are the same memory.
  bool works_in_place = false;

  /// How many floats the step allocates for each pixel of the input, roughly.
  double work_per_pixel = 0;
};

/// A part of a step's arrays, in the memory of `queue`. Both are (views, rows, cols).
struct Block {
  PassQueue& queue;
  Source in;
  Target out;   ///< Holds any values at first.
  Index first;  ///< The index of its first view, or of its first row if the step needs sinograms.
};

class StepCall {
 public:
  /// On the CPU, several threads run this at once.
  using Work = std::function<void(const Block&)>;

  /// `inputs` are all that the call reads. The first may be `out` itself. `out` must have `out_shape`.
  StepCall(const std::vector<NamedImages>& inputs, const ImagesView& out, const Shape& out_shape,
           PrepareOptions options);

  /// For work that all blocks share.
  [[nodiscard]] PassQueue& queue() const { return *queue_; }

  /// The whole array as floats in the queue's memory, with its axes of length 1 repeated to `extent`.
  [[nodiscard]] Source whole(const AnyArray& array, Extent extent) const;

  /// An array in the queue's memory.
  [[nodiscard]] AnyArray described(const Target& array) const;

  void store(PassQueue& queue, const Source& from, const AnyArray& to) const;

  /// `in` and `out` have as many views, or as many rows if the step needs sinograms.
  void for_each_block(const AnyArray& in, const AnyArray& out, Blocking blocking, const Work& work) const;

  /// The same for the first input and the output of the call, member by member. It ends the call.
  void run(Blocking blocking, const Work& work, TwoAxes meaning = TwoAxes::sinogram) const;

  void finish() const { queue_->finish(); }

 private:
  [[nodiscard]] bool is_at_hand(const AnyArray& array) const;
  void load(PassQueue& queue, AnyArray from, const Target& to) const;

  ImagesView in_, out_;
  std::optional<int> gpu_;
  std::unique_ptr<PassQueue> queue_;
};

}  // namespace raysum::detail
