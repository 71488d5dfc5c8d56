#include "src/solvers/solve.hpp"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <string_view>

#include "src/operators/array_checks.hpp"
#include "src/operators/batch_array.hpp"
#include "src/operators/placement.hpp"
#include "src/support/message.hpp"

namespace raysum::detail {
namespace {

bool is_number(const NumberOrArray& value, double number) {
  return std::holds_alternative<double>(value) && std::get<double>(value) == number;
}

void check_numbers(const Method& method, const SolverOptions& options, Index views) {
  if (options.iterations < 1) refuse_argument("iterations", "is ", options.iterations, ", but must be positive.");
  if (!(options.tolerance >= 0 && std::isfinite(options.tolerance)))
    refuse_argument("tolerance", "is ", options.tolerance, ", but must be finite and not negative.");
  const double relaxation = options.relaxation;
  if (relaxation != 1 && method.most_relaxation == 0)
    refuse_argument("relaxation", "is ", relaxation, ", but ", method.name, " finds its own steps.");
  if (relaxation != 1 && !(relaxation > 0 && relaxation < method.most_relaxation))
    refuse_argument("relaxation", "is ", relaxation, ", but ", method.name, " needs one between 0 and ",
                    method.most_relaxation, ".");
  if (!method.has_bounds && !(is_number(options.min, -INFINITY) && is_number(options.max, INFINITY)))
    refuse("min or max is set, but ", method.name, " cannot keep bounds. Use sirt, sart or tv.");
  if (options.subsets != 0 && !method.has_subsets)
    refuse_argument("subsets", "is ", options.subsets, ", but ", method.name, " has none. Use sart or osem.");
  if (options.subsets < 0 || options.subsets > views)
    refuse_argument("subsets", "is ", options.subsets, ", but must be from 1 to the scan's ", views, " views.");
  if (options.interpolate && !method.can_interpolate)
    refuse_argument("interpolate", "is set, but ", method.name, " converges only with the exact adjoint.");
  if (!options.order.empty() && !method.has_subsets)
    refuse_argument("order", "is set, but ", method.name, " has no subsets. Use sart or osem.");
  for (const Index subset : options.order) {
    if (const Index count = subset_count(options, views); subset < 0 || subset >= count)
      refuse_argument("order", "holds ", subset, ", but there are ", count, " subsets, which count from 0.");
  }
}

// A number or an array that the caller gave.
struct Operand {
  const char* name;
  Space space;
  NumberOrArray given;
  std::optional<BatchArray<const float>> array{};
  bool is_on_gpu = false;
  Field field{};
};

// The first element at which a step counts something, found by halving its domain along one axis after another.
std::optional<At> first_counted(Job& job, CountOutside step) {
  const std::vector<Sums> counts = job.run(step, {});
  const auto found = std::ranges::find_if(counts, [](const Sums& count) { return count.first > 0; });
  if (found == counts.end()) return std::nullopt;
  const Index member = found - counts.begin();
  Index(&shape)[4] = step.over.shape;
  for (int axis = 1; axis < 4; ++axis) {
    Index clean = 0;
    for (Index length = shape[axis]; clean + 1 < length;) {
      shape[axis] = (clean + length) / 2;
      (job.run(step, {})[member].first > 0 ? length : clean) = shape[axis];
    }
    shape[axis] = clean + 1;
  }
  return At{member, shape[1] - 1, shape[2] - 1, shape[3] - 1};
}

float value_at(Job& job, const Field& field, At at) {
  float value = field.constant;
  if (field.array.data != nullptr) job.download(at.in(field.array), contiguous(&value, {1, 1, 1, 1}));
  return value;
}

template <class... Rule>
void require_between(Job& job, const Operand& operand, const Field& low, const Field& high, const Field& gate,
                     const Rule&... rule) {
  CountOutside step{{nullptr, {1, 1, 1, 1}, {}}, operand.field, low, high, gate};
  for (const Field& field : {step.values, low, high, gate}) {
    for (int axis = 0; axis < 4; ++axis)
      step.over.shape[axis] = std::max(step.over.shape[axis], field.array.shape[axis]);
  }
  const std::optional<At> at = first_counted(job, step);
  if (!at) return;
  if (!operand.array) refuse_argument(operand.name, "is ", std::get<double>(operand.given), ", but must be ", rule...);
  refuse_argument(operand.name, "holds ", value_at(job, operand.field, *at), " at ",
                  tuple_text(operand.array->position(*at)), ", but must be ", rule...);
}

class Call {
 public:
  Call(const Method& method, const Operator& a, const InputView& projections, const OutputView& volume,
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
    Placement placement(a.options());
    Index brought = 0;
    out_is_on_gpu_ = placement.add("volume", volume.device(), out_.first());
    for (Operand* const operand : operands()) {
      const InputView* const view = std::get_if<InputView>(&operand->given);
      if (view == nullptr) continue;
      const Shape& full = operand->space == Space::volume ? volume.shape() : projections.shape();
      operand->array.emplace(operand->name, *view, operand->space, full, a.grid().ndim());
      operand->is_on_gpu = placement.add(operand->name, view->device(), operand->array->first());
      if (!operand->is_on_gpu || !operand->array->whole()) brought += operand->array->size();
      if (operand == &start_ && start_.array->is(out_)) continue;
      check_disjoint({operand->name, view->data(), view->shape(), view->strides()},
                     {"volume", volume.data(), volume.shape(), volume.strides()});
    }
    bench_.emplace(a, placement,
                   Workbench::Order{out_.members(), method.holdings, brought, options.stream, options.poll,
                                    options.scratch, options.interpolate});
    for (Operand* const operand : operands()) {
      operand->field = operand->array
                           ? Field(operand->array->bring(bench_->job(), bench_->is_on_gpu() && !operand->is_on_gpu))
                           : Field(static_cast<float>(std::get<double>(operand->given)));
    }
  }

