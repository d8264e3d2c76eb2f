#include "ir/progress.h"

#include <atomic>
#include <chrono>
#include <thread>
#include <utility>

namespace heddle::ir {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::milliseconds kInterval(100);

struct State {
  Watcher watcher;
  const char* step = nullptr;  // Null outside a compilation.
  bool is_cancelled = false;
  Clock::time_point due;
};

thread_local State state;

}  // namespace

Watcher Watch(Watcher watcher) { return std::exchange(state.watcher, watcher); }

WatchedCompilation::WatchedCompilation() { state = {state.watcher, ""}; }
WatchedCompilation::~WatchedCompilation() { state = {state.watcher}; }

absl::Status StartStep(const char* step) {
  if (state.step != nullptr) state = {state.watcher, step, state.is_cancelled};
  return Checkpoint();
}

absl::Status Checkpoint(int64_t done, int64_t total) {
  if (state.watcher.proceeds && state.step && !state.is_cancelled && state.due <= Clock::now()) {
    // The watcher may compile something itself, unwatched.
    State saved = std::exchange(state, {});
    saved.is_cancelled = !saved.watcher.proceeds(saved.step, done, total, saved.watcher.data);
    saved.due = Clock::now() + kInterval;
    state = saved;
  }
  return state.is_cancelled ? absl::CancelledError("the compilation was cancelled")
                            : absl::OkStatus();
}

absl::Status InParts(int64_t total, absl::FunctionRef<void(RunPart)> share_out) {
  const std::thread::id watched = std::this_thread::get_id();
  std::atomic<int64_t> done = 0;
  std::atomic<bool> stops = false;
  share_out([&](absl::FunctionRef<void()> part) {
    if (std::this_thread::get_id() == watched && !Checkpoint(done, total).ok()) stops = true;
    if (stops) return;
    part();
    ++done;
  });
  return Checkpoint(done, total);
}

}  // namespace heddle::ir
