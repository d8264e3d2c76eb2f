#pragma once

#include <cstdint>

#include "absl/status/status.h"
#include "runtime/format/program.h"

namespace heddle::runtime {

// Adds to `failure`, which kept a buffer from getting its `bytes`, the nodes that were to fill it:
// those of the first instruction from `start` on that computes with it.
absl::Status BlameProducer(const absl::Status& failure, const Program& program, BufferId buffer,
                           int64_t bytes, int32_t start);

}  // namespace heddle::runtime
