// The iterative solvers and their callbacks.
#include "raysum/solvers.hpp"

#include <algorithm>
#include <array>
#include <list>
#include <map>

#include "matlab/gateway/arrays.hpp"
#include "matlab/gateway/boundary.hpp"
#include "matlab/gateway/commands.hpp"
#include "matlab/gateway/messages.hpp"

namespace raysum::matlab {
namespace {

// While this lives, a callback can fetch the solver's volume by the ticket's number. No number is used twice.
class VolumeTicket {
 public:
  VolumeTicket(const SolverProgress& progress, Shape shape) : progress_(progress), shape_(std::move(shape)) {
    open_[number_] = this;
  }
  VolumeTicket(const VolumeTicket&) = delete;
  VolumeTicket& operator=(const VolumeTicket&) = delete;
  ~VolumeTicket() { open_.erase(number_); }

  [[nodiscard]] double number() const { return number_; }

  static mxArray* volume(double ticket) {
    const auto found = open_.find(ticket);
    if (found == open_.end() || found->first != ticket)
      refuse("volume() works only during the callback that it was given to. Call it there and keep the array.");
    const OutputArray copy({}, found->second->shape_);
    found->second->progress_.copy_volume(copy.view);
    return copy.array;
  }

 private:
  static inline std::map<double, const VolumeTicket*> open_;
  static inline double issued_ = 0;

  const SolverProgress& progress_;
  Shape shape_;
  double number_ = ++issued_;
};

// Calls `[stop, failure] = report(callback, iteration, residuals, ticket)`, which catches the callback's errors.
// Returns whether to stop. An error is left in `failure`, for the package to raise when C++ has returned.
bool report_to(const Value& report, const Value& callback, const SolverProgress& progress, const Shape& batch,
               const Shape& shape, mxArray*& failure) {
  const VolumeTicket ticket(progress, shape);
  std::array inputs{const_cast<mxArray*>(report.array()), const_cast<mxArray*>(callback.array()),
                    mxCreateDoubleScalar(progress.iterations), doubles(progress.residuals, batch),
                    mxCreateDoubleScalar(ticket.number())};
  std::array<mxArray*, 2> outputs{};
  const mxArray* trapped = in_interpreter(
      [&] { return mexCallMATLABWithTrap(outputs.size(), outputs.data(), inputs.size(), inputs.data(), "feval"); });
  if (trapped != nullptr) throw std::runtime_error("The callback could not be called.");
  const bool stop = Value(outputs[0], "stop").flag();
  for (mxArray* used : {inputs[2], inputs[3], inputs[4], outputs[0], failure}) mxDestroyArray(used);
  failure = outputs[1];
  return stop;
}

// The views of the array options point into `arrays`.
void read_solver_options(Arguments& arguments, SolverOptions& options, Index views, std::list<InputArray>& arrays) {
  if (const auto value = arguments.option("iterations")) options.iterations = value->count();
  for (const auto& [name, option] : {std::pair{"start", &options.start},
                                     {"min", &options.min},
                                     {"max", &options.max},
                                     {"volume_mask", &options.volume_mask},
                                     {"data_weights", &options.data_weights}}) {
    const std::optional<Value> value = arguments.option(name);
    if (!value) continue;
    const InputView view = arrays.emplace_back(*value).view();
    *option = view.shape().empty() ? NumberOrArray(value->elements<double>().front()) : NumberOrArray(view);
  }
  if (const auto value = arguments.option("relaxation")) options.relaxation = value->number();
  if (const auto value = arguments.option("tolerance")) options.tolerance = value->number();
  if (const auto value = arguments.option("subsets")) options.subsets = value->count();
  if (const auto value = arguments.option("order")) {
    const std::vector<Index> order = value->indices(detail::subset_count(options, views));
    options.order.assign(order.begin(), order.end());
  }
  if (const auto value = arguments.option("interpolate")) options.interpolate = value->flag();
  if (const auto value = arguments.option("scratch")) options.scratch = value->text();
}

const detail::NamedSolver& read_solver(const Value& value) {
  for (const detail::NamedSolver& solver : detail::kNamedSolvers) {
    if (value.text() == solver.name) return solver;
  }
  value.refuse("the name of a solver");
}

// A state travels as a struct of columns, and an empty one as `[]`.
CglsState read_cgls_state(const Value& value) {
  if (value.is_empty()) return {};
  value.require_object("CglsState");
  return {.direction = value.field("direction").elements<float>(),
          .weighted_residual = value.field("weighted_residual").elements<float>(),
          .squared_gradients = value.field("squared_gradients").elements<double>(),
          .residuals = value.field("residuals").elements<double>()};
}

mxArray* singles(const std::vector<float>& values) {
  const OutputArray column({}, {std::ssize(values)});
  std::copy(values.begin(), values.end(), column.view.data());
  return column.array;
}

mxArray* cgls_state_record(const CglsState& state) {
  const Shape members{std::ssize(state.residuals)};
  return record({{"kind", mxCreateString("CglsState")},
                 {"direction", singles(state.direction)},
                 {"weighted_residual", singles(state.weighted_residual)},
                 {"squared_gradients", doubles(state.squared_gradients, members)},
                 {"residuals", doubles(state.residuals, members)}});
}

}  // namespace

Results command::solve(Arguments& arguments) {
  const detail::NamedSolver& solver = read_solver(arguments.next("method"));
  SolverOptions options{.iterations = arguments.next("The default of iterations").count(), .poll = interruption()};
  const Value report = arguments.next("report");
  const Projector projector = read_projector(arguments.next("projector"));
  const InputArray projections(arguments.next("projections"), projector.scan());
  const double parameter = solver.parameter != nullptr ? arguments.required(solver.parameter).number() : 0;
  std::list<InputArray> arrays;
  read_solver_options(arguments, options, projector.scan().views(), arrays);
  const std::optional<Value> callback = arguments.option("callback");
  if (callback && !mxIsClass(callback->array(), "function_handle")) callback->refuse("a function handle");
  arguments.finish();

  const OutputArray volume(projections.batch(), projector.grid().shape());
  mxArray* failure = mxCreateDoubleMatrix(0, 0, mxREAL);
  if (callback) {
    options.callback = [&](const SolverProgress& progress) {
      return report_to(report, *callback, progress, projections.batch(), volume.view.shape(), failure);
    };
  }
  const SolverResult result = solver(projector, projections.view(), volume.view, parameter, options);
  return {volume.array,
          record({{"iterations", mxCreateDoubleScalar(result.iterations)},
                  {"residual", doubles(result.residuals, projections.batch())}}),
          failure};
}

Results command::resume_cgls(Arguments& arguments) {
  CglsState state = read_cgls_state(arguments.next("state"));
  const Projector projector = read_projector(arguments.next("projector"));
  const InputArray projections(arguments.next("projections"), projector.scan());
  SolverOptions options{.poll = interruption(), .resume = &state};
  std::list<InputArray> arrays;
  read_solver_options(arguments, options, projector.scan().views(), arrays);
  arguments.finish();

  const OutputArray volume(projections.batch(), projector.grid().shape());
  cgls(projector, projections.view(), volume.view, options);
  return {volume.array, cgls_state_record(state)};
}

Results command::present_volume(Arguments& arguments) {
  return {VolumeTicket::volume(arguments.next("ticket").number())};
}

}  // namespace raysum::matlab
