// Times the footprint kernel alone, and checks it against double precision. See README.md.
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <memory>
#include <random>
#include <stdexcept>
#include <string>

#include "benchmarks/footprint/cone.cuh"

namespace footprint {
namespace {

constexpr int kTimedRuns = 3, kCheckedOutputs = 2000;
constexpr double kMostErrorOnNoise = 1.5e-3, kMostErrorOnPositive = 1e-4;

void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

template <class T>
auto allocate(std::size_t count) {
  T* memory = nullptr;
  check(cudaMalloc(&memory, count * sizeof(T)));
  return std::unique_ptr<T, decltype(&cudaFree)>(memory, cudaFree);
}

template <class T>
auto upload(const std::vector<T>& values) {
  auto copy = allocate<T>(values.size());
  check(cudaMemcpy(copy.get(), values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice));
  return copy;
}

std::size_t size_of(const Images& images) { return static_cast<std::size_t>(images.count) * images.ny * images.nz; }

// Uniform, within 0.5 of `mean`.
__host__ __device__ float noise(std::size_t i, float mean) {
  i = (i ^ i >> 30) * 0xbf58476d1ce4e5b9ULL, i = (i ^ i >> 27) * 0x94d049bb133111ebULL;
  return static_cast<float>(i >> 40) * 0x1p-24F - 0.5F + mean;
}

__global__ void fill(__half* data, std::size_t count, float mean) {
  for (std::size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x)
    data[i] = kDataScale * noise(stored_place(i), mean);
}

// One output, from the unrounded inputs.
double reference(const Launch& launch, float mean, int image, int y, int z) {
  const Images& inputs = launch.inputs;
  double sum = 0;
  for (int input = 0; input < inputs.count; ++input) {
    const Mapping& mapping = launch.mappings[image * inputs.count + input];
    const double width = mapping.width, top = mapping.y + width * y, left = mapping.z + width * z;
    const auto overlap = [&](double edge, double k) { return std::min(edge + width, k + 1) - std::max(edge, k); };
    for (int i = std::max(0.0, top); i < std::min<double>(inputs.ny, top + width); ++i) {
      for (int j = std::max(0.0, left); j < std::min<double>(inputs.nz, left + width); ++j) {
        const std::size_t index = (static_cast<std::size_t>(input) * inputs.ny + i) * inputs.nz + j;
        sum += mapping.gain * overlap(top, i) * overlap(left, j) * noise(index, mean);
      }
    }
  }
  return sum;
}

// The kernel relies on this.
template <class D>
void check_windows(const Launch& launch) {
  const auto check_window = [&](std::size_t group, int input, int y, int z) {
    float top = INFINITY, left = INFINITY, bottom = -INFINITY, right = -INFINITY;
    for (int image = 0; image < kImages; ++image) {
      const Corner corner(launch.mappings[(group * kImages + image) * launch.inputs.count + input], y, z);
      if (!corner.meets(launch.inputs)) continue;
      if (corner.width > kWidest) throw std::invalid_argument("The virtual pixels vary too much. Use more slabs.");
      top = std::min(top, std::floor(corner.top())), left = std::min(left, 8 * std::floor(corner.z / 8));
      bottom = std::max(bottom, corner.bottom()), right = std::max(right, corner.right());
    }
    if (bottom - top > D::kRows - kSpareRows || right - left > D::kColumns)
      throw std::invalid_argument("Neighbouring images see windows too far apart. Use more slabs.");
  };
  for (std::size_t group = 0; group < launch.boxes.size(); ++group) {
    const Box& box = launch.boxes[group];
    for (int input = 0; input < launch.inputs.count; ++input) {
      for (int y = box.y; y < box.y_end; y += kSide)
        for (int z = box.z; z < box.z_end; z += kSide) check_window(group, input, y, z);
    }
  }
}

template <class D>
Maps maps_of(__half* data, const Images& images) {
  const cuuint64_t nz = images.nz, ny = images.ny, count = images.count;
  const cuuint64_t shape[] = {nz, ny, count}, strides[] = {2 * nz, 2 * nz * ny};
  Maps maps;
  for (unsigned height = 0; height < kHeights; ++height) {
    const cuuint32_t window[] = {D::kColumns, kLeastRows + 8 * height, 1}, steps[] = {1, 1, 1};
    if (cuTensorMapEncodeTiled(&maps.of_height[height], CU_TENSOR_MAP_DATA_TYPE_FLOAT16, 3, data, shape, strides,
                               window, steps, CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_NONE,
                               CU_TENSOR_MAP_L2_PROMOTION_NONE, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE) != CUDA_SUCCESS)
      throw std::runtime_error("The driver refused a tensor map.");
  }
  return maps;
}

struct Error {
  double wrong = 0, right = 0;  // sums of squares

