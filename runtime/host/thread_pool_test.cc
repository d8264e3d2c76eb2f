#include "runtime/host/thread_pool.h"

#include <sched.h>

#include <atomic>
#include <chrono>
#include <latch>
#include <thread>
#include <vector>

#include "gtest/gtest.h"

namespace heddle::runtime {
namespace {

void ExpectEachTaskRunsOnce(ThreadPool& pool, int64_t count) {
  std::vector<int> runs(count);
  std::vector<std::atomic<bool>> busy(pool.threads());
  pool.ParallelFor(count, [&](int64_t begin, int64_t end, int thread) {
    EXPECT_LT(begin, end);
    EXPECT_FALSE(busy.at(thread).exchange(true));
    for (int64_t i = begin; i < end; ++i) ++runs.at(i);
    busy[thread] = false;
  });
  ASSERT_EQ(runs, std::vector<int>(count, 1));
}

TEST(ThreadPoolTest, RunsEachTaskOnce) {
  for (int threads : {1, 2, 3, 16}) {
    ThreadPool pool(threads);
    for (int loop = 0; loop < 3000; ++loop) ExpectEachTaskRunsOnce(pool, loop % 300);
  }
}

TEST(ThreadPoolTest, CoversRangesBeyond32Bits) {
  constexpr int64_t kCount = (int64_t{1} << 62) + 5;
  std::atomic<int64_t> covered = 0;
  ThreadPool(3).ParallelFor(kCount,
                            [&](int64_t begin, int64_t end, int) { covered += end - begin; });
  EXPECT_EQ(covered, kCount);
}

// No call returns until all four have begun, so each thread must wake and claim its own share.
TEST(ThreadPoolTest, SleepingWorkersWakeToTheirOwnShares) {
  ThreadPool pool(4);
  for (int loop = 0; loop < 3; ++loop) {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
    std::latch all_running(4);
    pool.ParallelFor(4, [&](int64_t begin, int64_t end, int thread) {
      EXPECT_EQ(begin, thread);
      all_running.arrive_and_wait();
    });
  }
}

TEST(ThreadPoolTest, StealsFromAThreadThatIsHeldUp) {
  constexpr int64_t kCount = 64;
  std::latch unfinished(kCount);
  ThreadPool(2).ParallelFor(kCount, [&](int64_t begin, int64_t end, int thread) {
    unfinished.count_down(end - begin);
    if (begin == 0) unfinished.wait();  // Hangs unless the other thread does all the rest.
  });
  EXPECT_TRUE(unfinished.try_wait());
}

TEST(ThreadPoolTest, RunsASingleTaskOnTheCallersThread) {
  std::thread::id runner;
  ThreadPool(4).ParallelFor(1, [&](int64_t, int64_t, int) { runner = std::this_thread::get_id(); });
  EXPECT_EQ(runner, std::this_thread::get_id());
}

TEST(AvailableCpusTest, HonoursAffinity) {
  std::thread([] {
    cpu_set_t one = {};
    CPU_SET(sched_getcpu(), &one);
    ASSERT_EQ(sched_setaffinity(0, sizeof(one), &one), 0);
    EXPECT_EQ(AvailableCpus(), 1);
  }).join();
}

}  // namespace
}  // namespace heddle::runtime
