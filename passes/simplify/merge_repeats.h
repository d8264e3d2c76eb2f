#pragma once

#include "absl/status/statusor.h"
#include "ir/graph.h"

namespace heddle::passes {

// Merges equal nodes within each block, but for large constants. Returns whether there were any.
absl::StatusOr<bool> MergeRepeats(ir::Module& module);

}  // namespace heddle::passes
