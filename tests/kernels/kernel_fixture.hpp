// Runs one family of kernels through its plans. Cases stay small enough for the emulator and for compute-sanitizer.
#pragma once

#include <gtest/gtest.h>

#include <array>
#include <numbers>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cuda/dispatch/choice.hpp"
#include "raysum/raysum.hpp"
#include "tests/cpp/oracle.hpp"

namespace raysum::testing {

using detail::Operation;

/// A family's switch, or "direct".
using Family = std::string_view;

/// The family that gets this work, known by the last word of its offer's name.
Family choose_family(const detail::Geometry& geometry, Operation operation, const detail::gpu::PlanOptions& options);

/// These options, set so that the family gets all that it can serve.
detail::gpu::PlanOptions forcing(Family family, detail::gpu::PlanOptions options);

inline constexpr double kPi = std::numbers::pi;

/// The error of "exact". The split into halves lets the tensor cores meet it too.
inline constexpr double kTolerance = 3e-5;

struct Case {
  Grid grid;
  Scan scan;
  Supersampling supersampling = 1;
  Index batch = 1;
  Index piece_bytes = detail::gpu::PlanOptions{}.piece_bytes;
};

std::vector<double> angles(int count, double span, double first = 0.1);

std::vector<float> run(const detail::gpu::Plan& plan, const Case& c, bool from_volume, bool to_volume,
                       const std::vector<float>& input, std::vector<float> output, bool accumulate);

using Extents = std::array<Index, 4>;

std::vector<float> run(const detail::gpu::Plan& plan, const Extents& from, const std::vector<float>& input,
                       const Extents& to, std::vector<float> output, bool accumulate);

std::vector<double> expected(const Case& c, Operation operation, const std::vector<float>& input);

std::string name_of_family(const ::testing::TestParamInfo<Family>& family);

class KernelTest : public ::testing::TestWithParam<Family> {
 protected:
  void SetUp() override;

  [[nodiscard]] bool takes_any_geometry() const { return GetParam() == "direct" || GetParam() == "general"; }
  [[nodiscard]] Family family_for(const Case& c, Operation operation) const;
  [[nodiscard]] bool serves(const Case& c, Operation operation) const;

  /// Without `start`, the output holds NaNs before.
  [[nodiscard]] std::vector<float> apply(const Case& c, Operation operation, const std::vector<float>& input,
                                         std::optional<float> start = {},
                                         int streams = detail::gpu::kDefaultStreams) const;

  void check(const Case& c, Operation operation, std::optional<float> start = {}) const;

  /// Every operation of the family.
  void check(const Case& c, std::optional<float> start = {}) const;

  void check_repeats_with_any_streams(const Case& c) const;

  detail::gpu::DeviceLimits limits_;

 private:
  [[nodiscard]] detail::gpu::PlanOptions options(const Case& c, int streams) const;
};

}  // namespace raysum::testing
