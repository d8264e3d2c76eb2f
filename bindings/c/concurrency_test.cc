// What several threads may do at once. This is a program of its own, small enough for
// ThreadSanitizer.

#include <atomic>
#include <string>
#include <thread>

#include "bindings/c/test_util.h"

// StrError keeps a static table. Abseil is prebuilt, so the sanitizer sees the table being filled
// and read, but not the guard that orders the two.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming): the sanitizer's name.
extern "C" const char* __tsan_default_suppressions() { return "race:base_internal::StrError"; }

namespace heddle {
namespace {

TEST(ConcurrencyTest, ThreadsCompileLoadAndRunAtOnce) {
  const std::string cache = TestFolder();
  OnThreads(4, [&](int i) {
    // Two threads race for each entry of the cache.
    const Model compiled =
        Model::CompileMemory(i % 2 ? kScale : kCountdown, "a.hir", {{"cache", cache}});
    for (int load = 0; load < 5; ++load) {
      Context context(Model::LoadMemory(compiled.SaveMemory()));
      EXPECT_TRUE(i % 2 ? ScalesManyRows(context, i) : CountDown(context, load) == load);
    }
  });
}

TEST(ConcurrencyTest, ThreadsShareAModel) {
  const Model model = CompileText(kScale);
  OnThreads(4, [&](int i) {
    Context context(model, i == 0 ? Options{{"threads", "3"}} : Options{});
    for (int run = 0; run < 10; ++run) EXPECT_TRUE(ScalesManyRows(context, i + run + 1));
    EXPECT_THAT(model.Explain(), testing::HasSubstr("scale"));
  });
}

TEST(ConcurrencyTest, ThreadsThatShareAContextGetAResultOrAnError) {
  Context context(CompileText(kScale));
  OnThreads(4, [&](int i) {
    for (int run = 0; run < 20; ++run) {
      try {
        EXPECT_TRUE(ScalesManyRows(context, i + 1));
      } catch (const Error& error) {
        EXPECT_THAT(error.what(), testing::HasSubstr("in use on another thread"));
      }
    }
  });
}

TEST(ConcurrencyTest, AnotherThreadCancelsAnEndlessLoop) {
  Context context(CompileText(kCountdown));
  std::atomic<int64_t> steps = 0;
  context.SetPoll([&] { ++steps; });
  const std::jthread other([&] {
    while (steps < 1000) std::this_thread::yield();
    context.Cancel();
  });
  EXPECT_FAILS(CountDown(context, kForever), kHeddleCancelled, "cancelled");
  EXPECT_EQ(CountDown(context, 3), 3);
}

}  // namespace
}  // namespace heddle
