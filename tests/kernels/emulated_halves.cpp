// The twins of cuda/support/half_intrinsics.cuh and hopper_intrinsics.cuh. Lane 4 g + t holds rows g and g + 8 of the
// left factor and of the sums, and column g of the right one.
#include <array>

#include "cuda/support/hopper_intrinsics.cuh"

namespace raysum::detail::gpu {
namespace {

using Lanes = void* const (&)[32];

struct Factors {
  std::array<unsigned, 4> a, b;
  int depth;
  unsigned columns;  // if the depth is 32
  std::array<float, 4> sum;
};

void multiply(Lanes lanes) {
  const auto of = [&](unsigned lane) -> Factors& { return *static_cast<Factors*>(lanes[lane]); };
  const int depth = of(0).depth;
  float b[32][8];
  for (unsigned lane = 0; lane < 32; ++lane) {
    for (int n = 0; n < depth / 4; ++n)
      b[n / 2 * 8 + 2 * (lane % 4) + n % 2][lane / 4] = from_half(of(lane).b[n / 2] >> 16 * (n % 2));
  }
  float sums[16][8] = {};
  for (unsigned lane = 0; lane < 32; ++lane) {
    for (unsigned n = 0; n < (depth == 8 ? 4 : 8); ++n) {
      const unsigned word = n / 2;
      unsigned k = word / 2 * 8 + 2 * (lane % 4) + n % 2;
      if (depth == 32) {  // The first two lanes of a row's four name its columns, for one half of the depth each.
        const unsigned named = of(lane / 4 * 4 + word / 2).columns >> (word % 2 * 16 + lane % 4 * 4);
        k = 16 * (word / 2) + 4 * (lane % 4) + (named >> 2 * (n % 2)) % 4;
      }
      const float weight = from_half(of(lane).a[word] >> 16 * (n % 2));
      for (int col = 0; col < 8; ++col) sums[lane / 4 + 8 * (word % 2)][col] += weight * b[k][col];
    }
  }
  for (unsigned lane = 0; lane < 32; ++lane) {
    for (unsigned n = 0; n < 4; ++n) of(lane).sum[n] += sums[lane / 4 + 8 * (n / 2)][2 * (lane % 4) + n % 2];
  }
}

void add_product(float (&sum)[4], Factors factors) {
  act_as_warp(multiply, &factors);
  for (int n = 0; n < 4; ++n) sum[n] += factors.sum[n];
}

void add_product(unsigned (&sum)[2], const Factors& factors) {
  float wide[4] = {from_half(sum[0]), from_half(sum[0] >> 16), from_half(sum[1]), from_half(sum[1] >> 16)};
  add_product(wide, factors);
  sum[0] = half_pair(wide[0], wide[1]);
  sum[1] = half_pair(wide[2], wide[3]);
}

struct Blocks {
  unsigned address;
  unsigned count;
  std::array<unsigned, 4> words;
};

// PTX's ldmatrix: lane 4 g + t gets word t of row g of each block.
std::array<unsigned, 4> loaded(unsigned address, unsigned count) {
  Blocks own{address, count, {}};
  act_as_warp(
      [](Lanes lanes) {
        const auto of = [&](unsigned lane) -> Blocks& { return *static_cast<Blocks*>(lanes[lane]); };
        for (unsigned row = 0; row < 8 * of(0).count; ++row) {
          const auto* const words = static_cast<const unsigned*>(shared_at(of(row).address, 16));
          for (unsigned word = 0; word < 4; ++word) of(row % 8 * 4 + word).words[row / 8] = words[word];
        }
      },
      &own);
  return own.words;
}

struct Barrier {
  std::int32_t bytes;
  std::uint16_t arrivals;
  std::uint16_t missing : 15;
  std::uint16_t parity : 1;

  void end_phase_if_due() {
    if (missing != 0 || bytes != 0) return;
    missing = arrivals;
    parity ^= 1;
  }
};

Barrier& barrier_at(unsigned address) { return *static_cast<Barrier*>(shared_at(address, sizeof(Barrier))); }

}  // namespace

void* shared_at(unsigned address, std::size_t bytes) {
  char* const pointer = shared_memory<char>() + (address - shared_origin());
  check_shared(pointer, bytes);
  return pointer;
}

void product(unsigned (&sum)[2], const unsigned (&a)[2], unsigned b) {
  add_product(sum, {{a[0], a[1]}, {b}, 8, 0, {}});
}

void product(float (&sum)[4], const unsigned (&a)[2], unsigned b) { add_product(sum, {{a[0], a[1]}, {b}, 8, 0, {}}); }

void product(unsigned (&sum)[2], const unsigned (&a)[4], unsigned b0, unsigned b1) {
  add_product(sum, {std::to_array(a), {b0, b1}, 16, 0, {}});
}

void product(float (&sum)[4], const unsigned (&a0)[2], const unsigned (&a1)[2], const unsigned (&b)[2]) {
  add_product(sum, {{a0[0], a0[1], a1[0], a1[1]}, {b[0], b[1]}, 16, 0, {}});
}

void sparse_product(unsigned (&result)[2], const SparseMatrix& a, const unsigned (&b)[4]) {
  result[0] = result[1] = 0;
  add_product(result, {std::to_array(a.values), std::to_array(b), 32, a.columns, {}});
}

void load_blocks(unsigned (&blocks)[4], unsigned address) { std::ranges::copy(loaded(address, 4), blocks); }

void replace_block(unsigned& block, unsigned address, unsigned wanted) {
  if (wanted != 0) block = loaded(address, 1)[0];
}

void replace_blocks(unsigned& first, unsigned& second, unsigned address, unsigned wanted) {
  if (wanted == 0) return;
  const std::array<unsigned, 4> words = loaded(address, 2);
  first = words[0];
  second = words[1];
}

int __reduce_max_sync(unsigned /*lanes*/, int value) {  // NOLINT(bugprone-reserved-identifier)
  act_as_warp(
      [](Lanes lanes) {
        int most = *static_cast<int*>(lanes[0]);
        for (void* const lane : lanes) most = std::max(most, *static_cast<int*>(lane));
        for (void* const lane : lanes) *static_cast<int*>(lane) = most;
      },
      &value);
  return value;
}

void set_up_barrier(unsigned barrier, unsigned arrivals) {
  barrier_at(barrier) = {0, static_cast<std::uint16_t>(arrivals), static_cast<std::uint16_t>(arrivals), 0};
}

void await(unsigned barrier, unsigned parity) {
  while (barrier_at(barrier).parity == parity) let_others_run();
}

void arrive_expecting(unsigned barrier, unsigned bytes) {
  Barrier& state = barrier_at(barrier);
  state.bytes += static_cast<std::int32_t>(bytes);
  --state.missing;
  state.end_phase_if_due();
}

// It happens as early as it may, so that a warp that still reads the old values sees the new ones.
void copy_in_bulk(unsigned to, const void* from, unsigned bytes, unsigned barrier) {
  std::memcpy(shared_at(to, bytes), from, bytes);
  Barrier& state = barrier_at(barrier);
  state.bytes -= static_cast<std::int32_t>(bytes);
  state.end_phase_if_due();
}

void synchronize_some(int threads) {
  thread_local std::int64_t arrivals = 0;
  const std::int64_t due = (arrivals++ / threads + 1) * threads;
  while (arrivals < due) let_others_run();  // NOLINT(bugprone-infinite-loop): the others arrive meanwhile
}

}  // namespace raysum::detail::gpu
