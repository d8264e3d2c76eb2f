#include "tests/simulator/block.h"

#include <ucontext.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "tests/simulator/memory.h"

namespace heddle::simulator {
namespace {

constexpr size_t kStackBytes = 256 << 10;

struct Thread {
  ucontext_t context;
  std::optional<absl::FunctionRef<bool()>> awaited;
  bool is_done = false;
};

struct Meeting {
  uintptr_t site = 0;
  std::vector<void*> brought;
  int present = 0;
  int held = 0;  // How many have ended.
};

struct Block {
  int64_t index;
  absl::FunctionRef<void()> body;
  std::vector<Thread> threads;
  int running = 0;
  ucontext_t scheduler;
  std::map<std::pair<int, int>, Meeting> meetings;  // By width and group.
  absl::Status status;
};

Block* current = nullptr;

std::byte* StackOf(int thread) {
  static const auto kStacks =
      std::make_unique_for_overwrite<std::byte[]>(kMostThreads * kStackBytes);
  return &kStacks[thread * kStackBytes];
}

void Yield() { swapcontext(&current->threads[current->running].context, &current->scheduler); }

void Start() {
  current->body();
  current->threads[current->running].is_done = true;
}

}  // namespace

absl::Status RunBlock(int64_t index, int threads, absl::FunctionRef<void()> body) {
  static bool descends = false;
  descends = !descends;
  Block block = {index, body, std::vector<Thread>(threads)};
  for (int i = 0; Thread& thread : block.threads) {
    getcontext(&thread.context);
    thread.context.uc_stack = {.ss_sp = StackOf(i++), .ss_size = kStackBytes};
    thread.context.uc_link = &block.scheduler;
    makecontext(&thread.context, Start, 0);
  }
  current = &block;
  for (bool moved = true; std::exchange(moved, false);) {
    for (int i = 0; i < threads && block.status.ok(); ++i) {
      Thread& thread = block.threads[block.running = descends ? threads - 1 - i : i];
      if (thread.is_done || (thread.awaited && !(*thread.awaited)())) continue;
      swapcontext(&block.scheduler, &thread.context);
      moved = true;
    }
  }
  current = nullptr;
  if (!block.status.ok() || std::ranges::all_of(block.threads, &Thread::is_done))
    return block.status;
  return absl::InternalError(
      absl::StrCat("block ", index, ": divergence: some threads wait for others that never come"));
}

int64_t BlockIndex() { return current->index; }
int ThreadIndex() { return current->running; }

bool IsOnOwnStack(const void* address) {
  return address >= StackOf(ThreadIndex()) && address < StackOf(ThreadIndex()) + kStackBytes;
}

void Fault(const std::string& cause) {
  current->status = absl::InternalError(
      absl::StrCat("block ", current->index, ", thread ", current->running, ": ", cause));
  setcontext(&current->scheduler);
  std::abort();
}

void WaitUntil(absl::FunctionRef<bool()> condition) {
  if (condition()) return;
  Thread& thread = current->threads[current->running];
  thread.awaited.emplace(condition);
  Yield();
  thread.awaited.reset();
}

void Meet(int width, uintptr_t site, void* own,
          absl::FunctionRef<void(std::span<void* const>)> work) {
  Meeting& meeting = current->meetings[{width, ThreadIndex() / width}];
  if (meeting.present++ == 0) meeting.site = site;
  if (meeting.site != site) Fault("divergence: threads wait for each other in different places");
  meeting.brought.resize(width);
  meeting.brought[ThreadIndex() % width] = own;
  const int number = meeting.held;
  if (meeting.present < width) return WaitUntil([&] { return meeting.held != number; });
  work(meeting.brought);
  meeting.present = 0;
  ++meeting.held;
}

void Barrier(uintptr_t site) {
  Meet(static_cast<int>(current->threads.size()), site, nullptr, [](auto) { PassBarrier(); });
}

}  // namespace heddle::simulator
