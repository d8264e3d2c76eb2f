#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "tests/simulator/memory.h"

namespace heddle::simulator {

struct Kernel {
  int argument_count = 0;    // Each has 64 bits.
  std::vector<Span> shared;  // Its static shared memory.
  // Runs one thread.
  std::function<void(std::span<const uint64_t> arguments)> run;
};

struct Module {
  std::map<std::string, Kernel> kernels;
  std::shared_ptr<void> code;  // What those need.
};

// There is one block at a time, so all have their shared memory here. Some is left out between
// variables, and ahead of the first.
inline constexpr size_t kSharedGap = 1024;
alignas(kSharedGap) inline std::byte shared_window[256 << 10];

// Adds a variable to the kernel's shared memory.
inline Span AddShared(Kernel& kernel, size_t bytes) {
  const auto* end = kernel.shared.empty() ? shared_window
                                          : static_cast<std::byte*>(kernel.shared.back().start) +
                                                kernel.shared.back().bytes;
  const size_t offset = (end - shared_window + 2 * kSharedGap - 1) / kSharedGap * kSharedGap;
  return kernel.shared.emplace_back(shared_window + offset, bytes);
}

// Interprets PTX.
absl::StatusOr<Module> LoadPtx(std::string_view text);
// Compiles LLVM bitcode for AMD's GPUs into code for this machine.
absl::StatusOr<Module> LoadAmdgpuBitcode(std::string_view bitcode);

}  // namespace heddle::simulator
