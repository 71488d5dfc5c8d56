#include "src/operators/workbench.hpp"

#include <algorithm>
#include <utility>

#include "src/streaming/pausing.hpp"
#include "src/support/message.hpp"

namespace raysum::detail {
namespace {

constexpr Index kFloat = sizeof(float);

// Arrays in a file start at multiples of this many elements, which is a cache line.
constexpr Index kAlignment = 16;

// Arrays that only save time may take this share of the memory.
constexpr Index kSpareShare = 8;

// By estimate, the host's threads go through a solver's arrays at this rate in each iteration.
constexpr double kHostBytesPerSecond = 10e9;

Mapping own_piece(const Operator& a, Operation operation) {
  const Mapping whole{a.shared_geometry(), operation};
  return a.team() != nullptr ? Exchange::own_piece(*a.team(), whole) : whole;
}

// All that this rank runs, forward and back.
std::vector<Mapping> pieces_of(const Operator& a, Operation back, Index members) {
  std::vector<Mapping> all;
  for (const Operation operation : {Operation::forward, back}) {
    const Mapping whole{a.shared_geometry(), operation};
    const std::vector<Mapping> pieces =
        a.team() != nullptr ? Exchange::pieces(*a.team(), whole, members) : std::vector{whole};
    all.insert(all.end(), pieces.begin(), pieces.end());
  }
  return all;
}

}  // namespace

Workbench::Workbench(const Operator& a, const Placement& placement, Order order)
    : order_(std::move(order)),
      team_(a.team()),
      site_(placement.site(a.backends(), order_.stream, /*input_on_host=*/!placement.has_gpu(),
                           /*output_on_host=*/!placement.has_gpu())),
      own_{own_piece(a, Operation::forward), own_piece(a, back_projection())} {
  site_.poll = order_.poll;
  if (!order_.scratch.empty()) check_scratch(order_.scratch);
  const Index bytes = kFloat * (order_.holdings.volumes * size_of(own_[0].volume(order_.members)) +
                                order_.holdings.projections * size_of(own_[0].projections(order_.members)));
  is_on_gpu_ = site_.is_gpu && begin_on_gpu(a, placement, bytes);
  if (!is_on_gpu_) begin_on_host(a, bytes);
  if (order_.poll) job_->set_poll(order_.poll);
  if (team_ != nullptr) exchange_.emplace(*team_, *job_, order_.members);
}

bool Workbench::begin_on_gpu(const Operator& a, const Placement& placement, Index array_bytes) {
  const Index members = order_.members;
  const Index usable = site_.usable_bytes(array_bytes);
  if (usable != kNoLimit) {
    const Site resident{site_.backends.first(1), true};
    const Cut cuts[2] = {resident.cutter(own_[0], members).whole(), resident.cutter(own_[1], members).whole()};
    Index workspace = 0;
    for (const Mapping& piece : pieces_of(a, back_projection(), members))
      workspace = std::max(workspace, resident.cutter(piece, members).whole().bytes);
    const Index traded =
        team_ != nullptr ? Exchange::most_elements(*team_, {a.shared_geometry(), Operation::forward}, members) : 0;
    const Index lines = std::max(size_of(own_[0].volume(1)) / own_[0].volume(1)[3],
                                 size_of(own_[0].projections(1)) / own_[0].projections(1)[3]);
    least_on_gpu_ = array_bytes + kFloat * (order_.brought + traded) + workspace +
                    members * std::min(lines, kMostPartialSums) * Index{sizeof(Sums)};
    if (least_on_gpu_ > usable && placement.has_gpu()) site_.refuse_memory(usable, least_on_gpu_);
    if (least_on_gpu_ > usable) return false;
    spare_bytes_ = usable - least_on_gpu_;

    double spread = site_.backends.size() > 1 ? static_cast<double>(array_bytes) / kHostBytesPerSecond : INFINITY;
    for (int k = 0; k < 2 && site_.backends.size() > 1; ++k) {
      const std::optional<Cut> cut = site_.cutter(own_[k], members).best(usable);
      spread += cut ? cut->seconds : INFINITY;
    }
    if (spread < cuts[0].seconds + cuts[1].seconds) return false;
  }
  job_ = site_.backends.front()->begin(site_.stream);
  job_->set_limit(usable);
  return true;
}

// Refuses now what a projection or a full disk would refuse once the output has been written.
void Workbench::begin_on_host(const Operator& a, Index array_bytes) {
  site_.require_room(pieces_of(a, back_projection(), order_.members), order_.members, array_bytes, least_on_gpu_);
  spare_bytes_ = kNoLimit;
  job_ = a.backends().cpu().begin(nullptr);
  if (!order_.scratch.empty()) {
    const Index count = array_bytes / kFloat + kAlignment * (order_.holdings.volumes + order_.holdings.projections);
    unused_ = {files_.emplace_back(order_.scratch, count).data(), static_cast<std::size_t>(count)};
    return;
  }
  if (array_bytes <= job_->memory_bytes()) return;
  throw Error(ErrorKind::out_of_memory,
              text("Out of host memory: the work arrays take up to ", array_bytes, " bytes, but this machine has ",
                   job_->memory_bytes(), ". A solver can keep them in a folder, given as scratch."));
}

float* Workbench::allocate(Index count) {
  if (is_on_gpu_ || order_.scratch.empty()) return job_->allocate(count);
  const Index room = ceil_div(count, kAlignment) * kAlignment;
  if (room > std::ssize(unused_)) return files_.emplace_back(order_.scratch, count).data();
  return std::exchange(unused_, unused_.subspan(room)).data();
}

std::vector<Sums> Workbench::run(const VectorStep& step, const std::vector<Factors>& factors) {
  const std::vector<Sums> sums = job_->run(step, factors);
  return team_ != nullptr && has_sums(step) ? team_->total(sums) : sums;
}

bool Workbench::anywhere(bool holds) const { return team_ != nullptr ? team_->anywhere(holds) : holds; }

bool Workbench::can_spare(Index count) const {
  return !anywhere(count > std::min(spare_bytes_, job_->memory_bytes() / kSpareShare) / kFloat);
}

Halo Workbench::halo(const Input& volume, int side) { return exchange_ ? exchange_->halo(volume, side) : Halo{}; }

Apply Workbench::prepare(const Mapping& mapping) {
  const Prepare local = [this](const Mapping& piece) {
    return is_on_gpu_ ? with_pauses(*job_, piece, job_->updates_at_once(*piece.geometry)) : site_.prepare(piece);
  };
  return exchange_ ? exchange_->prepare(mapping, local) : local(mapping);
}

}  // namespace raysum::detail
