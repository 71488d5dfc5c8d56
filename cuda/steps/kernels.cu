// A warp takes every n-th row of one member, and a lane every 32nd element of it. A block adds up its threads' sums in
// a fixed order; the host adds those of the blocks.
#include "cuda/steps/kernels.hpp"

#include "cuda/support/device_math.cuh"

namespace raysum::detail::gpu {
namespace {

template <class Step>
__global__ __launch_bounds__(32 * kStepWarps) void vector_step(const __grid_constant__ StepArguments<Step> args) {
  const Step& step = args.step;
  const Index(&shape)[4] = step.over.shape;
  BlockDigits digits;
  const int block = digits.next(args.blocks);
  const Index member = args.first_member + digits.last();
  const Factors factors = args.factors[digits.last()];
  Sums sums;
  for (Index row = block * kStepWarps + warp_index(); row < shape[1] * shape[2]; row += args.blocks * kStepWarps) {
    const Index i = row / shape[2];
    Index k = lane_index();
    const auto load = [&](int ahead) { return step.load({member, i, row - i * shape[2], k, ahead}); };
    RAYSUM_NO_UNROLL
    for (; k + 96 < shape[3]; k += 128) {
      const decltype(load(0)) loaded[4] = {load(0), load(32), load(64), load(96)};
#pragma unroll
      for (const auto& finish : loaded) sums += finish(factors);
    }
    RAYSUM_NO_UNROLL
    for (; k < shape[3]; k += 32) sums += load(0)(factors);
  }
  if constexpr (Step::kSums) {
    Sums* const all = shared_memory<Sums>();
    all[thread_index()] = sums;
    for (int half = 16 * kStepWarps; half > 0; half /= 2) {
      __syncthreads();
      if (thread_index() < half) all[thread_index()] += all[thread_index() + half];
    }
    if (thread_index() == 0) args.sums[member * args.blocks + block] = all[0];
  }
}

template <class... Steps>
std::vector<KernelInfo> kernels_of(const std::variant<Steps...>* /*list*/) {
  return {make_kernel<StepArguments<Steps>, vector_step<Steps>>("vector_step")...};
}

}  // namespace

std::vector<KernelInfo> all_step_kernels() { return kernels_of(static_cast<const VectorStep*>(nullptr)); }

}  // namespace raysum::detail::gpu
