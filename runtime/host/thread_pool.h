#pragma once

#include <cstdint>
#include <memory>

#include "absl/functional/function_ref.h"

namespace heddle::runtime {

// The number of CPUs that this process may use.
int AvailableCpus();

// Runs loops on `threads` threads, of which the caller's is one. It serves one caller at a time.
class ThreadPool {
 public:
  explicit ThreadPool(int threads);
  ~ThreadPool();

  int threads() const;

  // Calls `body` on disjoint ranges that cover [0, count), and returns when all are done.
  // `thread` is below threads(), and no two calls that overlap in time share it.
  void ParallelFor(int64_t count,
                   absl::FunctionRef<void(int64_t begin, int64_t end, int thread)> body);

 private:
  class [[gnu::visibility("hidden")]] Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace heddle::runtime
