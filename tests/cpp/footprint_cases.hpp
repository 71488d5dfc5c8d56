// The problems on which the footprint model is tested: named ones, and random ones.
#pragma once

#include <string>
#include <vector>

#include "tests/cpp/like_oracle.hpp"

namespace raysum::testing {

struct FootprintCase {
  std::string name;
  Grid grid;
  Scan scan;
};

/// One for each kind of scan, grid and detector that the model treats in its own way.
std::vector<FootprintCase> named_footprint_cases();

/// A problem that the model serves, with a few views that point anywhere.
FootprintCase random_footprint_case(Draw& draw);

/// The named problems, and then so many random ones.
std::vector<FootprintCase> footprint_cases(unsigned random, Draw& draw);

inline Projector on_cpu(const FootprintCase& c, ProjectorOptions options = {.device = Device::cpu()}) {
  options.model = Model::footprint;
  return {c.grid, c.scan, options};
}

/// Runs a test under the footprint model, on one back end.
class UnderFootprints : public OnTarget {
 protected:
  static ProjectorOptions options() {
    return {.device = GetParam().device, .precision = GetParam().precision, .model = Model::footprint};
  }

  static bool is_fast() { return GetParam().precision == Precision::fast; }
  static double tolerance() { return is_fast() ? 1.5e-3 : 3e-5; }

  static Projector projector(const Grid& grid, const Scan& scan) { return {grid, scan, options()}; }
};

inline double difference(const Floats& actual, const Floats& expected) {
  return relative_error(actual, {expected.begin(), expected.end()});
}

}  // namespace raysum::testing
