#include "src/solvers/operand.hpp"

#include <algorithm>

#include "src/support/notation.hpp"

namespace raysum::detail {
namespace {

bool counted_any(const Sums& count) { return count.first > 0; }

// The first element at which a step counts something, found by halving its domain along one axis after another.
std::optional<At> first_counted(WorkQueue& queue, CountOutside step) {
  const std::vector<Sums> counts = queue.run(step, {});
  const auto found = std::ranges::find_if(counts, counted_any);
  if (found == counts.end()) return std::nullopt;
  const Index member = found - counts.begin();
  Index(&shape)[4] = step.over.shape;
  for (int axis = 1; axis < 4; ++axis) {
    Index clean = 0;
    for (Index length = shape[axis]; clean + 1 < length;) {
      shape[axis] = (clean + length) / 2;
      (counted_any(queue.run(step, {})[member]) ? length : clean) = shape[axis];
    }
    shape[axis] = clean + 1;
  }
  return At{member, shape[1] - 1, shape[2] - 1, shape[3] - 1};
}

float value_at(WorkQueue& queue, const Field& field, At at) {
  float value = field.constant;
  if (field.array.data != nullptr) queue.download(at.in(field.array), contiguous(&value, {1, 1, 1, 1}));
  return value;
}

}  // namespace

void require_between(WorkQueue& queue, const Operand& operand, const Field& low, const Field& high,
                     const std::string& rule, const Field& gate) {
  CountOutside step{
      .over = {nullptr, {1, 1, 1, 1}, {}}, .values = operand.field, .low = low, .high = high, .gate = gate};
  for (const Field& field : {step.values, low, high, gate}) {
    for (int axis = 0; axis < 4; ++axis)
      step.over.shape[axis] = std::max(step.over.shape[axis], field.array.shape[axis]);
  }
  const std::optional<At> at = first_counted(queue, step);
  if (!at) return;
  if (!operand.array) refuse_argument(operand.name, "is ", std::get<double>(operand.given), ", but must be ", rule);
  refuse_argument(operand.name, "holds ", value_at(queue, operand.field, *at), " at ",
                  position_text(operand.array->position(*at)), ", but must be ", rule);
}

}  // namespace raysum::detail
