#include "src/operators/array_checks.hpp"

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <numeric>
#include <vector>

#include "src/geometry/checks.hpp"
#include "src/support/notation.hpp"

namespace raysum::detail {
namespace {

// Decides whether a sum of bounded multiples of strides can be zero, which is what sharing an element means.
class OffsetSum {
 public:
  explicit OffsetSum(Index constant = 0) : least_(constant) {}

  /// Adds the term `stride * i`, for any i from `low` to `high`.
  void add(Index stride, Index low, Index high) {
    least_ += std::min(stride * low, stride * high);
    if (stride == 0 || low == high) return;
    const auto same = std::ranges::find(terms_, std::abs(stride), &Term::stride);
    if (same == terms_.end()) {
      terms_.push_back({std::abs(stride), high - low});
    } else {
      same->most += high - low;
    }
  }

  /// The problem is NP-hard, so strides that no slicing or transposing gives may be answered with a cautious true.
  bool can_vanish() {
    std::ranges::sort(terms_, {}, &Term::stride);
    return reaches(-least_, terms_);
  }

 private:
  struct Term {
    Index stride;
    Index most;
  };

  // Tries those multiples of the largest stride that leave a rest within reach of the others.
  bool reaches(Index target, std::span<const Term> terms) {
    if (terms.empty() || target <= 0) return target == 0;
    const Term largest = terms.back();
    const std::span<const Term> others = terms.first(terms.size() - 1);
    Index reach = 0;
    Index divisor = largest.stride;
    for (const Term& term : others) {
      reach += term.stride * term.most;
      divisor = std::gcd(divisor, term.stride);
    }
    if (target % divisor != 0) return false;
    for (Index i = std::min(largest.most, target / largest.stride); i >= 0; --i) {
      const Index rest = target - i * largest.stride;
      if (rest > reach) return false;
      if (--tries_left_ < 0 || reaches(rest, others)) return true;
    }
    return false;
  }

  Index least_;
  std::vector<Term> terms_;
  Index tries_left_ = Index{1} << 20;
};

std::string layout_text(const NamedArray& array) {
  return text("has shape ", shape_text(Shape(array.shape.begin(), array.shape.end())), " and strides ",
              shape_text(Shape(array.strides.begin(), array.strides.end())));
}

Index address(const void* data) { return static_cast<Index>(reinterpret_cast<std::uintptr_t>(data)); }

}  // namespace

void check_memory(const NamedArray& array) {
  if (array.data == nullptr)
    refuse_argument(array.name, "is a null pointer, but must point to the array's first element.");
  if (address(array.data) % array.element_bytes != 0)
    refuse_argument(array.name, "starts at ", array.data, ", but must be aligned to ", array.element_bytes, " bytes.");
  Index elements = 1;
  Index extent = 0;
  for (std::size_t axis = 0; axis < array.shape.size(); ++axis) {
    const Index length = array.shape[axis];
    if (length == 1) continue;
    const Index longest_stride = (kMaxElements - extent) / (length - 1);
    const Index stride = array.strides[axis];
    if (elements > kMaxElements / length || stride > longest_stride || stride < -longest_stride) {
      refuse_argument(array.name, layout_text(array), ", which overflows: an array spans at most 2^59 elements.");
    }
    elements *= length;
    extent += std::abs(stride) * (length - 1);
  }
}

void check_writable(const NamedArray& output) {
  // Two indices that share an element first differ on some axis.
  for (std::size_t first = 0; first < output.shape.size(); ++first) {
    if (output.shape[first] == 1) continue;
    OffsetSum difference;
    for (std::size_t axis = first; axis < output.shape.size(); ++axis) {
      const Index last = output.shape[axis] - 1;
      difference.add(output.strides[axis], axis == first ? 1 : -last, last);
    }
    if (difference.can_vanish()) {
      refuse_argument(output.name, layout_text(output),
                      ", so it overlaps itself, but an output needs memory for every element.");
    }
  }
}

void check_disjoint(const NamedArray& input, const NamedArray& output) {
  // Offsets count the smaller of the two kinds of element.
  const Index unit = std::min(input.element_bytes, output.element_bytes);
  const Index input_units = input.element_bytes / unit;
  const Index output_units = output.element_bytes / unit;
  OffsetSum difference((address(input.data) - address(output.data)) / unit);
  difference.add(1, 1 - output_units, input_units - 1);
  for (std::size_t axis = 0; axis < input.shape.size(); ++axis) {
    difference.add(input.strides[axis] * input_units, 0, input.shape[axis] - 1);
  }
  for (std::size_t axis = 0; axis < output.shape.size(); ++axis) {
    difference.add(output.strides[axis] * output_units, 1 - output.shape[axis], 0);
  }
  if (difference.can_vanish()) {
    refuse("The output, ", output.name, ", overlaps the input, ", input.name, ", but needs memory of its own.");
  }
}

void check_options(const ProjectorOptions& options) {
  if (options.precision != Precision::fast && options.precision != Precision::exact) {
    refuse_argument("precision", "is ", static_cast<int>(options.precision),
                    ", but must be Precision::fast or Precision::exact.");
  }
  if (options.model && options.model != Model::joseph && options.model != Model::footprint) {
    refuse_argument("model", "is ", static_cast<int>(*options.model),
                    ", but must be Model::joseph or Model::footprint.");
  }
  if (options.threads < 0)
    refuse_argument("threads", "is ", options.threads, ", but must be positive, or 0 for every core.");
  if (options.streams < 0)
    refuse_argument("streams", "is ", options.streams, ", but must be positive, or 0 to let Raysum choose.");
  if (options.device.index() < -1)
    refuse_argument("device", "has index ", options.device.index(), ", but GPUs count from 0.");
  if (options.memory_limit < 0)
    refuse_argument("memory_limit", "is ", options.memory_limit, ", but must be positive, or 0 for what is free.");
  if (options.devices.empty()) return;
  if (options.device != Device::automatic()) refuse("Both device and devices are set, but only one of them can be.");
  const auto is_gpu = [](Device device) { return device.kind() == Device::Kind::cuda && device.index() >= 0; };
  if (!std::ranges::all_of(options.devices, is_gpu) &&
      std::ranges::count(options.devices, Device::cpu()) < std::ssize(options.devices))
    refuse("A list of devices must name GPUs alone, each with its index, or the CPU alone.");
}

}  // namespace raysum::detail
