#include "src/streaming/site.hpp"

#include <algorithm>
#include <future>

#include "src/streaming/conveyor.hpp"
#include "src/support/message.hpp"

namespace raysum::detail {
namespace {

// Arrays up to this size are not worth a question to the driver, nor a search for a cut.
constexpr Index kSmallBytes = Index{16} << 20;

void apply_whole(const Site& site, Index limit, const Mapping& mapping, const Input& input, const Output& output,
                 bool accumulate) {
  const std::unique_ptr<Job> job = site.backends.front()->begin(site.stream);
  job->set_limit(limit);
  if (site.poll) job->set_poll(site.poll);
  Input from = input;
  if (site.stages_input) {
    float* const staged = job->allocate(input.size());
    job->upload(input, staged);
    from = contiguous<const float>(staged, input.shape);
  }
  const Output to = site.stages_output ? contiguous(job->allocate(output.size()), output.shape) : output;
  if (site.stages_output && accumulate) job->upload(output.read_only(), to.data);
  const Index filtered = mapping.filtered_size(mapping.is_back() ? input.size() : output.size(),
                                               output.shape[0] * mapping.geometry->views());
  apply_mapping(*job, mapping, from, to, accumulate, job->allocate(filtered));
  if (site.stages_output) job->download(to.data, output);
  job->finish(site.stages_input || site.stages_output);
}

// A thread for each device. The caller's takes the first.
void apply_in_pieces(const Site& site, Index limit, const Consignment& work) {
  Interruption interruption(site.poll);
  const auto serve = [&](Index device) {
    interruption.attempt([&] {
      const std::unique_ptr<Job> job = site.backends[device]->begin(site.stream);
      job->set_limit(limit);
      job->set_poll([&] { interruption.check(); });
      convey(*job, work, device, interruption);
      job->finish(site.stages_input || site.stages_output);
    });
  };
  {
    std::vector<std::future<void>> others;
    for (Index device = 1; device < std::min(std::ssize(site.backends), work.cutter.tiles(work.cut)); ++device)
      others.push_back(std::async(std::launch::async | std::launch::deferred, serve, device));
    serve(0);
    for (std::future<void>& other : others) interruption.attempt([&] { interruption.await(other); });
  }
  interruption.check();
}

Equipment equipment_of(const Site& site, const Mapping& mapping) {
  return {site.backends.front()->traits(*mapping.geometry, mapping.operation, mapping.filter.get()), site.stages_input,
          site.stages_output, static_cast<int>(site.backends.size())};
}

// Device arrays take one back end, however often their device is listed.
Index shares_of(const Site& site) { return std::min<Index>(site.sharers, std::ssize(site.backends)); }

}  // namespace

Index Site::usable_bytes(Index array_bytes) const {
  Index usable = limit == kNoLimit ? limit : limit / shares_of(*this);
  if (array_bytes <= kSmallBytes || (is_gpu ? !stages_input && !stages_output : limit != kNoLimit)) return usable;
  for (Backend* const backend : backends) usable = std::min(usable, backend->spare_bytes() / shares_of(*this));
  return usable;
}

Cutter Site::cutter(const Mapping& mapping, Index members) const {
  return {mapping, members, equipment_of(*this, mapping)};
}

void Site::refuse_memory(Index usable, Index least) const {
  const Index shares = shares_of(*this);
  if (least * shares > limit) refuse_limit(limit, least * shares);
  throw Error(ErrorKind::out_of_memory,
              text("Out of ", is_gpu ? "device" : "host", " memory: ", usable * shares,
                   " bytes are to be had, but this call needs at least ", least * shares, "."));
}

void Site::require_room(const std::vector<Mapping>& mappings, Index members, Index array_bytes, Index enough) const {
  const Index usable = usable_bytes(array_bytes);
  if (usable == kNoLimit) return;
  Index least = 0;
  for (const Mapping& mapping : mappings) {
    if (const Cutter each = cutter(mapping, members); !each.best(usable)) least = std::max(least, each.least_bytes());
  }
  if (least > 0) refuse_memory(usable, std::min(least, enough));
}

void Site::apply(const Mapping& mapping, const Input& input, const Output& output, bool accumulate) const {
  const Index usable = usable_bytes((input.size() + output.size()) * Index{sizeof(float)});
  const bool needs_only_workspace = is_gpu && !stages_input && !stages_output && !mapping.filter;
  if (usable == kNoLimit || needs_only_workspace) return apply_whole(*this, usable, mapping, input, output, accumulate);

  const Equipment equipment = equipment_of(*this, mapping);
  const Cutter cutter(mapping, output.shape[0], equipment);
  const std::optional<Cut> cut = cutter.best(usable);
  if (!cut) refuse_memory(usable, cutter.least_bytes());
  if (cut->is_whole) return apply_whole(*this, usable, mapping, input, output, accumulate);
  apply_in_pieces(*this, usable, {mapping, equipment, cutter, *cut, input, output, accumulate});
}

}  // namespace raysum::detail