  [[nodiscard]] double relative() const { return std::sqrt(wrong / right); }
};

struct Score {
  double milliseconds = 0;
  Error on_noise, on_positive;
};

void compare(const Launch& launch, const float* out, float mean, Error& error) {
  std::mt19937 random(1);
  const auto between = [&](int first, int end) { return std::uniform_int_distribution(first, end - 1)(random); };
  for (int trial = 0; trial < kCheckedOutputs; ++trial) {
    const int image = between(0, launch.outputs.count);
    const Box& box = launch.boxes[image / kImages];
    const int y = between(box.y, box.y_end), z = between(box.z, box.z_end);
    const std::size_t index = (static_cast<std::size_t>(image) * launch.outputs.ny + y) * launch.outputs.nz + z;
    float value = 0;
    check(cudaMemcpy(&value, out + index, sizeof value, cudaMemcpyDeviceToHost));
    const double expected = reference(launch, mean, image, y, z);
    error.wrong += std::pow(value - expected, 2), error.right += expected * expected;
  }
}

template <class D>
void measure(const Launch& launch, Score& score) {
  check_windows<D>(launch);
  const auto in = allocate<__half>(size_of(launch.inputs));
  const auto out = allocate<float>(size_of(launch.outputs));
  const auto mappings = upload(launch.mappings);
  const auto boxes = upload(launch.boxes);
  const Maps maps = maps_of<D>(in.get(), launch.inputs);
  dim3 blocks(1, 1, launch.boxes.size());
  for (const Box& box : launch.boxes) {
    blocks.x = std::max<unsigned>(blocks.x, (box.z_end - box.z + kSide - 1) / kSide);
    blocks.y = std::max<unsigned>(blocks.y, (box.y_end - box.y + kSide - 1) / kSide);
  }
  check(cudaFuncSetAttribute(footprints<D>, cudaFuncAttributeMaxDynamicSharedMemorySize, D::kSharedBytes));
  cudaEvent_t start, stop;
  check(cudaEventCreate(&start));
  check(cudaEventCreate(&stop));
  const auto run = [&](float mean) {
    float milliseconds = 0;
    fill<<<1024, 256>>>(in.get(), size_of(launch.inputs), mean);
    check(cudaMemset(out.get(), 0xff, size_of(launch.outputs) * sizeof(float)));  // NaNs
    check(cudaEventRecord(start));
    footprints<D><<<blocks, kThreads, D::kSharedBytes>>>(maps, launch.inputs, out.get(), launch.outputs, mappings.get(),
                                                         boxes.get());
    check(cudaGetLastError());
    check(cudaEventRecord(stop));
    check(cudaEventSynchronize(stop));
    check(cudaEventElapsedTime(&milliseconds, start, stop));
    return milliseconds;
  };
  run(0.5F);
  compare(launch, out.get(), 0.5F, score.on_positive);
  float times[kTimedRuns];
  for (float& time : times) time = run(0);
  compare(launch, out.get(), 0, score.on_noise);
  std::ranges::sort(times);
  score.milliseconds += 2 * times[kTimedRuns / 2];  // for both halves of the views
  check(cudaEventDestroy(start));
  check(cudaEventDestroy(stop));
}

bool report(const char* direction, int n, const Score& score) {
  const double on_noise = score.on_noise.relative(), on_positive = score.on_positive.relative();
  const bool right = on_noise <= kMostErrorOnNoise && on_positive <= kMostErrorOnPositive;
  std::printf("%-7s %8.2f ms %6.0f GUPS, error %.1e on noise and %.1e on positive data%s\n", direction,
              score.milliseconds, std::pow(n, 4) / score.milliseconds * 1e-6, on_noise, on_positive,
              right ? "" : ": WRONG");
  return right;
}

bool benchmark(int n, double widths, int slabs) {
  if (n < 128 || n > 1536 || n % kSide != 0 || !(widths >= 1.25) || slabs < 1 || n % (kImages * slabs) != 0) {
    throw std::invalid_argument(
        "Usage: footprint N DISTANCE SLABS. N is a multiple of 64 and of 8 SLABS, from 128 to 1536. The source is "
        "DISTANCE times N from the axis, 1.25 or more.");
  }
  Score forward, back;
  for (int slab = 0; slab < slabs; ++slab) {
    const ConeSlab cone(n, n * widths, slab, slabs);
    measure<Forward>(cone.forward, forward);
    measure<Back>(cone.back, back);
  }
  const bool forward_is_right = report("forward", n, forward);
  return report("back", n, back) && forward_is_right;
}

}  // namespace
}  // namespace footprint

int main(int count, char** words) try {
  const auto number = [&](int place, double usual) { return place < count ? std::atof(words[place]) : usual; };
  return footprint::benchmark(number(1, 512), number(2, 2), number(3, 2)) ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
