// A loop is cut into equal units, and each thread owns the same contiguous share of them in every
// loop, so a thread finds in its cache the rows that it wrote in the last one. A thread eats its
// own share from the front and then other threads' from the back.
//
// A loop is over when its units are done, whoever did them. Nothing waits for a worker to show up,
// so one that is asleep or has no core costs no more than the loss of its help.

#include "runtime/host/thread_pool.h"

#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <optional>
#include <system_error>
#include <thread>
#include <vector>

#include "base/float_mode.h"
#include "runtime/host/cpu_quota.h"

namespace heddle::runtime {
namespace {

using Body = absl::FunctionRef<void(int64_t, int64_t, int)>;

// A claim takes half of what is left, so an undisturbed share runs in five calls, and the threads
// finish within a sixteenth of a share of each other.
constexpr int64_t kUnitsPerShare = 16;

// CPUs fetch cache lines in pairs, so data that different threads write is kept two lines apart.
constexpr size_t kNoFalseSharing = 128;

void Pause() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("isb");
#endif
}

// A number that threads wait on. It calls the kernel itself because std::atomic::wait needs a newer
// libstdc++ than the one that a host program may already have loaded.
class Counter {
 public:
  void Reset(uint32_t value) { value_.store(value, std::memory_order_relaxed); }

  // These return the new value.
  uint32_t Add(uint32_t amount) { return value_ += amount; }
  uint32_t Subtract(uint32_t amount) { return value_ -= amount; }

  // Makes the waiters look at the value again, with no system call unless one of them sleeps.
  void Wake() {
    if (sleepers_ > 0) Futex(FUTEX_WAKE_PRIVATE, INT32_MAX);
  }

  // Returns the value once `ready` accepts it. Launches are microseconds apart, so this spins
  // first. Then it yields, in case it is waiting for a thread that needs this core. It sleeps only
  // when the run is probably over.
  template <typename Predicate>
  uint32_t Await(Predicate ready) {
    constexpr int kSpins = 256;
    constexpr std::chrono::milliseconds kTimeBeforeSleep(1);

    std::chrono::steady_clock::time_point sleep_time;
    for (int64_t attempt = 0;; ++attempt) {
      const uint32_t value = value_.load(std::memory_order_acquire);
      if (ready(value)) return value;
      if (attempt < kSpins) {
        Pause();
      } else if (attempt == kSpins) {
        sleep_time = std::chrono::steady_clock::now() + kTimeBeforeSleep;
      } else if (std::chrono::steady_clock::now() < sleep_time) {
        std::this_thread::yield();
      } else {
        // Either Wake sees this sleeper, or the kernel sees the new value and returns at once.
        ++sleepers_;
        Futex(FUTEX_WAIT_PRIVATE, value);
        --sleepers_;
      }
    }
  }

 private:
  void Futex(int operation, uint32_t argument) {
    syscall(SYS_futex, &value_, operation, argument, /*timeout=*/nullptr);
  }

  std::atomic<uint32_t> value_ = 0;
  std::atomic<int> sleepers_ = 0;
};

// Aligned so that an atomic one is a single word.
struct alignas(uint64_t) Units {
  uint32_t begin = 0;
  uint32_t end = 0;
};

// The units of one thread's share that nobody has claimed.
class alignas(kNoFalseSharing) Share {
 public:
  void Reset(Units units) { unclaimed_.store(units, std::memory_order_release); }

  std::optional<Units> Claim(bool from_front) {
    Units left = unclaimed_.load(std::memory_order_relaxed);
    while (left.begin < left.end) {
      const uint32_t half = (left.end - left.begin + 1) / 2;
      const uint32_t cut = from_front ? left.begin + half : left.end - half;
      const Units front = {left.begin, cut};
      const Units back = {cut, left.end};
      if (unclaimed_.compare_exchange_weak(left, from_front ? back : front,
                                           std::memory_order_acquire, std::memory_order_relaxed)) {
        return from_front ? front : back;
      }
    }
    return std::nullopt;
  }

 private:
  std::atomic<Units> unclaimed_;
  static_assert(std::atomic<Units>::is_always_lock_free);
};

// Where part `part` starts when `total` things are cut into `parts`. Earlier parts are the larger.
int64_t PartStart(int64_t total, int64_t parts, int64_t part) {
  return total / parts * part + std::min(part, total % parts);
}

}  // namespace

