#pragma once

#include <span>
#include <string>

#include "absl/status/status.h"
#include "ir/graph.h"

namespace heddle::passes {

// Each of `requests` is OUTPUT=AXIS. Cuts that output down to its last entry along that axis, as
// early as it can, so that a decoder's head multiplies one row and not the whole prompt:
//
//   last(matmul(x, w) + bias)  =>  matmul(last(x), w) + bias
absl::Status KeepLastEntries(std::span<const std::string> requests, ir::Module& module);

}  // namespace heddle::passes
