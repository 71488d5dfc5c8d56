// The kernel's tables for a circular cone beam: n^3 voxels, n views, and pixels of one voxel at the axis.
#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>
#include <vector>

#include "benchmarks/footprint/kernel.cuh"

namespace footprint {

constexpr double kFinest = 0.7;  // the narrowest virtual pixel, in voxels

struct Launch {
  Images inputs, outputs;
  std::vector<Mapping> mappings;
  std::vector<Box> boxes;
};

// One slab of planes, and the half of the views that step along x. The other half costs the same.
struct ConeSlab {
  Launch forward, back;

  ConeSlab(int n, double distance, int slab, int slabs) {
    const Images planes{n / slabs, n, n}, views{n / 2, 4 * n, 2 * n};
    const std::vector<Mapping> table(static_cast<std::size_t>(planes.count) * views.count);
    forward = {planes, views, table, {}};
    back = {views, planes, table, std::vector<Box>(planes.count / kImages, {0, 0, n, n})};
    const double fan = std::atan(n / 2.0 / distance);
    const double middle = (slab + 0.5) * planes.count - n / 2.0;  // The virtual detectors lie in this plane.
    const auto angle = [&](int view) {
      return std::numbers::pi * (2 * (view % (n / 4) + 0.5) / n - 0.25 + view / (n / 4));
    };
    for (int first = 0; first < views.count; first += kImages) {
      double pixel = 0, low = INFINITY, high = -INFINITY, top = 0;
      for (int view = first; view < first + kImages; ++view) {
        const double x = distance * std::cos(angle(view)), y = distance * std::sin(angle(view));
        pixel = std::max(pixel, kFinest / (1 - planes.count / 2.0 / std::abs(middle - x)));
        for (const double ray : {angle(view) - fan, angle(view) + fan}) {
          const double landing = y + (middle - x) * std::tan(ray);
          low = std::min(low, landing), high = std::max(high, landing);
          top = std::max(top, (x - middle) / std::cos(ray) * std::sin(fan));
        }
      }
      const auto cell = [&](double at, int size) {
        return static_cast<int>(std::clamp<double>(at / pixel + size / 2.0, 0, size - kSide));
      };
      forward.boxes.push_back(
          {cell(low, views.ny), cell(-top, views.nz) & ~7, cell(high, views.ny), cell(top, views.nz)});
      for (int view = first; view < first + kImages; ++view) {
        const double x = distance * std::cos(angle(view)), y = distance * std::sin(angle(view));
        for (int plane = 0; plane < planes.count; ++plane) {
          const double scale = (slab * planes.count + plane + 0.5 - n / 2.0 - x) / (middle - x), width = pixel * scale;
          const double at_y = y * (1 - scale) - width * views.ny / 2 + n / 2.0, at_z = (n - width * views.nz) / 2;
          forward.mappings[view * planes.count + plane] = mapping(at_y, at_z, width, 1 / (width * width));
          back.mappings[plane * views.count + view] = mapping(-at_y / width, -at_z / width, 1 / width, 1);
        }
      }
    }
  }

 private:
  static Mapping mapping(double y, double z, double width, double gain) {
    return {static_cast<float>(y), static_cast<float>(z), static_cast<float>(width), static_cast<float>(gain)};
  }
};

}  // namespace footprint
