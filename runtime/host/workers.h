#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"

namespace heddle::runtime {

// As a number of threads: the process's one shared pool, with a thread for each of AvailableCpus().
inline constexpr int kSharedThreads = 0;

// A thread pool for a library's use: it starts when a loop first needs it, takes any number of
// callers at once, and starts again in a forked child.
//
// One caller at a time has the pool's help. The others never wait: each works alone, and asks again
// as it goes. With as many callers as threads there is no core to spare, so all work alone.
class Workers {
 public:
  // New ones, unless `threads` is kSharedThreads.
  static std::shared_ptr<Workers> For(int threads);

  explicit Workers(int threads);
  ~Workers();

  int threads() const { return threads_; }

  // As ThreadPool::ParallelFor. The caller's `thread` is 0.
  void ParallelFor(int64_t count,
                   absl::FunctionRef<void(int64_t begin, int64_t end, int thread)> body);

 private:
  struct State;

  State& StateInThisProcess();

  const int threads_;
  std::atomic<State*> state_;
};

// Reads the value of the option `threads`.
absl::StatusOr<int> ParseThreads(std::string_view text);

}  // namespace heddle::runtime
