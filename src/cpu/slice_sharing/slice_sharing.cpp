#include "src/cpu/slice_sharing/slice_sharing.hpp"

#include <optional>
#include <utility>

#include "src/cpu/families.hpp"
#include "src/cpu/slice_sharing/slice_groups.hpp"

namespace raysum::detail::cpu {
namespace {

Plan plan(const Geometry& geometry, Operation operation) {
  if (operation == Operation::spreading) return {};
  std::optional<SliceStack> found = as_slice_stack(geometry, operation);
  if (!found || !can_pack(*found)) return {};
  return [stack = std::move(*found), operation](const Machine& machine, const Input& input, const Output& output) {
    if (operation == Operation::forward) return forward_project(machine, stack, input, output);
    if (operation == Operation::squared_row_norms) return squared_row_norms(machine, stack, output);
    back_project(machine, stack, input, output);
  };
}

}  // namespace

const Family kSliceSharing{.name = "slice-sharing", .plan = plan, .updates_per_second = 8e9, .slices_at_once = 64};

}  // namespace raysum::detail::cpu
