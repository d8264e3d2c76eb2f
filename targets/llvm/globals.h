// LLVM's process-wide state: its registry of targets, and its options.

#pragma once

#include <shared_mutex>

namespace heddle::cpu {

// Sets that state up on first use, and returns the mutex that guards it. Whatever calls LLVM reads
// the state. LLD writes it, since each link registers the targets again and resets every option.
std::shared_mutex& LlvmGlobals();

}  // namespace heddle::cpu
