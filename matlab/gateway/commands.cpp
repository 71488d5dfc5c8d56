#include "matlab/gateway/commands.hpp"

#include "matlab/gateway/boundary.hpp"
#include "matlab/gateway/messages.hpp"

namespace raysum::matlab {
namespace {

constexpr std::pair<const char*, Results (*)(Arguments&)> kCommands[] = {
    {"grid", command::grid},
    {"covering", command::covering},
    {"scan", command::scan},
    {"parallel_beam", command::parallel_beam},
    {"cone_beam", command::cone_beam},
    {"parallel_vectors", command::parallel_vectors},
    {"cone_vectors", command::cone_vectors},
    {"join_scans", command::join_scans},
    {"subset", command::subset},
    {"shifted", command::shifted},
    {"rotated", command::rotated},
    {"corrected", command::corrected},
    {"binned", command::binned},
    {"describe", command::describe},
    {"model", command::model},
    {"workspace_bytes", command::workspace_bytes},
    {"gpus", command::gpus},
    {"release_cached_memory", command::release_cached_memory},
    {"forward_project", command::forward_project},
    {"back_project", command::back_project},
    {"squared_row_norms", command::squared_row_norms},
    {"norm", command::norm},
    {"transposed_matrix", command::transposed_matrix},
    {"fbp", command::fbp},
    {"line_integrals", command::line_integrals},
    {"binned_images", command::binned_images},
    {"remove_zingers", command::remove_zingers},
    {"remove_rings", command::remove_rings},
    {"retrieve_phase", command::retrieve_phase},
    {"linearize", command::linearize},
    {"solve", command::solve},
    {"resume_cgls", command::resume_cgls},
    {"present_volume", command::present_volume},
    {"write_file", command::write_file},
};

}  // namespace

std::function<void()> interruption() {
#ifdef HAVE_OCTAVE
  // Octave looks for a pending interrupt before each statement.
  return [] { in_interpreter([] { return mexEvalString("if false, end"); }); };
#else
  return {};
#endif
}

std::vector<mxArray*> run(std::span<const mxArray* const> inputs) {
  detail::notation = kNotation;
  Arguments arguments(inputs);
  const Value name = arguments.next("The command");
  const std::string wanted = name.text();
  for (const auto& [known, function] : kCommands) {
    if (wanted == known) return function(arguments);
  }
  name.refuse("one that the package of this build uses");
}

}  // namespace raysum::matlab
