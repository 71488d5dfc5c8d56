// From counts to line integrals.
#include "src/prepare/correction.hpp"

#include <algorithm>
#include <cmath>

#include "src/prepare/step_call.hpp"
#include "src/support/notation.hpp"

namespace raysum {
namespace detail {
namespace {

/// A pixel is hot if it shows this many times the open beam.
constexpr float kHot = 4;

using AirColumns = std::optional<std::pair<Index, Index>>;

// All that the passes need to know of the beam, in the queue's memory.
struct BeamArrays {
  Source dark;
  BeamOfViews beam;
  bool has_flats;
  Source levels{};
};

Shape shape_of_frame(const char* name, const std::optional<ImagesView>& frames) {
  if (!frames) return {};
  const Shape& shape = frames->shape();
  if (shape.size() > 3 || std::ranges::count(shape, 0) > 0) {
    refuse_argument(name, "has shape ", shape_text(shape), ", but must be ", axes_text({"frames", "rows", "cols"}),
                    ", ", axes_text({"rows", "cols"}), " or one row.");
  }
  return {shape.begin() + (shape.size() == 3 ? 1 : 0), shape.end()};
}

bool ends_in(const Shape& shape, const Shape& end) {
  return shape.size() >= end.size() && std::equal(end.rbegin(), end.rend(), shape.rbegin());
}

// Tells what counts of two axes hold.
TwoAxes check_counts(const Shape& shape, const Shape& frame, const AirColumns& air) {
  if (shape.empty() || !ends_in(shape, frame)) {
    refuse_argument("counts", "has shape ", shape_text(shape),
                    ", but must end in that of a frame of the flats and darks, ", shape_text(frame), ".");
  }
  if (air && !(0 <= air->first && air->first < air->second && air->second <= shape.back())) {
    refuse_argument("air_columns", "runs from ", shown_index(air->first), " to ", shown_index(air->second - 1),
                    ", but must name some of the ", shape.back(), " columns.");
  }
  return frame.size() == 2 ? TwoAxes::image : TwoAxes::sinogram;
}

void append(std::vector<NamedImages>& inputs, const char* name, const std::optional<ImagesView>& view) {
  if (view) inputs.push_back({name, *view});
}

AnyArray frames_of(const ImagesView& view) { return members_of(view, TwoAxes::image).front(); }

Target constant(const StepCall& call, Extent extent, float value) {
  const Target array = call.queue().allocate(extent);
  call.queue().run(extent, Fill{array, value});
  return array;
}

Source mean_frame(const StepCall& call, const ImagesView& view, Extent extent) {
  const AnyArray frames = frames_of(view);
  if (frames.extent.i == 1) return call.whole(frames, extent);
  const AnyArray mean = call.described(call.queue().allocate({1, frames.extent.j, frames.extent.k}));
  call.for_each_block(frames, mean, {.needs_sinograms = true}, [](const Block& block) {
    block.queue.run(block.out.extent, MeanOfFrames{block.in, block.out});
  });
  return call.whole(mean, extent);
}

// The dark and the open beam, as frames of this extent.
std::pair<Source, Source> dark_and_beam(const StepCall& call, const FlatsAndDarks& references, Extent extent) {
  const Source dark = references.darks ? mean_frame(call, *references.darks, extent) : constant(call, extent, 0);
  if (!references.flats) return {dark, constant(call, extent, 1)};
  const Source flat = mean_frame(call, *references.flats, extent);
  const Target beam = call.queue().allocate(extent);
  call.queue().run(extent, OpenBeam{flat, dark, beam});
  return {dark, beam};
}

// The entries of a list of one number a view, from `first` on.
Source from_view(Source list, Index first) {
  list.data += first;
  return list;
}

void take_logarithms(const StepCall& call, const BeamArrays& arrays, const AirColumns& air, TwoAxes meaning) {
  const float hot = arrays.has_flats ? -std::log(kHot) : -INFINITY;
  const auto work = [&](const Block& block) {
    PassQueue& queue = block.queue;
    const Extent extent = block.out.extent;
    const Extent lines{1, extent.i, extent.j};
    const BeamOfViews beam{arrays.beam.before, arrays.beam.after, from_view(arrays.beam.shares, block.first)};
    queue.run(extent, TakeLogarithm{block.in, arrays.dark, beam, block.out});
    queue.run(lines, FillBrokenPixels{block.out, beam, hot});
    if (arrays.levels.data != nullptr)
      queue.run(extent, SubtractLevels{block.out, from_view(arrays.levels, block.first)});
    if (!air) return;
    const Target of_rows = queue.allocate(lines);
    const Target middle = queue.allocate({1, extent.i, 2});
    const Target of_views = queue.allocate({1, 1, extent.i});
    queue.run(lines, MeanOfColumns{block.out, of_rows, air->first, air->second});
    queue.run(lines, FindMiddleValues{of_rows, middle});  // A holder may cross the columns in some rows.
    queue.run(of_views.extent, MeanOfColumns{middle, of_views, 0, 2});
    queue.run(extent, SubtractLevels{block.out, of_views});
  };
  call.run({.works_in_place = true}, work, meaning);
}

}  // namespace

Shape frame_shape(const FlatsAndDarks& references) {
  const Shape flat = shape_of_frame("flats", references.flats);
  const Shape dark = shape_of_frame("darks", references.darks);
  if (!ends_in(flat, dark) && !ends_in(dark, flat))
    refuse("A frame of flats has shape ", shape_text(flat), ", but one of darks has ", shape_text(dark), ".");
  return flat.size() > dark.size() ? flat : dark;
}

void open_beam(const FlatsAndDarks& references, const OutputView& out, const PrepareOptions& options) {
  const Extent frame = extent_of(frame_shape(references), TwoAxes::image);
  std::vector<NamedImages> inputs{{"out", out}};
  append(inputs, "flats", references.flats);
  append(inputs, "darks", references.darks);
  const StepCall call(inputs, out, {2, frame.j, frame.k}, options);
  const auto [dark, beam] = dark_and_beam(call, references, frame);
  call.store(call.queue(), dark, frames_of(out).part(0, 1));
  call.store(call.queue(), beam, frames_of(out).part(1, 1));
  call.finish();
}

void correct(const ImagesView& counts, const KnownBeam& known, const OutputView& out, const PrepareOptions& options) {
  const TwoAxes meaning = check_counts(counts.shape(), known.beam.shape(), known.air_columns);
  const Extent extent = extent_of(counts.shape(), meaning);
  std::vector<NamedImages> inputs{{"counts", counts}, {"darks", known.dark}, {"flats", known.beam}};
  append(inputs, "flats", known.later_beam);
  for (const auto& list : {known.shares, known.levels}) {
    if (list && list->shape() != Shape{extent.i}) refuse("There are ", extent.i, " views, but not as many numbers.");
    append(inputs, "levels", list);
  }
  const StepCall call(inputs, out, counts.shape(), options);
  if (extent.size() == 0) return call.finish();
  const auto frame = [&](const InputView& view) { return call.whole(frames_of(view), {1, extent.j, extent.k}); };
  const auto list = [&](const InputView& view) { return call.whole(frames_of(view), {1, 1, extent.i}); };
  const Source before = frame(known.beam);
  take_logarithms(call,
                  {.dark = frame(known.dark),
                   .beam = {before, known.later_beam ? frame(*known.later_beam) : before,
                            known.shares ? list(*known.shares) : constant(call, {1, 1, extent.i}, 0)},
                   .has_flats = known.has_flats,
                   .levels = known.levels ? list(*known.levels) : Source{}},
                  known.air_columns, meaning);
}

}  // namespace detail

void line_integrals(const ImagesView& counts, const FlatsAndDarks& references, const OutputView& out,
                    const PrepareOptions& options) {
  using namespace detail;
  const TwoAxes meaning = check_counts(counts.shape(), frame_shape(references), references.air_columns);
  std::vector<NamedImages> inputs{{"counts", counts}};
  append(inputs, "flats", references.flats);
  append(inputs, "darks", references.darks);
  const StepCall call(inputs, out, counts.shape(), options);
  const Extent extent = extent_of(counts.shape(), meaning);
  if (extent.size() == 0) return call.finish();
  const auto [dark, beam] = dark_and_beam(call, references, {1, extent.j, extent.k});
  take_logarithms(call, {dark, {beam, beam, constant(call, {1, 1, extent.i}, 0)}, references.flats.has_value()},
                  references.air_columns, meaning);
}

}  // namespace raysum
