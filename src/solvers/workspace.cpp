#include "src/solvers/workspace.hpp"

#include <algorithm>
#include <utility>

#include "src/streaming/pausing.hpp"
#include "src/support/message.hpp"

namespace raysum::detail {
namespace {

constexpr Index kFloat = sizeof(float);

// Arrays in a file start at multiples of this many elements, which is a cache line.
constexpr Index kAlignment = 16;

// Arrays that only save time may take the device's memory divided by this.
constexpr Index kSpareDivisor = 8;

// An estimate of the rate at which the host's threads go through a solver's arrays in each iteration.
constexpr double kHostBytesPerSecond = 10e9;

Mapping own_piece(const Operator& a, Operation operation) {
  const Mapping whole{a.shared_geometry(), operation};
  return a.ranks() != nullptr ? RowExchange::own_piece(*a.ranks(), whole) : whole;
}

// Every projection that this rank runs, forward and back.
std::vector<Mapping> pieces_of(const Operator& a, Operation back, Index members) {
  std::vector<Mapping> all;
  for (const Operation operation : {Operation::forward, back}) {
    const Mapping whole{a.shared_geometry(), operation};
    const std::vector<Mapping> pieces =
        a.ranks() != nullptr ? RowExchange::pieces(*a.ranks(), whole, members) : std::vector{whole};
    all.insert(all.end(), pieces.begin(), pieces.end());
  }
  return all;
}

// The rows of an array, which run along its last axis.
Index rows_of(const Extents& array) { return size_of(array) / array[3]; }

double factor_of(const Scalars& factors, std::size_t member) {
  return factors.empty() ? 0 : factors[factors.size() == 1 ? 0 : member];
}

}  // namespace

SolverWorkspace::SolverWorkspace(const Operator& a, const DeviceChoice& choice, Request request)
    : request_(std::move(request)),
      ranks_(a.ranks()),
      target_(choice.target(a.backends(), request_.stream, /*input_on_host=*/!choice.has_gpu(),
                            /*output_on_host=*/!choice.has_gpu())),
      own_forward_(own_piece(a, Operation::forward)),
      own_back_(own_piece(a, back_projection())) {
  target_.poll = request_.poll;
  if (!request_.scratch.empty()) check_scratch(request_.scratch);
  const Index bytes = kFloat * (request_.arrays.volumes * size_of(own_forward_.volume(request_.members)) +
                                request_.arrays.projections * size_of(own_forward_.projections(request_.members)));
  is_on_gpu_ = target_.is_gpu && begin_on_gpu(a, choice, bytes);
  if (!is_on_gpu_) begin_on_host(a, bytes);
  if (request_.poll) queue_->set_poll(request_.poll);
  if (ranks_ != nullptr) row_exchange_.emplace(*ranks_, *queue_, request_.members);
}

bool SolverWorkspace::begin_on_gpu(const Operator& a, const DeviceChoice& choice, Index array_bytes) {
  const Index members = request_.members;
  const Index usable = target_.usable_bytes(array_bytes);
  if (usable != kNoLimit) {
    const ExecutionTarget one_gpu{.backends = target_.backends.first(1), .is_gpu = true};
    Index kernel_bytes = 0;
    for (const Mapping& piece : pieces_of(a, back_projection(), members))
      kernel_bytes = std::max(kernel_bytes, one_gpu.planner(piece, members).whole().bytes);
    const Mapping forward{a.shared_geometry(), Operation::forward};
    const Index message_elements = ranks_ != nullptr ? RowExchange::most_elements(*ranks_, forward, members) : 0;
    const Index rows = std::max(rows_of(own_forward_.volume(1)), rows_of(own_forward_.projections(1)));
    least_gpu_bytes_ = array_bytes + kFloat * (request_.uploaded_elements + message_elements) + kernel_bytes +
                       members * std::min(rows, kMostPartialSums) * Index{sizeof(Sums)};
    if (least_gpu_bytes_ > usable && choice.has_gpu()) target_.refuse_memory(usable, least_gpu_bytes_);
    if (least_gpu_bytes_ > usable) return false;
    spare_bytes_ = usable - least_gpu_bytes_;

    if (target_.backends.size() > 1) {
      double resident_seconds = 0;
      double streamed_seconds = static_cast<double>(array_bytes) / kHostBytesPerSecond;
      for (const Mapping* const mapping : {&own_forward_, &own_back_}) {
        resident_seconds += one_gpu.planner(*mapping, members).whole().seconds;
        const std::optional<TilePlan> plan = target_.planner(*mapping, members).best(usable);
        streamed_seconds += plan ? plan->seconds : INFINITY;
      }
      if (streamed_seconds < resident_seconds) return false;
    }
  }
  queue_ = target_.backends.front()->begin(target_.stream);
  queue_->set_limit(usable);
  return true;
}

// Whatever a projection or a full disk would refuse later is refused here, before the output has been written.
void SolverWorkspace::begin_on_host(const Operator& a, Index array_bytes) {
  target_.require_room(pieces_of(a, back_projection(), request_.members), request_.members, array_bytes,
                       least_gpu_bytes_);
  spare_bytes_ = kNoLimit;
  queue_ = a.backends().cpu().begin(nullptr);
  if (!request_.scratch.empty()) {
    const Index count = array_bytes / kFloat + kAlignment * (request_.arrays.volumes + request_.arrays.projections);
    unused_ = {files_.emplace_back(request_.scratch, count).data(), static_cast<std::size_t>(count)};
    return;
  }
  if (array_bytes <= queue_->memory_bytes()) return;
  throw Error(ErrorKind::out_of_memory,
              text("Out of host memory: the work arrays take up to ", array_bytes, " bytes, but this machine has ",
                   queue_->memory_bytes(), ". A solver can keep them in a folder, given as scratch."));
}

float* SolverWorkspace::allocate(Index count) {
  if (is_on_gpu_ || request_.scratch.empty()) return queue_->allocate(count);
  const Index room = ceil_div(count, kAlignment) * kAlignment;
  if (room > std::ssize(unused_)) return files_.emplace_back(request_.scratch, count).data();
  return std::exchange(unused_, unused_.subspan(room)).data();
}

StepSums SolverWorkspace::run(const VectorStep& step, const Scalars& first, const Scalars& second,
                              const Scalars& third) {
  std::vector<Factors> factors(std::max({first.size(), second.size(), third.size()}));
  for (std::size_t member = 0; member < factors.size(); ++member)
    factors[member] = {factor_of(first, member), factor_of(second, member), factor_of(third, member)};
  const std::vector<Sums> own = queue_->run(step, factors);
  if (!has_sums(step)) return {};
  StepSums sums;
  for (const Sums& member : ranks_ != nullptr ? ranks_->sum(own) : own) {
    sums.first.push_back(member.first);
    sums.second.push_back(member.second);
  }
  return sums;
}

bool SolverWorkspace::on_any_rank(bool condition) const {
  return ranks_ != nullptr ? ranks_->any(condition) : condition;
}

bool SolverWorkspace::can_spare(Index count) const {
  return !on_any_rank(count > std::min(spare_bytes_, queue_->memory_bytes() / kSpareDivisor) / kFloat);
}

Halo SolverWorkspace::halo(const Input& volume, int side) {
  return row_exchange_ ? row_exchange_->halo(volume, side) : Halo{};
}

Apply SolverWorkspace::prepare(const Mapping& mapping) {
  const Prepare local = [this](const Mapping& piece) {
    return is_on_gpu_ ? with_pauses(*queue_, piece, queue_->updates_at_once(*piece.geometry)) : target_.prepare(piece);
  };
  return row_exchange_ ? row_exchange_->prepare(mapping, local) : local(mapping);
}

}  // namespace raysum::detail
