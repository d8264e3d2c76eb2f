// Measures one core's peak float32 rate of fused multiply-adds, and prints it in GFLOP/s.
//
//   fma_peak [TRIALS]

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>

namespace {

// There must be enough independent chains to hide the latency of every FMA unit, and few enough
// that they all stay in registers.
#if defined(__AVX512F__)
constexpr int kLanes = 16;
constexpr int kChains = 24;
#elif defined(__AVX__)
constexpr int kLanes = 8;
constexpr int kChains = 12;
#elif defined(__aarch64__)
constexpr int kLanes = 4;
constexpr int kChains = 24;
#else
constexpr int kLanes = 4;
constexpr int kChains = 12;
#endif

constexpr int64_t kSteps = 2'000'000;
// Some seconds in all, to outlast a spell in which a virtual machine shares its core.
constexpr int kTrials = 600;

using Vector = float __attribute__((vector_size(kLanes * sizeof(float))));

// Volatile, so that the compiler can neither fold the arithmetic nor drop it.
volatile float operand = 1e-3f;
volatile float sink;

[[gnu::noinline]] void RunChains() {
  const Vector factor = Vector{} + operand;
  Vector chains[kChains];
  for (int i = 0; i < kChains; ++i) chains[i] = factor * static_cast<float>(i + 1);
  for (int64_t step = 0; step < kSteps; ++step) {
    // The sign keeps each chain between 0 and 1, and it decays too slowly to become subnormal.
#pragma GCC unroll 32
    for (Vector& chain : chains) chain -= chain * chain;
  }
  Vector total = {};
  for (const Vector& chain : chains) total += chain;
  for (int lane = 0; lane < kLanes; ++lane) sink = total[lane];
}

double TrialGflops() {
  const auto start = std::chrono::steady_clock::now();
  RunChains();
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  return 2.0 * kLanes * kChains * kSteps / elapsed.count() / 1e9;
}

}  // namespace

int main(int argc, char** argv) {
  const long trials = argc > 1 ? std::strtol(argv[1], nullptr, 10) : kTrials;
  // Interruptions only ever slow a trial down, so the best one is the peak.
  double best = 0;
  for (int trial = 0; trial < trials; ++trial) best = std::max(best, TrialGflops());
  std::printf("%.1f GFLOP/s\n", best);
  return 0;
}
