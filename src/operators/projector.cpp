#include "raysum/projector.hpp"

#include <exception>

#include "src/geometry/matrix.hpp"
#include "src/operators/operator.hpp"
#include "src/support/last_error.hpp"
#include "src/support/message.hpp"

namespace raysum {

using namespace detail;

namespace {

void apply(const Operator& a, Operation operation, const std::optional<Argument<const float>>& input,
           const Argument<float>& output, const CallOptions& call) {
  reporting_memory([&] {
    if (call.interpolate && operation == Operation::squared_row_norms) {
      refuse_argument("interpolate", "is set, but squared_row_norms has no interpolating form.");
    }
    a.run({a.shared_geometry(), operation}, input, output, call);
  });
}

}  // namespace

Projector::Projector(const Grid& grid, const Scan& scan, const ProjectorOptions& options)
    : operator_(reporting_memory([&] { return std::make_shared<const Operator>(grid, scan, options); })) {}

Projector Projector::subset(const std::vector<Index>& views) const {
  Projector part = *this;
  part.operator_ = reporting_memory([&] { return std::make_shared<const Operator>(*operator_, views); });
  return part;
}

Projector Projector::with_scan(const Scan& scan) const {
  Projector other = *this;
  other.operator_ = reporting_memory([&] { return std::make_shared<const Operator>(*operator_, scan); });
  return other;
}

const Grid& Projector::grid() const { return operator_->grid(); }
const Scan& Projector::scan() const { return operator_->scan(); }
const ProjectorOptions& Projector::options() const { return operator_->options(); }

void Projector::forward_project(const InputView& volume, const OutputView& projections, const CallOptions& call) const {
  apply(*operator_, call.interpolate ? Operation::spreading : Operation::forward, {{Space::volume, &volume}},
        {Space::projections, &projections}, call);
}

void Projector::back_project(const InputView& projections, const OutputView& volume, const CallOptions& call) const {
  apply(*operator_, call.interpolate ? Operation::interpolating : Operation::adjoint,
        {{Space::projections, &projections}}, {Space::volume, &volume}, call);
}

void Projector::squared_row_norms(const OutputView& projections, const CallOptions& call) const {
  apply(*operator_, Operation::squared_row_norms, std::nullopt, {Space::projections, &projections}, call);
}

SparseMatrix Projector::matrix() const {
  return reporting_memory([&] {
    if (operator_->ranks() != nullptr) refuse("A projector that ranks share has no matrix.");
    return matrix_of(operator_->geometry(), operator_->backends().cpu().begin(nullptr)->memory_bytes() / 2);
  });
}

// Waits for every device, even after one has failed: their work still uses the caller's memory.
bool Projector::synchronize() const noexcept {
  return succeeds([&] {
    std::exception_ptr first;
    for (Backend* backend : operator_->backends().made_for_gpus()) {
      try {
        backend->synchronize();
      } catch (const std::exception&) {
        if (!first) first = std::current_exception();
      }
    }
    if (first) std::rethrow_exception(first);
  });
}

Index Projector::workspace_bytes() const {
  Index bytes = 0;
  for (const Backend* backend : operator_->backends().made_for_gpus()) bytes += backend->workspace_bytes();
  return bytes;
}

std::string Projector::describe() const {
  return reporting_memory([&] { return operator_->backends().describe(operator_->geometry()); });
}

}  // namespace raysum
