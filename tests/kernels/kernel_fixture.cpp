#include "tests/kernels/kernel_fixture.hpp"

#include <cmath>
#include <cstdlib>
#include <set>
#include <utility>

#include "tests/kernels/machine.hpp"

namespace raysum::testing {

using namespace detail;
using namespace detail::gpu;

namespace {

// These families leave the other direction to the general one.
const std::set<Family> kForwardOnly{"direct"};
const std::set<Family> kBackOnly{"shadow"};

Shape batched(Index batch, Shape shape) {
  shape.insert(shape.begin(), batch);
  return shape;
}

std::shared_ptr<std::byte> uploaded(const std::vector<float>& values) {
  std::shared_ptr<std::byte> memory = allocate(values.size() * sizeof(float));
  copy_bytes(memory.get(), values.data(), values.size() * sizeof(float));
  return memory;
}

Extents extents_of(const Case& c, bool is_volume) {
  const Shape shape = is_volume ? c.grid.shape() : c.scan.shape();
  if (shape.size() == 3) return {c.batch, shape[0], shape[1], shape[2]};
  return {c.batch, is_volume ? 1 : shape[0], is_volume ? shape[0] : 1, shape[1]};
}

Output array_of(const std::shared_ptr<std::byte>& memory, const Extents& shape) {
  return contiguous(reinterpret_cast<float*>(memory.get()), {shape[0], shape[1], shape[2], shape[3]});
}

}  // namespace

std::vector<double> angles(int count, double span, double first) {
  std::vector<double> list(count);
  for (int i = 0; i < count; ++i) list[i] = first + span * i / count;
  return list;
}

std::vector<float> run(const Plan& plan, const Case& c, bool from_volume, bool to_volume,
                       const std::vector<float>& input, std::vector<float> output, bool accumulate) {
  return run(plan, extents_of(c, from_volume), input, extents_of(c, to_volume), std::move(output), accumulate);
}

std::vector<float> run(const Plan& plan, const Extents& from, const std::vector<float>& input, const Extents& to,
                       std::vector<float> output, bool accumulate) {
  const auto dispatcher = make_dispatcher();
  const auto table = allocate(plan.table().size());
  const Needs needs = plan.needs(to[0]);
  const auto workspace = allocate(needs.workspace_bytes);
  const auto work_area = needs.transforms.rows > 0 ? allocate(prepare_transforms(needs.transforms)) : nullptr;
  const auto in = uploaded(input);
  const auto out = uploaded(output);
  write_table(*dispatcher, plan.table(), table.get());
  plan.enqueue(*dispatcher, {array_of(in, from).read_only(), array_of(out, to), accumulate, table.get(),
                             workspace.get(), work_area.get()});
  copy_bytes(output.data(), out.get(), output.size() * sizeof(float));
  return output;
}

std::vector<double> expected(const Case& c, Operation operation, const std::vector<float>& input) {
  if (operation == Operation::forward) return oracle::forward(c.grid, c.scan, input, c.supersampling);
  if (operation == Operation::adjoint) return oracle::adjoint(c.grid, c.scan, input, c.supersampling);
  if (operation == Operation::interpolating) return oracle::interpolating(c.grid, c.scan, input);
  if (operation == Operation::spreading) {  // tests/cpp holds the CPU's to the oracle's transpose
    std::vector<float> y(c.batch * c.scan.size());
    Projector(c.grid, c.scan, {.device = Device::cpu(), .supersampling = 1})
        .forward_project({input.data(), batched(c.batch, c.grid.shape())}, {y.data(), batched(c.batch, c.scan.shape())},
                         {.interpolate = true});
    return {y.begin(), y.end()};
  }
  const std::vector<double> norms = oracle::squared_row_norms(c.grid, c.scan, c.supersampling);
  std::vector<double> batch;
  for (Index member = 0; member < c.batch; ++member) batch.insert(batch.end(), norms.begin(), norms.end());
  return batch;
}

Family choose_family(const Geometry& geometry, Operation operation, const PlanOptions& options) {
  const std::string_view name = chosen_offer(geometry, operation, options).name;
  const std::string_view last_word = name.substr(name.rfind(' ') + 1);
  return last_word == "tensor-core" ? "tensor" : last_word;
}

PlanOptions forcing(Family family, PlanOptions options) {
  if (family == "direct") {
    options.load = Load::tiny;
  } else {
    options.forced = family;
  }
  return options;
}

std::string name_of_family(const ::testing::TestParamInfo<Family>& family) { return std::string(family.param); }

void KernelTest::SetUp() {
  const std::optional<DeviceLimits> limits = machine_limits();
  if (!limits) {
    ASSERT_EQ(std::getenv("RAYSUM_REQUIRE_GPU"), nullptr) << "no GPU";
    GTEST_SKIP() << "no GPU";
  }
  if (GetParam() == "tensor" && !limits->tensor_cores) GTEST_SKIP() << "no tensor cores";
  if (GetParam() == "warpgroup" && !limits->warpgroups)
    GTEST_SKIP() << "NOT CHECKED: the warpgroup kernels, which need Hopper";
  limits_ = *limits;
}

PlanOptions KernelTest::options(const Case& c, int streams) const {
  return forcing(GetParam(),
                 {.device = limits_, .streams = streams, .batched = c.batch > 1, .piece_bytes = c.piece_bytes});
}

Family KernelTest::family_for(const Case& c, Operation operation) const {
  return choose_family(lower(c.grid, c.scan, c.supersampling), operation, options(c, kDefaultStreams));
}

bool KernelTest::serves(const Case& c, Operation operation) const {
  const bool is_lacking = (is_back(operation) ? kForwardOnly : kBackOnly).contains(GetParam());
  return family_for(c, operation) == (is_lacking ? "general" : GetParam());
}

std::vector<float> KernelTest::apply(const Case& c, Operation operation, const std::vector<float>& input,
                                     std::optional<float> start, int streams) const {
  EXPECT_TRUE(serves(c, operation)) << "operation " << static_cast<int>(operation) << " goes to "
                                    << family_for(c, operation);
  const bool back = is_back(operation);
  const std::vector<float> output(c.batch * (back ? c.grid.size() : c.scan.size()), start.value_or(NAN));
  const auto plan = make_plan(lower(c.grid, c.scan, c.supersampling), operation, options(c, streams));
  return run(*plan, c, !back, back, input, output, start.has_value());
}

void KernelTest::check(const Case& c, Operation operation, std::optional<float> start) const {
  const std::vector<float> input = oracle::noise(c.batch * (is_back(operation) ? c.scan.size() : c.grid.size()), 1);
  std::vector<double> want = expected(c, operation, input);
  for (double& value : want) value += start.value_or(0);
  EXPECT_LT(oracle::relative_error(apply(c, operation, input, start), want), kTolerance)
      << "operation " << static_cast<int>(operation);
}

void KernelTest::check(const Case& c, std::optional<float> start) const {
  const std::vector<Operation> operations =
      GetParam() == "direct" ? std::vector{Operation::forward, Operation::adjoint, Operation::interpolating,
                                           Operation::spreading, Operation::squared_row_norms}
                             : std::vector{Operation::forward, Operation::adjoint, Operation::interpolating};
  for (const Operation operation : operations) check(c, operation, start);
}

void KernelTest::check_repeats_with_any_streams(const Case& c) const {
  const std::vector<float> x = oracle::noise(c.batch * c.grid.size(), 2);
  const std::vector<float> y = oracle::noise(c.batch * c.scan.size(), 3);
  EXPECT_EQ(apply(c, Operation::forward, x, {}, 1), apply(c, Operation::forward, x, {}, kMaxStreams));
  EXPECT_EQ(apply(c, Operation::adjoint, y, {}, 1), apply(c, Operation::adjoint, y, {}, kMaxStreams));
}

}  // namespace raysum::testing