  void check_ranks(const Method& method, const SolverOptions& options) const {
    if (a_.team() == nullptr) return;
    const auto real = [](Index value) { return static_cast<double>(value); };
    Index order = 0;
    for (const Index subset : options.order) order = (order * 31 + subset + 1) % 1000000007;
    a_.team()->require_same("the solver, its options or the batch",
                            {real(std::hash<std::string_view>()(method.name) % 65536 + 16), real(a_.scan().views()),
                             real(out_.members()), real(options.iterations), real(options.subsets), options.tolerance,
                             real(weights_.field.members()), real(mask_.field.members()), start_.field.is(0) ? 1. : 0.,
                             options.interpolate ? 1. : 0., real(order), options.relaxation, method.weight});
  }

  void check_values(const Method& method) const {
    Job& job = bench_->job();
    require_between(job, weights_, 0, FLT_MAX, 1, "finite and not negative.");
    require_between(job, data_, -FLT_MAX, FLT_MAX, weights_.field,
                    "finite. To ignore a measurement, give it a weight of 0 in data_weights.");
    require_between(job, mask_, 0, 1, 1, "from 0 to 1.");
    require_between(job, start_, -FLT_MAX, FLT_MAX, 1, "finite in float32.");
    require_between(job, max_, -FLT_MAX, INFINITY, 1, "a number, or infinity for no bound.");
    require_between(job, min_, -INFINITY, FLT_MAX, 1, "a number, or minus infinity for no bound.");
    require_between(job, min_, -INFINITY, max_.field, 1, "at most max.");
    if (!method.is_positive) return;
    require_between(job, data_, 0, FLT_MAX, weights_.field, "at least 0 for ", method.name,
                    ". If that is noise, clip it to 0.");
    for (const Operand* const operand : {&start_, &max_})
      require_between(job, *operand, 0, INFINITY, 1, "at least 0 for ", method.name, ".");
  }

  SolverResult run(const SolverOptions& options, const std::function<void(Problem&)>& iterate) {
    Job& job = bench_->job();
    const WorkArrays make(*bench_, a_);
    const bool is_foreign = bench_->is_on_gpu() && !out_is_on_gpu_;
    const std::optional<Output> direct = is_foreign ? std::nullopt : out_.whole();
    const Output x = direct ? *direct : make.volume(out_.members());
    job.run(Combine{x, start_.field}, {{1}});

    const Input all_data = make.shape_of_projections(x.shape[0]);
    const auto matrix = as_linear_operator(a_, *bench_);
    Problem problem{*bench_,
                    *matrix,
                    make,
                    {data_.field, weights_.field},
                    {mask_.field, min_.field, max_.field},
                    x,
                    start_.field.is(0),
                    {*bench_, options, bench_->run(Products{all_data, data_.field, {}, weights_.field}, {}),
                     [&](const OutputView& to) { copy_volume(make, x, to); }}};
    iterate(problem);
    if (!direct) out_.fill(job, is_foreign, x.read_only());
    job.finish(/*wait=*/true);
    return problem.progress.result();
  }

 private:
  std::array<Operand*, 6> operands() { return {&data_, &weights_, &start_, &mask_, &min_, &max_}; }

  void copy_volume(const WorkArrays& make, Output x, const OutputView& to) {
    if (to.shape() != volume_.shape() || to.device().kind() != Device::Kind::cpu)
      refuse("copy_volume got an array of shape ", tuple_text(to.shape()), ", but needs one on the host of shape ",
             tuple_text(volume_.shape()), ".");
    const BatchArray<float> target("The copy", to, Space::volume, to.shape(), a_.grid().ndim());
    check_writable({"The copy", to.data(), to.shape(), to.strides()});
    if (!is_contiguous(x)) {
      if (packed_.data == nullptr) packed_ = make.volume(x.shape[0]);
      bench_->run(Combine{packed_, x}, {{1}});
      x = packed_;
    }
    target.fill(bench_->job(), /*is_foreign=*/true, x.read_only());
  }

  const Operator& a_;
  const OutputView& volume_;
  BatchArray<float> out_;
  Operand data_, weights_, start_, mask_, min_, max_;
  bool out_is_on_gpu_ = false;
  std::optional<Workbench> bench_;
  Output packed_;
};

}  // namespace

SolverResult solve(const Method& method, const Projector& projector, const InputView& projections,
                   const OutputView& volume, const SolverOptions& options,
                   const std::function<void(Problem&)>& iterate) {
  return reporting_memory([&] {
    const Operator& a = Operator::of(projector);
    check_numbers(method, options, a.scan().views());
    const Arguments checked(a.shapes(), {{Space::projections, &projections}}, {Space::volume, &volume});
    if (a.is_empty(checked)) return SolverResult{};
    Call call(method, a, projections, volume, options);
    call.check_ranks(method, options);
    call.check_values(method);
    return call.run(options, iterate);
  });
}

}  // namespace raysum::detail
