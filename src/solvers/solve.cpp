#include "src/solvers/solve.hpp"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <string_view>

#include "src/operators/array_checks.hpp"
#include "src/operators/device_choice.hpp"
#include "src/solvers/operand.hpp"
#include "src/support/notation.hpp"

namespace raysum::detail {
namespace {

bool is_number(const NumberOrArray& value, double number) {
  return std::holds_alternative<double>(value) && std::get<double>(value) == number;
}

void check_solver_options(const SolverTraits& solver, const SolverOptions& options, Index views) {
  if (options.iterations < 1) refuse_argument("iterations", "is ", options.iterations, ", but must be positive.");
  if (!(options.tolerance >= 0 && std::isfinite(options.tolerance)))
    refuse_argument("tolerance", "is ", options.tolerance, ", but must be finite and not negative.");
  const double relaxation = options.relaxation;
  if (relaxation != 1 && solver.most_relaxation == 0)
    refuse_argument("relaxation", "is ", relaxation, ", but ", solver.name, " finds its own steps.");
  if (relaxation != 1 && !(relaxation > 0 && relaxation < solver.most_relaxation))
    refuse_argument("relaxation", "is ", relaxation, ", but ", solver.name, " needs one between 0 and ",
                    solver.most_relaxation, ".");
  if (!solver.has_bounds && !(is_number(options.min, -INFINITY) && is_number(options.max, INFINITY)))
    refuse("min or max is set, but ", solver.name, " cannot keep bounds. Use sirt, sart or tv.");
  if (options.subsets != 0 && !solver.has_subsets)
    refuse_argument("subsets", "is ", options.subsets, ", but ", solver.name, " has none. Use sart or osem.");
  if (options.subsets < 0 || options.subsets > views)
    refuse_argument("subsets", "is ", options.subsets, ", but must be from 1 to the scan's ", views, " views.");
  if (options.interpolate && !solver.can_interpolate)
    refuse_argument("interpolate", "is set, but ", solver.name, " converges only with the exact adjoint.");
  if (options.resume != nullptr && !solver.can_resume)
    refuse_argument("resume", "is set, but ", solver.name, " has no such state. Pass the last volume as start.");
  if (!options.order.empty() && !solver.has_subsets)
    refuse_argument("order", "is set, but ", solver.name, " has no subsets. Use sart or osem.");
  for (const Index subset : options.order) {
    if (const Index count = subset_count(options, views); subset < 0 || subset >= count)
      refuse_argument("order", "holds ", subset, ", but there are ", count, " subsets, which count from 0.");
  }
}

// One call of a solver, with its arrays.
class SolverCall {
 public:
  SolverCall(const SolverTraits& solver, const Operator& a, const InputView& projections, const OutputView& volume,
             const SolverOptions& options)
      : a_(a),
        volume_(volume),
        out_("volume", volume, Space::volume, volume.shape(), a.grid().ndim()),
        data_{"projections", Space::projections, projections},
        weights_{"data_weights", Space::projections, options.data_weights},
        start_{"start", Space::volume, options.start},
        mask_{"volume_mask", Space::volume, options.volume_mask},
        min_{"min", Space::volume, options.min},
        max_{"max", Space::volume, options.max} {
    DeviceChoice choice(a.options());
    Index uploaded_elements = 0;
    out_is_on_gpu_ = choice.add("volume", volume.device(), out_.first());
    for (Operand* const operand : operands()) {
      const InputView* const view = std::get_if<InputView>(&operand->given);
      if (view == nullptr) continue;
      const Shape& full = operand->space == Space::volume ? volume.shape() : projections.shape();
      operand->array.emplace(operand->name, *view, operand->space, full, a.grid().ndim());
      operand->is_on_gpu = choice.add(operand->name, view->device(), operand->array->first());
      if (!operand->is_on_gpu || !operand->array->whole()) uploaded_elements += operand->array->size();
      if (operand == &start_ && start_.array->is(out_)) continue;
      check_disjoint(named(operand->name, *view), named("volume", volume));
    }
    workspace_.emplace(a, choice,
                       SolverWorkspace::Request{.members = out_.members(),
                                                .arrays = solver.arrays,
                                                .uploaded_elements = uploaded_elements,
                                                .stream = options.stream,
                                                .poll = options.poll,
                                                .scratch = options.scratch,
                                                .interpolates = options.interpolate});
    for (Operand* const operand : operands()) {
      operand->field =
          operand->array
              ? Field(operand->array->as_input(workspace_->queue(), workspace_->is_on_gpu() && !operand->is_on_gpu))
              : Field(static_cast<float>(std::get<double>(operand->given)));
    }
  }

  // Refuses a call on which the ranks disagree. The name and the order are compared by their hashes.
  void check_ranks(const SolverTraits& solver, const SolverOptions& options) const {
    if (a_.ranks() == nullptr) return;
    const auto real = [](Index value) { return static_cast<double>(value); };
    Index order = 0;
    for (const Index subset : options.order) order = (order * 31 + subset + 1) % 1000000007;
    a_.ranks()->require_same("the solver, its options or the batch",
                             {real(std::hash<std::string_view>()(solver.name) % 65536 + 16), real(a_.scan().views()),
                              real(out_.members()), real(options.iterations), real(options.subsets), options.tolerance,
                              real(weights_.field.members()), real(mask_.field.members()), start_.field.is(0) ? 1. : 0.,
                              options.interpolate ? 1. : 0., real(order), options.relaxation, solver.parameter});
  }

