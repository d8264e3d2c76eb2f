// The parts of a program that a target makes.
//
// Compiled files hold code that was built against what this header says, so none of that may change
// for a released version of the format. docs/runtime.md has the rules.

#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace heddle::runtime {

using DeviceId = int32_t;  // An index into Program::devices, or kHost.

inline constexpr DeviceId kHost = -1;

// Computes tasks [begin, end) of a launch, which are independent of all other tasks. `scratch` is
// this thread's own, aligned to a cache line. Returns 0, or 1 + an index into Kernel::failures.
using KernelSignature = int32_t(void* const* buffers, const int64_t* sizes, int64_t begin,
                                int64_t end, void* scratch);

struct Kernel {
  std::string symbol;  // The function's name in the program's code.
  std::vector<std::string> failures;
  // Runs in place of compiled code if set. A program that has such a kernel cannot be saved.
  std::function<KernelSignature> interpreted;

  // On a device, a task is a block of `threads` threads. If the kernel has failures, it gets one
  // more buffer after the launch's: an int32 into which it writes what a host kernel would return.
  DeviceId device = kHost;
  int32_t threads = 0;

  int32_t code = 0;  // An index into Program::code. Like `device`, it is not the target's to set.
};

// One target's kernels. For the host, this is an ELF shared object that may call the C and math
// libraries, and nothing else. For a device, the image and the architecture mean what its driver
// takes them to.
struct Code {
  std::string architecture;           // "x86_64" or "aarch64".
  std::vector<std::string> features;  // CPU features that it uses, by LLVM's names.
  std::string image;                  // Empty if no kernel is compiled.
};

}  // namespace heddle::runtime
