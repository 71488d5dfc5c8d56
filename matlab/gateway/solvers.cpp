// The iterative solvers and their callbacks.
#include "raysum/solvers.hpp"

#include <array>
#include <list>
#include <map>

#include "matlab/gateway/arrays.hpp"
#include "matlab/gateway/boundary.hpp"
#include "matlab/gateway/commands.hpp"
#include "matlab/gateway/messages.hpp"

namespace raysum::matlab {
namespace {

// While it lives, a callback can fetch the volume by its ticket. Tickets are never used twice.
class Offer {
 public:
  Offer(const SolverProgress& progress, Shape shape) : progress_(progress), shape_(std::move(shape)) {
    open_[ticket_] = this;
  }
  Offer(const Offer&) = delete;
  Offer& operator=(const Offer&) = delete;
  ~Offer() { open_.erase(ticket_); }

  [[nodiscard]] double ticket() const { return ticket_; }

  static mxArray* volume(double ticket) {
    const auto found = open_.find(ticket);
    if (found == open_.end() || found->first != ticket)
      refuse("volume() works only during the callback that it was given to. Call it there and keep the array.");
    const OutputArray copy({}, found->second->shape_);
    found->second->progress_.copy_volume(copy.view);
    return copy.array;
  }

 private:
  static inline std::map<double, const Offer*> open_;
  static inline double issued_ = 0;

  const SolverProgress& progress_;
  Shape shape_;
  double ticket_ = ++issued_;
};

// Calls `[stop, failure] = report(callback, iteration, residuals, ticket)`, which catches the callback's errors.
// Returns whether to stop. An error is left in `failure`, for the package to raise when C++ has returned.
bool report_to(const Value& report, const Value& callback, const SolverProgress& progress, const Shape& batch,
               const Shape& shape, mxArray*& failure) {
  const Offer offer(progress, shape);
  std::array inputs{const_cast<mxArray*>(report.array()), const_cast<mxArray*>(callback.array()),
                    mxCreateDoubleScalar(progress.iterations), doubles(progress.residuals, batch),
                    mxCreateDoubleScalar(offer.ticket())};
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
    const std::vector<Index> order = value->indices(options.subsets > 0 ? options.subsets : std::min<Index>(views, 10));
    options.order.assign(order.begin(), order.end());
  }
  if (const auto value = arguments.option("interpolate")) options.interpolate = value->flag();
  if (const auto value = arguments.option("scratch")) options.scratch = value->text();
}

}  // namespace

Results command::solve(Arguments& arguments) {
  constexpr std::array solvers{&sirt, &sart, &cgls, &osem};
  const std::size_t method = arguments.next("method").choice({"sirt", "sart", "cgls", "osem", "tv"});
  const bool is_tv = method == solvers.size();
  SolverOptions options{.iterations = arguments.next("The default of iterations").count(), .poll = interruption()};
  const Value report = arguments.next("report");
  const Projector projector = read_projector(arguments.next("projector"));
  const InputArray projections(arguments.next("projections"), projector.scan());
  const double weight = is_tv ? arguments.required("weight").number() : 0;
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
  SolverResult result = is_tv ? tv(projector, projections.view(), volume.view, weight, options)
                              : solvers.at(method)(projector, projections.view(), volume.view, options);
  return {volume.array,
          record({{"iterations", mxCreateDoubleScalar(result.iterations)},
                  {"residual", doubles(result.residuals, projections.batch())}}),
          failure};
}

Results command::present_volume(Arguments& arguments) { return {Offer::volume(arguments.next("ticket").number())}; }

}  // namespace raysum::matlab
