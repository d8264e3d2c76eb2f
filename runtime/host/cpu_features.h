// What the CPU that we run on can do. Features go by LLVM's names, without a sign: "avx2", "neon".

#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"

namespace heddle::runtime {

// "x86_64" or "aarch64".
std::string_view HostArchitecture();

// The features that the runtime can detect on `architecture`, which need not be the host's. Code
// that lists any other feature runs nowhere.
std::vector<std::string> CheckableCpuFeatures(std::string_view architecture);

// Those of the checkable features that both this CPU and the operating system support.
std::vector<std::string> HostCpuFeatures();

// Fails unless this CPU can run code for `architecture` that uses `features`.
absl::Status CheckCpuSupports(std::string_view architecture, std::span<const std::string> features);

}  // namespace heddle::runtime