  void check_values(const SolverTraits& solver) const {
    WorkQueue& queue = workspace_->queue();
    require_between(queue, weights_, 0, FLT_MAX, "finite and not negative.");
    require_between(queue, data_, -FLT_MAX, FLT_MAX,
                    "finite. To ignore a measurement, give it a weight of 0 in data_weights.", weights_.field);
    require_between(queue, mask_, 0, 1, "from 0 to 1.");
    require_between(queue, start_, -FLT_MAX, FLT_MAX, "finite in float32.");
    require_between(queue, max_, -FLT_MAX, INFINITY, "a number, or infinity for no bound.");
    require_between(queue, min_, -INFINITY, FLT_MAX, "a number, or minus infinity for no bound.");
    require_between(queue, min_, -INFINITY, max_.field, "at most max.");
    if (!solver.needs_nonnegative) return;
    if (a_.geometry().model() == Model::joseph) {
      require_between(queue, data_, 0, FLT_MAX,
                      text("at least 0 for ", solver.name, ". If that is noise, clip it to 0."), weights_.field);
    }
    for (const Operand* const operand : {&start_, &max_})
      require_between(queue, *operand, 0, INFINITY, text("at least 0 for ", solver.name, "."));
  }

  SolverResult run(const SolverTraits& solver, const SolverOptions& options,
                   const std::function<void(Problem&)>& iterate) {
    WorkQueue& queue = workspace_->queue();
    const WorkArrays arrays(*workspace_, a_);
    const bool needs_download = workspace_->is_on_gpu() && !out_is_on_gpu_;
    // The solver works in the output itself if it can.
    const std::optional<Output> direct = needs_download ? std::nullopt : out_.whole();
    const Output x = direct ? *direct : arrays.volume(out_.members());
    const auto [squared_data_norms, data_sums] =
        workspace_->run(Products{.over = arrays.shape_of_projections(x.shape[0]),
                                 .a = data_.field,
                                 .b = weights_.field,
                                 .weights = weights_.field});
    // The footprint model itself projects an edge to values under 0, so there only the sum tells a wrong sign.
    if (const double least = std::ranges::min(data_sums); solver.needs_nonnegative && least < 0)
      refuse_argument(data_.name, "adds up to ", least, ", but must be at least 0 for ", solver.name, ".");
    queue.copy(start_.field, x);
    Problem problem{.workspace = *workspace_,
                    .a = {a_.shared_geometry(), *workspace_},
                    .arrays = arrays,
                    .data = {.values = data_.field, .weights = weights_.field},
                    .constraints = {.mask = mask_.field, .min = min_.field, .max = max_.field},
                    .x = x,
                    .starts_from_zero = start_.field.is(0),
                    .progress = {*workspace_, options, squared_data_norms,
                                 [&](const OutputView& to) { copy_volume(arrays, x, to); }}};
    iterate(problem);
    if (!direct) out_.copy_from(queue, needs_download, x.read_only());
    queue.finish(/*wait=*/true);
    return problem.progress.result();
  }

 private:
  std::array<Operand*, 6> operands() { return {&data_, &weights_, &start_, &mask_, &min_, &max_}; }

  void copy_volume(const WorkArrays& arrays, Output x, const OutputView& to) {
    if (to.shape() != volume_.shape() || to.device().kind() != Device::Kind::cpu)
      refuse("copy_volume got an array of shape ", shape_text(to.shape()), ", but needs one on the host of shape ",
             shape_text(volume_.shape()), ".");
    const BatchArray<float> target("The copy", to, Space::volume, to.shape(), a_.grid().ndim());
    check_writable(named("The copy", to));
    if (!is_contiguous(x)) {
      if (packed_.data == nullptr) packed_ = arrays.volume(x.shape[0]);
      workspace_->queue().copy(x, packed_);
      x = packed_;
    }
    target.copy_from(workspace_->queue(), /*needs_download=*/true, x.read_only());
  }

  const Operator& a_;
  const OutputView& volume_;
  BatchArray<float> out_;
  Operand data_, weights_, start_, mask_, min_, max_;
  bool out_is_on_gpu_ = false;
  std::optional<SolverWorkspace> workspace_;
  Output packed_;  // a contiguous copy of x, for `copy_volume`
};

}  // namespace

SolverResult solve(const SolverTraits& solver, const Projector& projector, const InputView& projections,
                   const OutputView& volume, const SolverOptions& options,
                   const std::function<void(Problem&)>& iterate) {
  return reporting_memory([&] {
    const Operator& a = Operator::of(projector);
    check_solver_options(solver, options, a.scan().views());
    const CallArrays checked(a.shapes(), {{Space::projections, &projections}}, {Space::volume, &volume});
    if (a.is_empty(checked)) return SolverResult{};
    SolverCall call(solver, a, projections, volume, options);
    call.check_ranks(solver, options);
    call.check_values(solver);
    return call.run(solver, options, iterate);
  });
}

}  // namespace raysum::detail
