// The steps between a detector's counts and a reconstruction.
#include "raysum/prepare.hpp"

#include <algorithm>

#include "matlab/gateway/arrays.hpp"
#include "matlab/gateway/commands.hpp"

namespace raysum::matlab {
namespace {

// The options that all steps take. A step reads its own first.
PrepareOptions read_prepare_options(Arguments& arguments) {
  PrepareOptions options{.poll = interruption()};
  if (const auto value = arguments.option("device"))
    options.device = value->device("'auto', 'cpu', 'cuda' or 'cuda:N'");
  if (const auto value = arguments.option("threads")) options.threads = value->count();
  if (const auto value = arguments.option("memory_limit")) options.memory_limit = value->bytes();
  arguments.finish();
  return options;
}

// Runs `step(out, options)`, and returns its output.
template <class Step>
Results result_of_step(Arguments& arguments, const Shape& shape, const Step& step) {
  const PrepareOptions options = read_prepare_options(arguments);
  const OutputArray out({}, shape);
  step(out.view, options);
  return {out.array};
}

std::pair<Index, Index> read_column_range(const Value& value, Index cols) {
  const std::vector<Index> columns = value.indices(cols);
  if (std::ranges::adjacent_find(columns, [](Index a, Index b) { return b != a + 1; }) != columns.end())
    value.refuse("neighbouring columns, such as 1:20");
  return {columns.front(), columns.back() + 1};
}

// The core would name a bad length in metres, and not as it was given.
std::vector<double> read_lengths(const Value& value, std::size_t most, const char* expected) {
  std::vector<double> lengths = value.numbers();
  if (lengths.size() > most || !std::ranges::all_of(lengths, [](double length) { return length > 0; }))
    value.refuse(expected);
  return lengths;
}

PhaseSetup read_phase_setup(Arguments& arguments) {
  constexpr double kMetres[] = {1, 1e-2, 1e-3, 1e-6, 1e-9};
  PhaseSetup setup{.delta_beta = arguments.required("delta_beta").number(),
                   .energy = arguments.required("energy").number()};
  const double distance = read_lengths(arguments.required("propagation_distance"), 1, "one positive length").front();
  const std::vector<double> pixel = read_lengths(arguments.required("pixel_size"), 2, "a positive length, or [du dv]");
  const double metres = kMetres[arguments.required("length_unit").choice({"m", "cm", "mm", "um", "nm"})];
  setup.propagation_distance = distance * metres;
  setup.pixel_width = pixel.front() * metres;
  setup.pixel_height = pixel.back() * metres;
  if (const auto value = arguments.option("magnification")) setup.magnification = value->number();
  return setup;
}

}  // namespace

Results command::line_integrals(Arguments& arguments) {
  const InputImages counts(arguments.next("counts"), 2);
  FlatsAndDarks references;
  std::optional<InputImages> flats;
  std::optional<InputImages> darks;
  if (const auto value = arguments.next_if_given("flats")) references.flats = flats.emplace(*value, 0).view();
  if (const auto value = arguments.next_if_given("darks")) references.darks = darks.emplace(*value, 0).view();
  if (const auto value = arguments.option("air_columns"))
    references.air_columns = read_column_range(*value, counts.shape().back());
  return result_of_step(arguments, counts.shape(), [&](const OutputView& out, const PrepareOptions& options) {
    raysum::line_integrals(counts.view(), references, out, options);
  });
}

Results command::binned_images(Arguments& arguments) {
  const Value images = arguments.next("projections");
  const Value factor = arguments.next("factor");
  Shape factors = flipped(factor.integers());
  if (factors.size() > 2 || std::ranges::min(factors) < 1) factor.refuse("a positive integer, or [cols rows]");
  // A matrix is one image beside two factors, and a 2D scan beside one.
  const InputImages projections(images, factors.size() + 1);
  Shape shape = projections.shape();
  if (shape.size() > 2) factors.resize(2, factors.front());
  std::transform(factors.rbegin(), factors.rend(), shape.rbegin(), shape.rbegin(),
                 [](Index pixels, Index length) { return length / pixels; });
  return result_of_step(arguments, shape, [&](const OutputView& out, const PrepareOptions& options) {
    raysum::binned(projections.view(), factors, out, options);
  });
}

Results command::remove_zingers(Arguments& arguments) {
  const InputImages projections(arguments.next("projections"), 2);
  double threshold = kZingerThreshold;
  if (const auto value = arguments.option("threshold")) threshold = value->number();
  return result_of_step(arguments, projections.shape(), [&](const OutputView& out, const PrepareOptions& options) {
    raysum::remove_zingers(projections.view(), out, threshold, options);
  });
}

Results command::remove_rings(Arguments& arguments) {
  const InputImages projections(arguments.next("projections"), 2);
  RingSetup setup;
  if (const auto value = arguments.option("width")) setup.width = value->count();
  if (const auto value = arguments.option("axis_column")) setup.axis_column = value->number();
  return result_of_step(arguments, projections.shape(), [&](const OutputView& out, const PrepareOptions& options) {
    raysum::remove_rings(projections.view(), out, setup, options);
  });
}

Results command::retrieve_phase(Arguments& arguments) {
  const InputImages projections(arguments.next("projections"), 2);
  const PhaseSetup setup = read_phase_setup(arguments);
  return result_of_step(arguments, projections.shape(), [&](const OutputView& out, const PrepareOptions& options) {
    raysum::retrieve_phase(projections.view(), setup, out, options);
  });
}

Results command::linearize(Arguments& arguments) {
  const InputImages projections(arguments.next("projections"), 2);
  const Value terms = arguments.next("coefficients");
  const std::vector<double> coefficients = terms.is_empty() ? std::vector<double>{} : terms.numbers();
  return result_of_step(arguments, projections.shape(), [&](const OutputView& out, const PrepareOptions& options) {
    raysum::linearize(projections.view(), coefficients, out, options);
  });
}

}  // namespace raysum::matlab
