// A cache of prepared projectors, keyed by grid, scan and options. One that was dropped is prepared again.
#include <algorithm>
#include <limits>
#include <list>
#include <map>
#include <tuple>

#include "matlab/gateway/commands.hpp"

namespace raysum::matlab {
namespace {

constexpr std::size_t kKeptProjectors = 8;
constexpr std::size_t kKeptSubsets = 1024;  // for each projector

struct Prepared {
  ProjectorOptions options;  // as they were asked for
  Projector whole;
  std::map<std::vector<Index>, Projector> subsets{};
};

// The most recently used comes first. It is never destroyed, since at exit the CUDA runtime may be gone first.
std::list<Prepared>& kept() {
  static auto* const list = new std::list<Prepared>;
  return *list;
}

void forget_projectors() { kept().clear(); }

// Runs on `clear`, which is how MATLAB users expect to get their memory back.
void unload() noexcept {
  forget_projectors();
  try {
    release_cached_memory();
  } catch (...) {
    return;  // A failed device has nothing to give back, and nobody can be told.
  }
}

auto members(const ProjectorOptions& options) {
  return std::tie(options.device, options.precision, options.supersampling, options.voxel_supersampling,
                  options.threads, options.streams, options.memory_limit, options.devices, options.model);
}

Device read_device(const Value& value) {
  return value.device("'auto', 'cpu', 'cuda', 'cuda:N' or a cell array of 'cuda:N'");
}

Supersampling read_supersampling(const Value& value) {
  if (mxGetNumberOfElements(value.array()) != 2) return value.count();
  const std::vector<Index> rays = value.integers();
  if (std::ranges::min(rays) < 1 || std::ranges::max(rays) > std::numeric_limits<int>::max())
    value.refuse("a positive integer, or [cols rows]");
  return {static_cast<int>(rays[1]), static_cast<int>(rays[0])};
}

ProjectorOptions read_options(const std::vector<const mxArray*>& pairs) {
  Arguments arguments(pairs);
  ProjectorOptions options;
  if (const auto value = arguments.option("device")) {
    if (mxIsCell(value->array()) && !mxIsEmpty(value->array())) {
      for (const mxArray* each : value->cells()) options.devices.push_back(read_device({each, "device"}));
    } else {
      options.device = read_device(*value);
    }
  }
  if (const auto value = arguments.option("precision"))
    options.precision = value->choice({"fast", "exact"}) == 0 ? Precision::fast : Precision::exact;
  if (const auto value = arguments.option("model"))
    options.model = value->choice({"joseph", "footprint"}) == 0 ? Model::joseph : Model::footprint;
  if (const auto value = arguments.option("supersampling")) options.supersampling = read_supersampling(*value);
  if (const auto value = arguments.option("voxel_supersampling")) options.voxel_supersampling = value->count();
  if (const auto value = arguments.option("memory_limit")) options.memory_limit = value->bytes();
  if (const auto value = arguments.option("threads")) options.threads = value->count();
  if (const auto value = arguments.option("streams")) options.streams = value->count();
  arguments.finish();
  return options;
}

Prepared& prepared(const Grid& grid, const Scan& scan, const ProjectorOptions& options) {
  mexAtExit(unload);  // each time, since `clear` forgets that too
  std::list<Prepared>& all = kept();
  const auto found = std::find_if(all.begin(), all.end(), [&](const Prepared& each) {
    return members(each.options) == members(options) && each.whole.grid() == grid && each.whole.scan() == scan;
  });
  if (found != all.end()) {
    all.splice(all.begin(), all, found);
  } else {
    all.push_front({options, Projector(grid, scan, options)});
    if (all.size() > kKeptProjectors) all.pop_back();
  }
  return all.front();
}

}  // namespace

Projector read_projector(const Value& value) {
  value.require_object("raysum.Projector");
  const Grid grid = read_grid(value.field("grid"));
  const Scan scan = read_scan(value.field("scan"));
  Prepared& entry = prepared(grid, scan, read_options(value.field("options").cells()));
  if (value.field("views").is_empty()) return entry.whole;
  const std::vector<Index> views = value.field("views").indices(scan.views());
  if (const auto found = entry.subsets.find(views); found != entry.subsets.end()) return found->second;
  if (entry.subsets.size() == kKeptSubsets) entry.subsets.clear();
  return entry.subsets.emplace(views, entry.whole.subset(views)).first->second;
}

Results command::describe(Arguments& arguments) {
  return {mxCreateString(read_projector(arguments.next("projector")).describe().c_str())};
}

Results command::model(Arguments& arguments) {
  const bool is_josephs = read_projector(arguments.next("projector")).options().model == Model::joseph;
  return {mxCreateString(is_josephs ? "joseph" : "footprint")};
}

Results command::workspace_bytes(Arguments& arguments) {
  return {mxCreateDoubleScalar(static_cast<double>(read_projector(arguments.next("projector")).workspace_bytes()))};
}

Results command::gpus(Arguments& /*arguments*/) {
  Results all;
  for (const GpuInfo& gpu : raysum::gpus()) {
    all.push_back(record({{"index", mxCreateDoubleScalar(gpu.index)},
                          {"name", mxCreateString(gpu.name.c_str())},
                          {"memory_bytes", mxCreateDoubleScalar(static_cast<double>(gpu.memory_bytes))}}));
  }
  return {cell(all)};
}

Results command::release_cached_memory(Arguments& /*arguments*/) {
  forget_projectors();
  raysum::release_cached_memory();
  return {};
}

}  // namespace raysum::matlab
