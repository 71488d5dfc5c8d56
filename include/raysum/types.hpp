// Small value types that the rest of the API is written in.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <utility>
#include <vector>

#define RAYSUM_API __attribute__((visibility("default")))

namespace raysum {

using Index = std::int64_t;

/// Sizes in array order, outermost axis first.
using Shape = std::vector<Index>;

/// A point or a direction in the world. In 2D, z is 0.
struct Vec3 {
  double x = 0;
  double y = 0;
  double z = 0;

  friend bool operator==(const Vec3&, const Vec3&) = default;
};

/// One number for every axis (or view), or one number each. Empty means the default.
class Values {
 public:
  Values() = default;
  Values(double value) : values_{value} {}
  Values(std::initializer_list<double> values) : values_(values) {}
  Values(std::vector<double> values) : values_(std::move(values)) {}

  [[nodiscard]] const std::vector<double>& list() const { return values_; }

 private:
  std::vector<double> values_;
};

/// One vector for every view, or one vector each.
class Vectors {
 public:
  Vectors(double x, double y, double z = 0) : vectors_{{x, y, z}} {}
  Vectors(Vec3 vector) : vectors_{vector} {}
  Vectors(std::vector<Vec3> vectors) : vectors_(std::move(vectors)) {}

  [[nodiscard]] const std::vector<Vec3>& list() const { return vectors_; }

 private:
  std::vector<Vec3> vectors_;
};

/// The evenly spaced rays that a pixel averages: `rows` x `cols`, or `cols` in 2D. One number holds for both.
struct Supersampling {
  Supersampling(int both) : rows(both), cols(both) {}
  Supersampling(int down, int across) : rows(down), cols(across) {}

  int rows;
  int cols;

  friend bool operator==(const Supersampling&, const Supersampling&) = default;
};

enum class Precision {
  fast,   ///< May use tensor cores. Relative error at most 3e-4, or 1.5e-3 under the footprint model.
  exact,  ///< float32 throughout. Relative error at most 3e-5.
};

/// How a projection weighs the voxels.
enum class Model {
  joseph,     ///< A ray takes one interpolated sample from each plane of voxels.
  footprint,  ///< A pixel takes the mean over the area that it covers in each plane. For 3D scans.
};

}  // namespace raysum
