#include "tests/kernels/emulator.hpp"

#include <ucontext.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include "cuda/support/intrinsics.cuh"
#include "cuda/support/warpgroup_intrinsics.cuh"

namespace raysum::detail::gpu {

thread_local constinit LaunchIndex threadIdx{};
thread_local constinit LaunchIndex blockIdx{};
thread_local constinit LaunchIndex gridDim{};

namespace {

constexpr std::size_t kStackBytes = 64 << 10;
constexpr int kMostRounds = 10000;  // in which warps let each other run, between two barriers

[[noreturn]] void fail(const char* reason) {
  std::fprintf(stderr, "emulated kernel, block %u, thread %u: %s\n", blockIdx.x, threadIdx.x, reason);
  std::abort();
}

// ---- Half precision

unsigned to_half(float value) {
  const unsigned sign = __float_as_uint(value) >> 16 & 0x8000U;
  const float size = std::fabs(value);
  if (!(size < 65520.F)) return sign | (std::isnan(value) ? 0x7E00U : 0x7C00U);
  if (size < 0x1p-14F) return sign | static_cast<unsigned>(std::nearbyint(size * 0x1p24F));
  const unsigned bits = __float_as_uint(size) - (112U << 23);
  return sign | (bits + 0xFFFU + (bits >> 13 & 1U)) >> 13;
}

// ---- Threads

struct Copy {
  float* to;
  const float* from;  // null for zeros
};

struct WarpProduct {
  float* sum;
  std::array<unsigned, 4> a;
  std::array<unsigned, 2> b;
};

struct GroupProduct {
  float* sum;
  std::array<unsigned, 4> a;
  unsigned columns;
  unsigned b;
};

struct Load {
  unsigned* to;
  const float* row;
};

enum class State { running, at_barrier, at_vote, at_load, at_product, at_group_product, at_act, yielding, done };

struct Fiber {
  std::unique_ptr<char[]> stack{new char[kStackBytes]};
  ucontext_t start{};
  void* resume[5] = {};
  bool started = false;
  State state = State::done;
  unsigned vote = 0;
  WarpProduct product{};
  Load load{};
  void (*act)(void* const (&lanes)[32]) = nullptr;
  void* brought = nullptr;
  std::deque<std::vector<Copy>> copies;
  std::deque<std::vector<GroupProduct>> products;  // like copies, they happen as late as they may
  GroupProduct due{};
};

struct Block {
  void (*kernel)(const void*) = nullptr;
  const void* arguments = nullptr;
  std::deque<Fiber> fibers;  // kept between launches
  std::vector<float4> shared;
  void* scheduler[5] = {};
  bool vote = false;
  bool result = false;
};

Block& block() {
  thread_local Block instance;
  return instance;
}

Fiber& me() { return block().fibers[threadIdx.x]; }

// The built-in jumps switch stacks without the system call that swapcontext makes.
[[noreturn]] __attribute__((noinline)) void jump(void** to) { __builtin_longjmp(to, 1); }

__attribute__((noinline)) void pause_as(State state) {
  me().state = state;
  if (__builtin_setjmp(me().resume) == 0) jump(block().scheduler);
}

void fiber_main() {
  for (;;) {
    block().kernel(block().arguments);
    pause_as(State::done);
  }
}

__attribute__((noinline)) void resume(unsigned thread) {
  threadIdx.x = thread;
  if (__builtin_setjmp(block().scheduler) != 0) return;
  Fiber& fiber = me();
  if (fiber.started) jump(fiber.resume);
  fiber.started = true;
  getcontext(&fiber.start);
  fiber.start.uc_stack = {.ss_sp = fiber.stack.get(), .ss_flags = 0, .ss_size = kStackBytes};
  makecontext(&fiber.start, fiber_main, 0);
  setcontext(&fiber.start);
}

// PTX's m16n8k16: lane 4 g + t holds rows g and g + 8 of A and of the sums, and column g of B.
void multiply_warp(unsigned first) {
  float a[16][16];
  float b[16][8];
  for (unsigned lane = 0; lane < 32; ++lane) {
    const Fiber& fiber = block().fibers[first + lane];
    if (fiber.state != State::at_product) fail("only part of a warp reached a matrix product");
    for (unsigned n = 0; n < 8; ++n) {
      const unsigned word = n / 2;
      const unsigned k = 2 * (lane % 4) + n % 2;
      a[lane / 4 + 8 * (word % 2)][k + 8 * (word / 2)] = from_half(fiber.product.a[word] >> 16 * (n % 2));
      if (word < 2) b[k + 8 * word][lane / 4] = from_half(fiber.product.b[word] >> 16 * (n % 2));
    }
  }
  float sums[16][8] = {};
  for (int row = 0; row < 16; ++row) {
    for (int k = 0; k < 16; ++k) {
      for (int col = 0; col < 8; ++col) sums[row][col] += a[row][k] * b[k][col];
    }
  }
  for (unsigned lane = 0; lane < 32; ++lane) {
    Fiber& fiber = block().fibers[first + lane];
    for (unsigned n = 0; n < 4; ++n) fiber.product.sum[n] += sums[lane / 4 + 8 * (n / 2)][2 * (lane % 4) + n % 2];
    fiber.state = State::running;
  }
}

// A warp's quarter of PTX's sparse m64n64k32, whose registers are those of eight m16n8k32 side by side.
void multiply_for_group(unsigned first) {
  const unsigned start = 16 * block().fibers[first].due.b;
  struct Entry {
    unsigned k;
    float value;
  };
  Entry a[16][16];
  for (unsigned lane = 0; lane < 32; ++lane) {
    const Fiber& fiber = block().fibers[first + lane];
    if (fiber.state != State::at_group_product || 16 * fiber.due.b != start) fail("a warp disagrees on a product");
    for (unsigned n = 0; n < 4; ++n) {
      // The first two lanes of a row's four name its columns, for one half of the depth each.
      const unsigned named = block().fibers[first + lane / 4 * 4 + n / 2].due.columns >> (n % 2 * 16 + lane % 4 * 4);
      if (named % 4 >= named / 4 % 4) fail("a sparse product names its columns out of order");
      const unsigned four = lane % 4 + n / 2 * 4;
      for (unsigned half = 0; half < 2; ++half)
        a[lane / 4 + n % 2 * 8][2 * four + half] = {4 * four + (named >> 2 * half) % 4,
                                                    from_half(fiber.due.a[n] >> 16 * half)};
    }
  }
  float b[32][64];
  for (unsigned part = 0; part < 32 * 8; ++part) {
    const unsigned plain = start + 16 * part;
    const float* const from = shared_memory<float>() + ((plain ^ (plain >> 3 & 0x70)) - shared_origin()) / 4;
    check_shared(from, 16);
    std::uint16_t halves[8];
    std::memcpy(halves, from, sizeof(halves));
    for (unsigned n = 0; n < 8; ++n) b[part / 8][part % 8 * 8 + n] = from_half(halves[n]);
  }
  float sums[16][64] = {};
  for (int row = 0; row < 16; ++row) {
    for (const auto [k, value] : a[row]) {
      for (int col = 0; col < 64; ++col) sums[row][col] += value * b[k][col];
    }
  }
  for (unsigned lane = 0; lane < 32; ++lane) {
    Fiber& fiber = block().fibers[first + lane];
    for (unsigned n = 0; n < 32; ++n)
      fiber.due.sum[n] += sums[lane / 4 + n / 2 % 2 * 8][n / 4 * 8 + lane % 4 * 2 + n % 2];
    fiber.state = State::running;
  }
}

// PTX's transposing ldmatrix: lane 4 g + t gets column g of rows 2 t and 2 t + 1 of each matrix.
void load_warp(unsigned first) {
  std::uint16_t rows[32][8];
  for (unsigned lane = 0; lane < 32; ++lane) {
    const Fiber& fiber = block().fibers[first + lane];
    if (fiber.state != State::at_load) fail("only part of a warp reached a matrix load");
    check_shared(fiber.load.row, 16);
    std::memcpy(rows[lane], fiber.load.row, sizeof(rows[lane]));
  }
  for (unsigned lane = 0; lane < 32; ++lane) {
    Fiber& fiber = block().fibers[first + lane];
    for (unsigned matrix = 0; matrix < 4; ++matrix) {
      const unsigned row = 8 * matrix + 2 * (lane % 4);
      fiber.load.to[matrix] = rows[row][lane / 4] | unsigned{rows[row + 1][lane / 4]} << 16;
    }
    fiber.state = State::running;
  }
}

void vote_warp(unsigned first) {
  unsigned lanes = 0;
  for (unsigned lane = 0; lane < 32; ++lane) {
    const Fiber& fiber = block().fibers[first + lane];
    if (fiber.state != State::at_vote) fail("only part of a warp reached a vote");
    lanes |= fiber.vote << lane;
  }
  for (unsigned lane = 0; lane < 32; ++lane) {
    block().fibers[first + lane].vote = lanes;
    block().fibers[first + lane].state = State::running;
  }
}

void act_warp(unsigned first) {
  void* lanes[32];
  for (unsigned lane = 0; lane < 32; ++lane) {
    Fiber& fiber = block().fibers[first + lane];
    if (fiber.state != State::at_act || fiber.act != block().fibers[first].act) fail("a warp has fallen apart");
    lanes[lane] = fiber.brought;
    fiber.state = State::running;
  }
  block().fibers[first].act(lanes);
}

// Runs a warp up to its next barrier, so that warps drift as far apart as they may. Returns its threads that wait
// there, or nothing if it lets others run before.
std::optional<unsigned> run_warp(unsigned first, unsigned end) {
  for (;;) {
    unsigned waiting = 0;
    bool is_yielding = false;
    for (unsigned thread = first; thread < end; ++thread) {
      Fiber& fiber = block().fibers[thread];
      if (fiber.state == State::running || fiber.state == State::yielding) resume(thread);
      waiting += fiber.state == State::at_barrier ? 1 : 0;
      is_yielding = is_yielding || fiber.state == State::yielding;
    }
    if (is_yielding) return std::nullopt;
    const State state = block().fibers[first].state;
    if (state == State::at_act) {
      act_warp(first);
    } else if (state == State::at_vote) {
      vote_warp(first);
    } else if (state == State::at_group_product) {
      multiply_for_group(first);
    } else if (state == State::at_load || state == State::at_product) {
      (state == State::at_load ? load_warp : multiply_warp)(first);
    } else {
      return waiting;
    }
  }
}

unsigned run_to_barrier(unsigned threads) {
  for (int round = 0; round < kMostRounds; ++round) {
    unsigned waiting = 0;
    bool have_all_stopped = true;
    for (unsigned first = 0; first < threads; first += 32) {
      const std::optional<unsigned> own = run_warp(first, std::min(first + 32, threads));
      waiting += own.value_or(0);
      have_all_stopped = have_all_stopped && own.has_value();
    }
    if (have_all_stopped) return waiting;
  }
  fail("warps wait for each other without end");
}

void run_block(unsigned threads) {
  for (unsigned thread = 0; thread < threads; ++thread) {
    block().fibers[thread].copies.assign(1, {});
    block().fibers[thread].products.assign(1, {});
  }
  for (;;) {
    for (unsigned thread = 0; thread < threads; ++thread) block().fibers[thread].state = State::running;
    const unsigned waiting = run_to_barrier(threads);
    if (waiting == 0) return;
    if (waiting != threads) fail("only part of a block reached a barrier");
    block().result = block().vote;
    block().vote = false;
  }
}

}  // namespace

int __syncthreads_or(bool predicate) {  // NOLINT(bugprone-reserved-identifier)
  block().vote |= predicate;
  pause_as(State::at_barrier);
  return block().result ? 1 : 0;
}

unsigned __ballot_sync(unsigned /*lanes*/, bool predicate) {  // NOLINT(bugprone-reserved-identifier)
  me().vote = predicate ? 1 : 0;
  pause_as(State::at_vote);
  return me().vote;
}

void* shared_bytes() { return block().shared.data(); }

void check_shared(const void* address, std::size_t bytes) {
  const auto offset = static_cast<const std::byte*>(address) - static_cast<const std::byte*>(shared_bytes());
  if (offset < 0 || offset % std::min<std::size_t>(bytes, 16) != 0 ||
      offset + bytes > sizeof(float4) * block().shared.size())
    fail("an access misses shared memory");
}

void act_as_warp(void (*act)(void* const (&lanes)[32]), void* own) {
  me().act = act;
  me().brought = own;
  pause_as(State::at_act);
}

void let_others_run() { pause_as(State::yielding); }

void copy_async(float* to, const float* from, bool zeros) {
  check_shared(to, 16);
  std::fill_n(to, 4, NAN);  // whoever still reads the old value is in a race
  me().copies.back().push_back({to, zeros ? nullptr : from});
}

void commit_copies() { me().copies.emplace_back(); }

void await_all_but(int pending) {
  for (auto& groups = me().copies; std::ssize(groups) > pending + 1; groups.pop_front()) {
    for (const Copy& copy : groups.front()) {
      for (int i = 0; i < 4; ++i) copy.to[i] = copy.from == nullptr ? 0 : copy.from[i];
    }
  }
}

float from_half(unsigned half) {
  const unsigned size = half & 0x7FFFU;
  float value = __uint_as_float((size << 13) + ((size >= 0x7C00U ? 224U : 112U) << 23));
  if (size < 0x400U) value = static_cast<float>(size) * 0x1p-24F;
  return (half & 0x8000U) != 0 ? -value : value;
}

unsigned half_pair(float low, float high) { return to_half(low) | to_half(high) << 16; }

float rounded_to_half(float value) { return from_half(to_half(value)); }

void load_matrices(unsigned (&to)[4], const float* row) {
  me().load = {to, row};
  pause_as(State::at_load);
}

void multiply_add(float (&sum)[4], const unsigned (&a)[4], unsigned b0, unsigned b1) {
  me().product = {sum, {a[0], a[1], a[2], a[3]}, {b0, b1}};
  pause_as(State::at_product);
}

void start_product(float (&sum)[32], const unsigned (&a)[4], unsigned columns, unsigned b) {
  me().products.back().push_back({sum, {a[0], a[1], a[2], a[3]}, columns, b});
}

void commit_products() { me().products.emplace_back(); }

void await_products_but(int pending) {
  for (auto& groups = me().products; std::ssize(groups) > pending + 1; groups.pop_front()) {
    for (const GroupProduct& product : groups.front()) {
      me().due = product;
      pause_as(State::at_group_product);
    }
  }
}

}  // namespace raysum::detail::gpu

void raysum::testing::run_emulated(const detail::gpu::KernelInfo& kernel, detail::gpu::LaunchShape shape,
                                   const void* arguments) {
  using namespace detail::gpu;
  if (shape.blocks == 0 || shape.threads == 0 || shape.threads > 1024) fail("a GPU would refuse this launch");
  Block& state = block();
  state.kernel = reinterpret_cast<void (*)(const void*)>(const_cast<void*>(kernel.entry));
  state.arguments = arguments;
  if (state.fibers.size() < shape.threads) state.fibers.resize(shape.threads);
  gridDim = {shape.blocks, shape.members};
  for (blockIdx.y = 0; blockIdx.y < shape.members; ++blockIdx.y) {
    for (blockIdx.x = 0; blockIdx.x < shape.blocks; ++blockIdx.x) {
      state.shared.assign(shape.shared_bytes / sizeof(float4), {NAN, NAN, NAN, NAN});
      run_block(shape.threads);
    }
  }
}
