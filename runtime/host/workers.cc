#include "runtime/host/workers.h"

#include <pthread.h>

#include <algorithm>
#include <optional>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "runtime/host/thread_pool.h"

namespace heddle::runtime {
namespace {

constexpr int kMaxThreads = 4096;

// A caller that works alone asks for the pool this often in the course of one thread's share.
constexpr int64_t kTriesPerShare = 4;

// How many forks lie between this process and the one that loaded the library.
std::atomic<int> forks = 0;
[[maybe_unused]] const int kCountingForks = pthread_atfork(nullptr, nullptr, [] { ++forks; });

}  // namespace

// A child has none of its parent's other threads, so it can neither use nor destroy this.
struct Workers::State {
  bool is_inherited() const { return forks_at_start != forks.load(std::memory_order_relaxed); }

  const int forks_at_start = forks;
  std::atomic<int> callers = 0;
  std::atomic<bool> is_taken = false;
  std::optional<ThreadPool> pool;  // For whoever set `is_taken`.
};

std::shared_ptr<Workers> Workers::For(int threads) {
  if (threads != kSharedThreads) return std::make_shared<Workers>(threads);
  // Never destroyed, since other threads may still be running models when the process exits.
  static Workers* const kShared = new Workers(AvailableCpus());
  return {std::shared_ptr<Workers>(), kShared};
}

Workers::Workers(int threads) : threads_(std::max(threads, 1)), state_(new State) {}

Workers::~Workers() {
  if (const State* state = state_; !state->is_inherited()) delete state;
}

Workers::State& Workers::StateInThisProcess() {
  State* state = state_;
  if (state->is_inherited()) {
    auto fresh = std::make_unique<State>();
    if (state_.compare_exchange_strong(state, fresh.get())) state = fresh.release();
  }
  return *state;
}

void Workers::ParallelFor(int64_t count, absl::FunctionRef<void(int64_t, int64_t, int)> body) {
  if (count <= 0) return;
  if (count == 1 || threads_ == 1) return body(0, count, 0);

  State& state = StateInThisProcess();
  ++state.callers;
  const absl::Cleanup leave = [&] { --state.callers; };
  const int64_t slice = std::max<int64_t>(count / (threads_ * kTriesPerShare), 1);
  for (int64_t done = 0; done < count; done += slice) {
    if (state.callers < threads_ && !state.is_taken.exchange(true, std::memory_order_acquire)) {
      const absl::Cleanup give_back = [&] {
        state.is_taken.store(false, std::memory_order_release);
      };
      if (!state.pool) state.pool.emplace(threads_);
      return state.pool->ParallelFor(count - done, [&](int64_t begin, int64_t end, int thread) {
        body(done + begin, done + end, thread);
      });
    }
    body(done, std::min(done + slice, count), 0);
  }
}

absl::StatusOr<int> ParseThreads(std::string_view text) {
  int threads = 0;
  if (absl::SimpleAtoi(text, &threads) && threads >= 1 && threads <= kMaxThreads) return threads;
  return absl::InvalidArgumentError(absl::StrCat("write a number from 1 to ", kMaxThreads));
}

}  // namespace heddle::runtime
