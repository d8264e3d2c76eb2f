#pragma once

#include <optional>
#include <string>

namespace heddle::runtime {

// Returns how many CPUs' worth of time this process's control groups allow, rounded up, or nothing
// if they set no limit. `root` is the folder that holds `proc` and `sys`.
std::optional<int> CpuQuota(const std::string& root = "/");

}  // namespace heddle::runtime
