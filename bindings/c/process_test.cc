// What the libraries do to the process that they are in, and what it may do to them.

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <new>
#include <string>
#include <thread>

#include "bindings/c/test_util.h"

namespace {

thread_local int64_t allocations_before_failure = -1;

}  // namespace

void* operator new(size_t size) {
  void* const block = allocations_before_failure-- == 0 ? nullptr : std::malloc(size);
  return block != nullptr ? block : throw std::bad_alloc();
}
void* operator new(size_t size, const std::nothrow_t&) noexcept { return std::malloc(size); }
void operator delete(void* block) noexcept { std::free(block); }
void operator delete(void* block, size_t) noexcept { std::free(block); }

namespace heddle {
namespace {

using ::testing::ElementsAre;

int64_t CountThreads() {
  return std::ranges::distance(std::filesystem::directory_iterator("/proc/self/task"));
}

TEST(ProcessTest, ManyThreadsShareAModelAndOnePool) {
  const Model model = CompileText(kScale);
  const int64_t before = CountThreads();
  std::vector<Context> contexts;
  for (int i = 0; i < 8; ++i) contexts.emplace_back(model);
  OnThreads(8, [&](int i) {
    for (int run = 0; run < 20; ++run) EXPECT_TRUE(ScalesManyRows(contexts[i], i + 1));
  });
  // A joined thread may linger in /proc, but not as many as a pool for each context would add.
  for (Context& context : contexts) EXPECT_TRUE(ScalesManyRows(context, 1));
  EXPECT_LE(CountThreads() - before, std::thread::hardware_concurrency() + 1);
}

TEST(ProcessTest, AForkedChildRunsCompilesAndFrees) {
  const Model model = CompileText(kScale);
  std::vector<Context> contexts;
  contexts.emplace_back(model);
  contexts.emplace_back(model, Options{{"threads", "3"}});
  for (Context& context : contexts) ASSERT_TRUE(ScalesManyRows(context, 1));
  // So that some forks come while the shared pool is at work.
  const std::jthread other([&](const std::stop_token& stop) {
    for (Context context(model); !stop.stop_requested();) ScalesManyRows(context, 1);
  });
  for (int i = 0; i < 5; ++i) {
    const pid_t child = fork();
    if (child == 0) {
      alarm(50);
      bool works = ScalesManyRows(contexts[0], 2) && ScalesManyRows(contexts[1], 3);
      works &= CountThreads() >= 3;
      contexts.clear();
      _exit(works && RunOnRow(CompileText(kScale))[1] == 200 ? 0 : 1);
    }
    int status = -1;
    waitpid(child, &status, 0);
    ASSERT_EQ(status, 0);
  }
}

TEST(ProcessTest, NothingIsPrintedAndNoSignalIsHandled) {
  testing::internal::CaptureStdout();
  testing::internal::CaptureStderr();
  const std::string cache = TestFolder();
  Context context(Model::Compile("examples/digits/model.onnx", {{"cache", cache}}));
  const std::vector<float> image(64);
  context.Run({{image.data(), {1, 1, 8, 8}}});
  const std::string onnx = ReadFile("examples/digits/model.onnx");
  EXPECT_THROW(Model::CompileMemory(onnx.substr(0, onnx.size() / 2), "a.onnx"), Error);
  for (const char* target : {"llvm:cpu=none", "llvm:arch=none", "none"}) {
    EXPECT_THROW(CompileText(kScale, {{"target", target}}), Error) << target;
  }
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
  EXPECT_EQ(testing::internal::GetCapturedStdout(), "");

  for (const int signal : {SIGHUP, SIGINT, SIGQUIT, SIGILL, SIGTRAP, SIGABRT, SIGUSR1, SIGUSR2,
                           SIGPIPE, SIGTERM, SIGCHLD, SIGXCPU, SIGXFSZ}) {
    struct sigaction action;
    sigaction(signal, nullptr, &action);
    EXPECT_TRUE(action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN) << signal;
  }
}

TEST(ProcessTest, ASignalHandlerCancelsARun) {
  static Context* running = nullptr;
  Context context(CompileText(kCountdown));
  running = &context;
  const auto old_handler = signal(SIGUSR1, [](int) { running->Cancel(); });
  context.SetPoll([steps = 0]() mutable {
    if (++steps == 100) raise(SIGUSR1);
  });
  EXPECT_FAILS(CountDown(context, kForever), kHeddleCancelled, "cancelled");
  signal(SIGUSR1, old_handler);
}

TEST(ProcessTest, AnyAllocationOfTheRuntimeMayFail) {
  const std::string bytes = CompileText(kScale).SaveMemory();
  const float row[] = {1, 2};
  const Input x(row, {1, 2});
  const DLTensor* inputs[] = {x.get()};
  int64_t allowed = 0;
  for (bool failed = true; failed; ++allowed) {
    HeddleModel* model = nullptr;
    HeddleContext* context = nullptr;
    DLManagedTensorVersioned* y = nullptr;
    allocations_before_failure = allowed;
    HeddleError* error = heddle_load_memory(bytes.data(), bytes.size(), nullptr, 0, &model);
    if (!error) error = heddle_context_create(model, nullptr, 0, &context);
    if (!error) error = heddle_run(context, inputs, 1, &y, 1);
    allocations_before_failure = -1;

    failed = error != nullptr;
    if (failed) EXPECT_EQ(error->code, kHeddleExhausted) << error->message;
    if (failed && context) internal::Check(heddle_run(context, inputs, 1, &y, 1));
    if (context) EXPECT_THAT(Elements(Output(y)), ElementsAre(10, 200));
    heddle_free(error);
    heddle_context_free(context);
    heddle_model_free(model);
  }
  EXPECT_GT(allowed, 20);
}

}  // namespace
}  // namespace heddle
