#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "absl/status/statusor.h"

namespace heddle::runtime {

// Memory that is needed from step `first_use` through step `last_use`.
struct LiveRange {
  int64_t bytes = 0;
  int32_t first_use = 0;
  int32_t last_use = 0;
};

struct MemoryPlan {
  std::vector<int64_t> offsets;  // By block. Each is a multiple of the cache line.
  int64_t bytes = 0;
};

// Places `blocks` in one arena so that two overlap only if they are never live together. A block
// of zero or fewer bytes takes no room. Fails if the sizes are beyond any machine's memory.
//
// This runs whenever shapes change, so it is a single sweep that takes O(n log n) time.
absl::StatusOr<MemoryPlan> PlanMemory(std::span<const LiveRange> blocks);

}  // namespace heddle::runtime
