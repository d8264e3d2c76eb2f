// Runs the threads of one block as fibers, each until it must wait for others.

#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"

namespace heddle::simulator {

inline constexpr int kMostThreads = 1024;

// Returns the first fault. Successive blocks take their threads in opposite orders.
absl::Status RunBlock(int64_t block, int threads, absl::FunctionRef<void()> body);

// The rest is for the threads.

int64_t BlockIndex();
int ThreadIndex();
bool IsOnOwnStack(const void* address);

// Ends the block, without unwinding.
[[noreturn]] void Fault(const std::string& cause);

void WaitUntil(absl::FunctionRef<bool()> condition);

// Waits until an aligned group of `width` threads have all come to `site`. One of them then does
// `work` on what each brought.
void Meet(int width, uintptr_t site, void* own,
          absl::FunctionRef<void(std::span<void* const>)> work);

template <typename T>
void Together(int width, uintptr_t site, T& own, auto work) {
  Meet(width, site, &own, [&](std::span<void* const> all) {
    work([all](int lane) -> T& { return *static_cast<T*>(all[lane]); });
  });
}

void Barrier(uintptr_t site);

}  // namespace heddle::simulator
