#include "src/cpu/general/general.hpp"

#include "src/cpu/families.hpp"

namespace raysum::detail::cpu {
namespace {

Plan plan(const Geometry& geometry, Operation operation) {
  if (!is_projection(operation)) return {};
  return [&geometry, operation](const Machine& machine, const Input& input, const Output& output) {
    if (operation == Operation::interpolating) return interpolate_views(machine, geometry, input, output);
    trace_rays(machine, geometry, operation, input, output);
  };
}

}  // namespace

const Family kGeneral{.name = "general", .plan = plan};

}  // namespace raysum::detail::cpu