class ThreadPool::Impl {
 public:
  explicit Impl(int threads) : shares_(std::max(threads, 1)) {
    try {
      for (int thread = 1; thread < threads; ++thread) {
        workers_.emplace_back([this, thread] { Serve(thread); });
      }
    } catch (const std::system_error&) {
      // The system has no more threads to give. The others steal the shares of the missing ones.
    }
  }

  ~Impl() {
    stopping_.store(true, std::memory_order_relaxed);
    WakeWorkers();
    for (std::thread& worker : workers_) worker.join();
  }

  int threads() const { return static_cast<int>(shares_.size()); }

  void Run(int64_t count, Body body) {
    loop_ = {.body = &body, .count = count, .units = std::min(count, threads() * kUnitsPerShare)};
    unfinished_units_.Reset(loop_.units);
    for (int thread = 0; thread < threads(); ++thread) {
      shares_[thread].Reset({static_cast<uint32_t>(PartStart(loop_.units, threads(), thread)),
                             static_cast<uint32_t>(PartStart(loop_.units, threads(), thread + 1))});
    }
    WakeWorkers();
    Work(0);
    unfinished_units_.Await([](uint32_t units) { return units == 0; });
  }

 private:
  struct Loop {
    const Body* body = nullptr;
    int64_t count = 0;
    int64_t units = 0;

    // Shares are cut first, so that they differ by at most one task however the units fall.
    int64_t FirstTask(int64_t unit, int threads) const {
      if (units == count) return unit;
      const int64_t share = unit / kUnitsPerShare;
      const int64_t start = PartStart(count, threads, share);
      const int64_t tasks = PartStart(count, threads, share + 1) - start;
      return start + PartStart(tasks, kUnitsPerShare, unit % kUnitsPerShare);
    }
  };

  void WakeWorkers() {
    epoch_.Add(1);
    epoch_.Wake();
  }

  void Serve(int thread) {
    const DefaultFloatMode mode;  // A worker outlasts the caller that happened to start it.
    for (uint32_t seen = 0;;) {
      seen = epoch_.Await([seen](uint32_t epoch) { return epoch != seen; });
      if (stopping_.load(std::memory_order_relaxed)) return;
      Work(thread);
    }
  }

  // A late worker may get here during a later loop than the one that woke it. That is harmless,
  // because it reads `loop_` only while it holds a claim, which keeps that loop from ending.
  void Work(int thread) {
    for (int step = 0; step < threads(); ++step) {
      Share& share = shares_[(thread + step) % threads()];
      uint32_t done = 0;
      while (const std::optional<Units> units = share.Claim(/*from_front=*/step == 0)) {
        (*loop_.body)(loop_.FirstTask(units->begin, threads()),
                      loop_.FirstTask(units->end, threads()), thread);
        done += units->end - units->begin;
      }
      if (done > 0 && unfinished_units_.Subtract(done) == 0) {
        unfinished_units_.Wake();
        return;
      }
    }
  }

  std::vector<Share> shares_;
  std::vector<std::thread> workers_;
  std::atomic<bool> stopping_ = false;
  alignas(kNoFalseSharing) Counter epoch_;  // Counts loops.
  Loop loop_;
  alignas(kNoFalseSharing) Counter unfinished_units_;
};

int AvailableCpus() {
  cpu_set_t allowed;
  const int cpus = sched_getaffinity(0, sizeof(allowed), &allowed) == 0
                       ? CPU_COUNT(&allowed)
                       : static_cast<int>(std::thread::hardware_concurrency());
  return std::max(1, std::min(cpus, CpuQuota().value_or(cpus)));
}

ThreadPool::ThreadPool(int threads) : impl_(std::make_unique<Impl>(threads)) {}

ThreadPool::~ThreadPool() = default;

int ThreadPool::threads() const { return impl_->threads(); }

void ThreadPool::ParallelFor(int64_t count, Body body) {
  if (count <= 0) return;
  if (count == 1 || threads() == 1) {
    body(0, count, 0);
  } else {
    impl_->Run(count, body);
  }
}

}  // namespace heddle::runtime
