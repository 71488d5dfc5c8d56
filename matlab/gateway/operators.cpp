// The linear maps of a projector.
#include <algorithm>

#include "matlab/gateway/arrays.hpp"
#include "matlab/gateway/commands.hpp"
#include "raysum/fbp.hpp"
#include "raysum/solvers.hpp"

namespace raysum::matlab {
namespace {

FbpOptions read_fbp_options(Arguments& arguments) {
  FbpOptions options{.poll = interruption()};
  if (const auto value = arguments.option("filter"); value && mxIsChar(value->array())) {
    constexpr Filter filters[] = {Filter::ramp,    Filter::shepp_logan, Filter::cosine,
                                  Filter::hamming, Filter::hann,        Filter::parzen};
    options.filter = filters[value->choice({"ramp", "shepp-logan", "cosine", "hamming", "hann", "parzen"})];
  } else if (value) {
    options.response = value->columns();
  }
  if (const auto value = arguments.option("kernel")) options.kernel = value->columns();
  if (const auto value = arguments.option("cutoff")) options.cutoff = value->number();
  if (const auto value = arguments.option("padding")) options.padding = value->number() == 0 ? 0 : value->count();
  if (const auto value = arguments.option("weighting"))
    options.weighting = value->choice({"auto", "uniform"}) == 0 ? Weighting::automatic : Weighting::uniform;
  arguments.finish();
  return options;
}

}  // namespace

Results command::forward_project(Arguments& arguments) {
  const Projector projector = read_projector(arguments.next("projector"));
  const InputArray volume(arguments.next("volume"), projector.grid());
  arguments.finish();
  const OutputArray projections(volume.batch(), projector.scan().shape());
  projector.forward_project(volume.view(), projections.view, {.poll = interruption()});
  return {projections.array};
}

Results command::back_project(Arguments& arguments) {
  const Projector projector = read_projector(arguments.next("projector"));
  const InputArray projections(arguments.next("projections"), projector.scan());
  CallOptions call{.poll = interruption()};
  if (const auto value = arguments.option("interpolate")) call.interpolate = value->flag();
  arguments.finish();
  const OutputArray volume(projections.batch(), projector.grid().shape());
  projector.back_project(projections.view(), volume.view, call);
  return {volume.array};
}

Results command::squared_row_norms(Arguments& arguments) {
  const Projector projector = read_projector(arguments.next("projector"));
  const OutputArray projections({}, projector.scan().shape());
  projector.squared_row_norms(projections.view, {.poll = interruption()});
  return {projections.array};
}

Results command::norm(Arguments& arguments) {
  const Projector projector = read_projector(arguments.next("projector"));
  NormOptions options{.poll = interruption()};
  if (const auto value = arguments.option("tolerance")) options.tolerance = value->number();
  arguments.finish();
  return {mxCreateDoubleScalar(spectral_norm(projector, options))};
}

// MATLAB compresses columns, so the compressed rows are the transpose.
Results command::transposed_matrix(Arguments& arguments) {
  const SparseMatrix matrix = read_projector(arguments.next("projector")).matrix();
  mxArray* array = mxCreateSparse(matrix.cols, matrix.rows, std::max<std::size_t>(matrix.values.size(), 1), mxREAL);
  std::copy(matrix.row_starts.begin(), matrix.row_starts.end(), mxGetJc(array));
  std::copy(matrix.columns.begin(), matrix.columns.end(), mxGetIr(array));
  std::copy(matrix.values.begin(), matrix.values.end(), static_cast<double*>(mxGetData(array)));
  return {array};
}

Results command::fbp(Arguments& arguments) {
  const Projector projector = read_projector(arguments.next("projector"));
  const InputArray projections(arguments.next("projections"), projector.scan());
  const FbpOptions options = read_fbp_options(arguments);
  const OutputArray volume(projections.batch(), projector.grid().shape());
  const FbpReport report = raysum::fbp(projector, projections.view(), volume.view, options);
  Results warnings;
  for (const std::string& warning : report.warnings) warnings.push_back(mxCreateString(warning.c_str()));
  return {volume.array, cell(warnings)};
}

}  // namespace raysum::matlab
